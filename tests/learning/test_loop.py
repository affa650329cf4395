import json
import time
from pathlib import Path

from learning.workload import BUILD, TESTS, never_stopping, work
from support.proxy import Proxy
from support.talk import ClaudeCode


def versions_since(home, count):
    return {one["version"] for one in home.decisions("codec")[count:] if one["decider"] == "risk_model"}


def wait_for_the_ledger(home, provider):
    deadline = time.monotonic() + 20
    while home.json("report")["totals"]["requests"] < len(provider.requests) and time.monotonic() < deadline:
        time.sleep(0.05)


def test_traffic_trains_a_version_that_a_running_proxy_takes_up_and_gives_back(home, provider, tmp_path):
    options = ("--apply", "codec", "--recovery", "shell")
    with Proxy(home.path, provider.url, *options, env=never_stopping(tmp_path)) as proxy:
        chats = [ClaudeCode(proxy) for _ in range(10)]
        seen = [one for number, chat in enumerate(chats) for one in work(chat, provider, number)]
        assert set(seen) == {(TESTS, True), (BUILD, True)}
        wait_for_the_ledger(home, provider)

        learned = home.json("learn")
        assert learned["labels"] == {"recovered": 50, "never_needed": 30}
        assert (learned["waiting"], learned["examples"]["codec"]) == (
            20 + 10,
            80,
        )  # the last cuts, and each turn's route
        regret, saving = learned["regret"]["applied"], home.json("report")["saving"]
        assert regret["paid_back_usd"] == round(saving["recovery_usd"], 6) > 0
        assert home.json("learn")["new_labels"] == 0

        sides = [Path(home.json("split")[side]["path"]).read_text() for side in ("train", "test")]
        train, test = ({json.loads(line)["conversation"] for line in side.splitlines()} for side in sides)
        assert (len(train), len(test), train & test) == (8, 2, set())

        assert home.json("retrain")["worth_it"]
        assert home.slot("codec")["answering"] == "rules"
        trained = home.json("retrain", "--run")
        assert (trained["version"], trained["promoted"]) == ("learned-1", True), trained["attempts"][0]
        assert "no new rows" in home.json("retrain")["slots"][0]["reason"]

        before = len(home.decisions("codec"))
        assert set(work(ClaudeCode(proxy), provider, 10)) == {(TESTS, False), (BUILD, True)}
        assert versions_since(home, before) == {"learned-1"}
        chats[0].say("And the next?")  # the provider refuses a prefix that has changed

        home.run("models", "--rollback")
        before = len(home.decisions("codec"))
        assert set(work(ClaudeCode(proxy), provider, 11)) == {(TESTS, True), (BUILD, True)}
        assert versions_since(home, before) == {"1"}
        wait_for_the_ledger(home, provider)
        versions = [one for one in home.json("report")["versions"] if one["kind"] == "codec"]
        counts = [(one["name"], one["decisions"], one["acted"], one["bad"]) for one in versions]
        assert counts == [("1", 110, 110, 50), ("learned-1", 10, 5, 0)]
        assert "version learned-1" in home.run("report", "--markdown").stdout
        loaded = Path(f"/proc/{proxy.process.pid}/maps")
        assert not loaded.exists() or not any(
            name in loaded.read_text() for name in ("numpy", "sklearn", "onnx")
        )
    assert proxy.log.count("failed") == 0

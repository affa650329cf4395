import json

import pytest
from click.testing import CliRunner
from support.command import scrimp
from support.talk import REFUND_TASK, Talk, many_tools, tool_round, write_project

from scrimp.cli.app import main

LOG = "".join(f"tests/test_rates.py::test_tier_{n} PASSED\n" for n in range(600)) + "600 passed\n"
SOURCE = "".join(
    f"def step_{n}(rate):\n" + "".join(f"    rate = scale_{n}_{k}(rate, {k})\n" for k in range(12)) + "\n\n"
    for n in range(12)
)


REQUEST = {
    "model": "claude-opus-5-6",
    "system": "Keep to the rules. " * 8000,
    "tools": many_tools(),
    "messages": [
        {"role": "user", "content": "Take a screenshot of the page once the tests pass."},
        *tool_round("a", "bash", {"command": "pytest -v"}, LOG),
        *tool_round("b", "read", {"path": "steps.py"}, SOURCE),
        {"role": "assistant", "content": "They pass."},
        {"role": "user", "content": REFUND_TASK},
    ],
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "request.json").write_text(json.dumps(REQUEST))
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, stdin=None):
        words = [*map(str, arguments), "--home", str(tmp_path / "home")]
        return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)

    return invoke


def compiled(run, *arguments, **how):
    done = run("compile", *arguments, "--json", **how)
    assert done.exit_code == 0, done.stderr
    plan = json.loads(done.stdout)
    return plan, {item["name"]: item for item in plan["items"]}


def test_each_cut_has_a_pointer_that_expand_and_show_resolve(run, tmp_path):
    plan, items = compiled(run, "request.json")
    log, tools = items["message 3: bash pytest -v"], items["tool definitions"]
    assert (log["verdict"], tools["verdict"]) == ("cut", "cut")
    saved = sum(item["tokens_before"] - item["tokens_after"] for item in items.values())
    assert plan["tokens_before"] - plan["tokens_after"] == saved
    assert run("expand", log["ref"]).stdout == LOG
    found = run("expand", tools["ref"], "--grep", "tracker_close_ticket").stdout
    assert json.loads(found.partition(":")[2]) == many_tools()[4]
    shown = json.loads(run("show", log["ref"], "--json").stdout)["decision"]
    assert shown["choice"] == f"codec: {log['choice']}"
    text = scrimp("compile", "request.json", "--home", tmp_path / "home").stdout
    assert all(word in text for word in (log["ref"], tools["ref"], "since keeping it costs more", "Kept"))


def test_purge_deletes_the_originals_that_it_kept(run, tmp_path):
    compiled(run, "request.json")
    assert list((tmp_path / "home/originals").rglob("r?*/r*"))
    run("purge", "--older-than", "0d")
    assert not list((tmp_path / "home/originals").rglob("r?*/r*"))


def test_a_budget_cuts_what_does_not_pay_and_names_what_beat_it(run, tmp_path):
    graph = ["--graph", write_project(tmp_path / "project")]
    free, items = compiled(run, "request.json", *graph, "--budget", 10**6)  # any budget brings in `deep`
    assert items["note of likely files"]["verdict"] == "added"
    assert "billing/refunds.py" in run("expand", items["note of likely files"]["ref"]).stdout
    tight, items = compiled(run, "request.json", *graph, "--budget", free["protected_tokens"])
    assert tight["fits"]
    assert tight["tokens_after"] == free["protected_tokens"] < free["tokens_after"]
    assert tight["expected_usd"] < free["expected_usd"]
    note = items["note of likely files"]
    assert (note["verdict"], note["beaten_by"]) == ("left out", "the protected set")
    loose, items = compiled(run, "request.json", *graph, "--budget", free["tokens_after"] - 1)
    assert tight["expected_usd"] < loose["expected_usd"] < free["expected_usd"]
    forced = [item for item in items.values() if item["reason"] == "fits_budget"]
    assert forced
    assert all(item["beaten_by"] in items.keys() - {item["name"]} for item in forced)


def test_nothing_is_cut_if_the_protected_set_does_not_fit(run, tmp_path):
    plan, items = compiled(run, "request.json", "--budget", 100)
    assert not plan["fits"]
    assert plan["tokens_after"] == plan["tokens_before"]
    assert {item["verdict"] for item in items.values()} == {"kept"}
    assert "does not fit, so nothing is cut" in run("compile", "request.json", "--budget", 100).stdout
    assert not (tmp_path / "home/originals").exists()


def test_real_traffic_is_the_same_after_a_compile(run, engine_for):
    used = tool_round("c", "cloud_service7", {}, "ok")
    compiled(run, "-", stdin=json.dumps(REQUEST | {"messages": REQUEST["messages"] + used}))
    assert json.loads(run("report", "--json").stdout)["totals"]["requests"] == 0
    direct = engine_for()
    Talk(direct, {"tools": many_tools()}, agent="omp").say(REQUEST["messages"][0]["content"])
    assert direct.was_untouched
    assert direct.choices("tool_gate")[0][1] == "observed"
    assert not direct.engine.store.tool_uses.recent("local", direct.exchange.at)


def test_a_task_in_words(run, tmp_path):
    _, items = compiled(run, *REFUND_TASK.split(), "--graph", write_project(tmp_path / "project"))
    assert items["note of likely files"]["tokens_after"] > 0
    assert compiled(run, "tidy up package.json")[0]["tokens_before"] < 20


def test_a_file_of_any_name_is_read_and_not_taken_for_the_task(run, tmp_path):
    def tokens(*words):
        return json.loads(run("compile", *words, "--json").stdout)["tokens_before"]

    (tmp_path / "body.txt").write_text(json.dumps(REQUEST))
    (tmp_path / "issue.md").write_text(REFUND_TASK)
    assert (tokens("body.txt"), tokens("issue.md")) == (tokens("request.json"), tokens(REFUND_TASK))


def test_a_projects_exclusions_hold_as_they_do_in_traffic(run, tmp_path):
    def verdict():
        items = json.loads(run("compile", "request.json", "--json").stdout)["items"]
        return next(item["verdict"] for item in items if "pytest" in item["name"])

    assert verdict() == "cut"
    (tmp_path / ".scrimp.toml").write_text('[codec]\nexclude_commands = ["pytest"]\n')
    assert verdict() == "kept"


def test_the_dialect_is_told_from_the_body(run):
    call = {"name": "shell", "arguments": json.dumps({"command": "pytest -v"})}
    chat = [
        {"role": "assistant", "tool_calls": [{"id": "a", "function": call}]},
        {"role": "tool", "tool_call_id": "a", "content": LOG},
    ]
    responses = [
        {"type": "function_call", "call_id": "a", **call},
        {"type": "function_call_output", "call_id": "a", "output": LOG},
    ]
    gemini = [
        {"role": "model", "parts": [{"functionCall": {"name": "shell", "args": {"command": "pytest -v"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "shell", "response": {"output": LOG}}}]},
    ]
    for request in ({"messages": chat}, {"input": responses}, {"contents": gemini}):
        plan, items = compiled(run, "-", stdin=json.dumps(request))
        assert items["message 2: shell pytest -v"]["verdict"] == "cut"
        assert plan["expected_usd"] is None, "it names no model"


def test_a_file_saved_on_windows_gives_the_same_plan(run, tmp_path):
    text = json.dumps(REQUEST, indent=2).replace("\n", "\r\n")
    (tmp_path / "my request.json").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "wide.json").write_bytes(text.encode("utf-16"))
    assert compiled(run, "my request.json") == compiled(run, "wide.json") == compiled(run, "request.json")


@pytest.mark.parametrize(
    ("arguments", "stdin", "says"),
    [
        (["missing.json"], None, "cannot read missing.json"),
        (["-"], '{"messages": [', "not JSON"),
        (["-"], '{"name": "a package"}', "no request to a model"),
        ([" "], None, "the task is empty"),
        (["fix it", "--graph", "nowhere"], None, "not a folder"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, stdin, says):
    done = run("compile", *arguments, stdin=stdin)
    assert done.exit_code == 1
    assert says in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_mistyped_store_is_an_error_and_is_not_made(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIMP_STORE", f"sqlite:///{tmp_path}/typo.db")
    assert "there is no store at" in run("compile", "request.json").stderr
    assert not (tmp_path / "typo.db").exists()

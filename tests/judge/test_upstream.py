import threading

import pytest
from support.command import scrimp
from support.judge import TOPIC, judge_server, scripted_upstream
from support.waiting import until

from scrimp.core.errors import ScrimpError
from scrimp.core.questions import Basis, Choice, Score, YesNo
from scrimp.core.settings import JudgeSettings, load_settings
from scrimp.hooks.gates.health import JudgeMonitor
from scrimp.judge.chain import Chain
from scrimp.judge.client import JudgeClient
from scrimp.judge.upstream import ESCALATED, configured_upstream

PICK = Choice("Which?", {"a": None, "b": "the second"})


def ask(url, question=PICK, **settings):
    return configured_upstream(JudgeSettings(url=url, **settings)).ask("state", {"q": question})["q"]


def says(answer):
    return lambda _path, body: (200, {"model": "big", "answers": dict.fromkeys(body["questions"], answer)})


def test_only_doubtful_questions_leave_and_with_our_key_not_the_clients(tmp_path, toy_model):
    environment = {"SCRIMP_JUDGE_MODEL": toy_model, "SCRIMP_JUDGE_KEY_VARIABLE": "MY_KEY", "MY_KEY": "k-123"}
    hard = {"type": "noul", "instructions": "Should I stay in?"}
    questions = {"easy": TOPIC, "exact": {"type": "noul", "instructions": "Is 4 even?"}, "hard": hard}
    with (
        scripted_upstream(says({"type": "noul", "noul": 0.9})) as upstream,
        judge_server(tmp_path, "--judge-url", upstream.url, **environment) as server,
    ):
        assert "k-123" not in str(server.settled())
        body = {"state": {"sky": "rain"}, "questions": questions}
        answers = server.call("/v1/systemone", body, server.owner)[1]["answers"]
        # A question that was passed on once is not passed on again.
        server.call("/v1/systemone", body, {**server.owner, ESCALATED: upstream.seen[0][1][ESCALATED]})
    ((path, headers, sent),) = upstream.seen
    assert (path, headers["Authorization"]) == ("/v1/systemone", "Bearer k-123")
    assert sent == {"model": "jev-latest", "state": {"sky": "rain"}, "questions": {"hard": hard}}
    assert [answer["answered_by"] for answer in answers.values()] == [toy_model, "exact", "big"]
    assert answers["hard"]["noul"] == pytest.approx(0.9)


def test_other_users_get_answers_but_not_the_log_or_the_upstream_that_the_owner_pays_for(tmp_path):
    environment = {"SCRIMP_JUDGE_MODEL": "none", "SCRIMP_JUDGE_KEY_VARIABLE": "MY_KEY", "MY_KEY": "k-123"}
    body = {"state": "rain", "questions": {"q": {"type": "noul", "instructions": "Should I stay in?"}}}
    with (
        scripted_upstream(says({"type": "noul", "noul": 0.9})) as upstream,
        judge_server(tmp_path, "--judge-url", upstream.url, **environment) as server,
    ):
        for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}):
            assert server.call("/v1/decisions", headers=headers)[0] == 401
            assert server.call("/info", headers=headers)[1]["upstream"] is None
            assert server.call("/v1/systemone", body, headers)[0] == 200
        assert not upstream.seen
        server.call("/v1/systemone", body, {"Authorization": "Bearer k-123"})
        scrimp(
            "judge",
            "ask",
            "rain",
            "-q",
            "Stay in?",
            "--judge-url",
            upstream.url,
            "--home",
            tmp_path,
            env=environment,
        )
        assert len(upstream.seen) == 2
        assert server.call("/info", headers=server.owner)[1]["upstream"] == upstream.url
    assert (tmp_path / "judge/token").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("is_own", [False, True])
def test_the_hooks_give_the_daemons_key_only_to_the_daemons_own_judge(tmp_path, monkeypatch, is_own):
    with scripted_upstream(says({"probabilities": {"a": 0.1, "b": 0.9}})) as upstream:
        monkeypatch.setenv("SCRIMP_JUDGE_URL", upstream.url if is_own else f"{upstream.url}/another")
        monkeypatch.setenv("MY_KEY", "k-123")
        settings = JudgeSettings(port=0, model="none", url=upstream.url, key_variable="MY_KEY")
        JudgeMonitor(tmp_path, settings).client.start()
        try:
            until(JudgeClient(tmp_path, settings).info)
            JudgeClient(tmp_path, settings).ask("state", {"q": PICK})
        finally:
            scrimp("judge", "stop", "--home", tmp_path)
    assert len(upstream.seen) == is_own


@pytest.mark.parametrize(
    ("reply", "basis"),
    [
        ((500, {"error": "secret"}), Basis.REFUSED),
        ((302, b"", ("Location", "/elsewhere")), Basis.REFUSED),
        ((200, b"<html>"), Basis.MALFORMED_ANSWER),
        ((200, []), Basis.MALFORMED_ANSWER),
        ((200, {"answers": {}}), Basis.MALFORMED_ANSWER),
        ((200, {"answers": {"q": {"probabilities": {"z": 1}}}}), Basis.MALFORMED_ANSWER),
        ((200, {"answers": {"q": {"probabilities": {"a": 7, "b": -6}}}}), Basis.MALFORMED_ANSWER),
        ((200, b'{"answers": {"q": {"probabilities": {"a": NaN}}}}'), Basis.MALFORMED_ANSWER),
    ],
)
def test_a_bad_reply_is_a_flat_answer_with_the_reason_after_one_try(reply, basis):
    with scripted_upstream(lambda *_: reply) as upstream:
        answer = ask(upstream.url)
    assert (answer.basis, answer.confidence, len(upstream.seen)) == (basis, 0.5, 1)
    assert "secret" not in answer.note


def test_a_silent_upstream_a_closed_one_and_a_missing_key():
    release = threading.Event()
    with scripted_upstream(lambda *_: (release.wait(60) and 200, {})) as upstream:
        assert ask(upstream.url, key_variable="NOT_SET_ANYWHERE").basis is Basis.NO_KEY
        assert not upstream.seen
        assert ask(upstream.url, timeout_ms=50).basis is Basis.TIMED_OUT
        release.set()
    assert ask(upstream.url).basis is Basis.UNREACHABLE


@pytest.mark.parametrize("is_trusted", [False, True])
def test_the_server_asks_another_machine_over_plain_http_only_on_a_trusted_network(tmp_path, is_trusted):
    with scripted_upstream(says({"probabilities": {"a": 0.1, "b": 0.9}})) as web_proxy:
        env = {"http_proxy": web_proxy.url, "no_proxy": "", "NO_PROXY": "", "SCRIMP_JUDGE_MODEL": "none"}
        env["SCRIMP_TRUSTED_NETWORK"] = str(is_trusted).lower()
        with judge_server(tmp_path, "--judge-url", "http://judge.invalid", **env) as server:
            answer = server.ask("state", {"type": "choice", "criteria": {"a": None, "b": None}})
    assert (len(web_proxy.seen), "trusted_network" in answer.get("note", "")) == (is_trusted, not is_trusted)


def test_a_choice_with_only_jevs_confidence_is_understood():
    with scripted_upstream(says({"type": "choice", "choice": "b", "confidence": 0.6})) as upstream:
        assert ask(upstream.url).probabilities == pytest.approx({"a": 0.2, "b": 0.8})


def test_a_score_url_answers_all_three_types():
    def scorer(_path, body):
        return 200, {"scores": dict(zip(body["options"], (1, 3), strict=True))}

    with scripted_upstream(scorer) as upstream:
        url = f"{upstream.url}/score"
        assert ask(url).probabilities == {"a": 0.25, "b": 0.75}
        assert ask(url, YesNo("Is it?")).yes == 0.75
        assert ask(url, Score("How?", ["low", "high"])).score == 0.75
    assert {path for path, _, _ in upstream.seen} == {"/score"}


def test_a_failing_backend_keeps_the_earlier_answer_and_is_named():
    class Broken:
        def ask(self, state, _questions):
            raise RuntimeError(state)

    with scripted_upstream(says({"probabilities": {"a": 0.55, "b": 0.45}})) as upstream:
        backends = {"first": configured_upstream(JudgeSettings(url=upstream.url)), "broken": Broken()}
        answer = Chain(backends, gate=0.6).ask("secret", {"q": PICK})["q"]
    assert answer.confidence == pytest.approx(0.55)
    assert answer.note == "broken: backend_failed (broken raised RuntimeError)"


@pytest.mark.parametrize(
    "flags", [{"judge.key_variable": "sk-live-abc"}, {"judge.url": "https://me:pw@judge.example"}]
)
def test_settings_refuse_to_hold_a_key(tmp_path, flags):
    with pytest.raises(ScrimpError, match="judge"):
        load_settings(tmp_path, flags)

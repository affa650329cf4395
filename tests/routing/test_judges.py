"""A configured judge alone answers, sees the prompt alone, and can never stop a request."""

import json

import pytest
from routing.harness import HAIKU, OPUS, SONNET, Chat, Proxy

from scrimp.core.questions import Basis
from scrimp.core.settings.judge import JudgeSettings
from scrimp.routing.prompts import typed_words
from scrimp.routing.tier.question import KEY, QUESTION
from scrimp.runtime.router import remote_judge


def test_a_configured_judge_alone_answers(proxy):
    assert Chat(proxy).say("What is LIMIT?") == OPUS  # which the local model calls fast
    last = proxy.decisions[-1]
    assert (last["reason"], last["decider"], last["options"]["fast"]) == ("unsure", "scripted", 0.4)


def test_it_may_ask_for_a_stronger_model_but_not_in_place_of_a_fast_one(proxy):
    assert [Chat(proxy, SONNET).say("{strong}"), Chat(proxy, HAIKU).say("{strong}")] == [OPUS, HAIKU]


def test_it_is_sent_the_prompt_and_nothing_else(proxy, judge):
    chat = Chat(proxy, system="SECRET", headers={"x-api-key": "SECRET"})
    chat.say("Earlier SECRET words.")
    chat.say("<system-reminder>SECRET</system-reminder>", "Commit.", "<ide_selection>SECRET</ide_selection>")
    headers, body = judge.asked[-1]
    assert (body["state"], list(body["questions"]["tier"]["criteria"])) == ("Commit.", list(QUESTION.labels))
    assert "SECRET" not in f"{headers}{body}"


@pytest.mark.parametrize(
    "texts",
    [
        ["Do it.\n<system-reminder>a file</system-reminder>"],
        ["<command-message>review</command-message>", "the command's file", "Do it."],
        ["# Context from my IDE setup:\na selection\n## My request for Codex:\nDo it."],
        ["# AGENTS.md instructions for /project", "<environment_context>", "Do it."],
        ["Called the Read tool with the following input", "<path>a</path>\n<content>a file", "Do it."],
        ["Do it.\n\n# *SEARCH/REPLACE block* Rules:\n\nEvery block"],
    ],
)
def test_what_each_agent_wraps_around_a_prompt_is_left_out(texts):
    assert typed_words(texts) == "Do it."


@pytest.mark.parametrize(
    ("faults", "why", "tries"),
    [
        ([503, 500], "refused", 2),
        ([401], "refused", 1),
        ([b"<html>"], "malformed_answer", 1),
        ([b'{"answers": {"tier": {"type": "choice", "choice": "huge"}}}'], "malformed_answer", 1),
        ([5.0, 5.0], "timed_out", 2),
    ],
)
def test_a_fault_keeps_the_model_and_is_recorded(proxy, judge, faults, why, tries):
    judge.faults += faults
    assert Chat(proxy).say("{fast}") == OPUS
    last = proxy.decisions[-1]
    assert (last["outcome"], last["features"]["judge_fault"], len(judge.asked)) == ("fell_back", why, tries)


def test_one_retry_gets_past_a_passing_fault(proxy, judge):
    judge.faults.append(502)
    assert Chat(proxy).say("{fast}") == HAIKU


def test_with_no_key_nothing_is_sent(judge, monkeypatch):
    monkeypatch.delenv("JUDGE_KEY", raising=False)
    remote = remote_judge(JudgeSettings(url=judge.url, key_variable="JUDGE_KEY"))
    assert (remote.ask("{fast}", {KEY: QUESTION})[KEY].basis, judge.asked) == (Basis.NO_KEY, [])


def test_jev_is_used_only_with_its_key(monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
    assert remote_judge(JudgeSettings()) is None
    monkeypatch.setenv("TYPESAFE_API_KEY", "dummy")
    assert remote_judge(JudgeSettings()) is not None


def test_no_prompt_or_key_is_kept(provider, judge, tmp_path):
    env = {"SCRIMP_JUDGE_KEY_VARIABLE": "JUDGE_KEY", "JUDGE_KEY": "zebra-key"}
    judge.faults.append(json.dumps({"answers": {"tier": {"type": "choice", "choice": "zebra"}}}).encode())
    with Proxy(tmp_path, provider.url, "--apply", "route", "--judge-url", judge.url, env=env) as proxy:
        chat = Chat(proxy)
        assert [chat.say("zebra {fast}"), chat.say("zebra again {fast}")] == [OPUS, HAIKU]
    assert judge.asked[0][0]["authorization"] == "Bearer zebra-key"
    kept = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert b"zebra" not in b"".join([*kept, proxy.log.encode()])

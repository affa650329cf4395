"""A configured judge alone answers, sees the prompt alone, and can never stop a request."""

import json

import pytest
from support.command import scrimp
from support.proxy import Proxy
from support.routing import HAIKU, OPUS, SONNET
from support.talk import ClaudeCode

from scrimp.core.questions import Basis
from scrimp.core.turns import typed_words
from scrimp.features.route.tier import QUESTION


def test_a_configured_judge_alone_answers(proxy):
    assert ClaudeCode(proxy).say("What is LIMIT?") == OPUS  # which the local model calls fast
    last = proxy.decisions("route")[-1]
    assert (last["reason"], last["decider"], last["options"]["fast"]) == ("unsure", "scripted", 0.4)


def test_it_may_ask_for_a_stronger_model_but_not_in_place_of_a_fast_one(proxy):
    assert [ClaudeCode(proxy, SONNET).say("{strong}"), ClaudeCode(proxy, HAIKU).say("{strong}")] == [
        OPUS,
        HAIKU,
    ]


def test_it_is_sent_the_prompt_and_nothing_else(proxy, judge):
    chat = ClaudeCode(proxy, system="SECRET", headers={"x-api-key": "SECRET"})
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
    assert ClaudeCode(proxy).say("{fast}") == OPUS
    last = proxy.decisions("route")[-1]
    assert (last["outcome"], last["features"]["judge_fault"], len(judge.asked)) == ("fell_back", why, tries)


def test_one_retry_gets_past_a_passing_fault(proxy, judge):
    judge.faults.append(502)
    assert ClaudeCode(proxy).say("{fast}") == HAIKU


def route(home, *options, **env):
    """What the judge said of an easy prompt."""
    return json.loads(scrimp("route", "{fast}", "--json", "--home", home, *options, env=env).stdout)["judge"]


def through(web_proxy):
    """Variables under which every call to another machine lands at `web_proxy`, and goes no further."""
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    return dict.fromkeys(names, web_proxy.url) | {"no_proxy": "", "NO_PROXY": ""}


def test_with_no_key_nothing_is_sent(judge, tmp_path):
    said = route(tmp_path, "--judge-url", judge.url, SCRIMP_JUDGE_KEY_VARIABLE="NOT_SET_ANYWHERE")
    assert (said["basis"], judge.asked) == (Basis.NO_KEY, [])


def test_a_key_in_the_environment_chooses_no_judge_and_goes_to_no_other(judge, tmp_path):
    env = {"TYPESAFE_API_KEY": "dummy", **through(judge)}
    assert route(tmp_path, **env)["decider"] == "tier-model"
    assert route(tmp_path, "--judge-url", judge.url, **env)["decider"] == "scripted"
    assert [headers["authorization"] for headers, _ in judge.asked] == [None]


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_judge_on_another_machine_needs_https_or_a_trusted_network(judge, tmp_path, is_registered):
    url, env = "http://judge.invalid", through(judge)
    if is_registered:
        scrimp("models", "--add", "far", "--url", url, "--use", "far", "--home", tmp_path, env=env)
    options = () if is_registered else ("--judge-url", url)
    assert "trusted_network" in scrimp("route", "{fast}", "--home", tmp_path, *options, env=env).stderr
    assert not judge.asked
    route(tmp_path, *options, SCRIMP_TRUSTED_NETWORK="true", **env)
    assert len(judge.asked) == 1


def test_the_registry_keeps_only_what_it_needs_of_a_judge_and_reads_what_it_once_kept(judge, tmp_path):
    scrimp("models", "--add", "near", "--url", judge.url, "--use", "near", "--home", tmp_path)
    book = json.loads((file := tmp_path / "models/registry.json").read_text())
    assert set(book["remotes"]["near"]) == {"url", "url_model", "key_variable"}
    book["remotes"]["near"] |= {"port": 3777, "a_setting_since_removed": True}
    file.write_text(json.dumps(book))
    assert route(tmp_path)["version"] == "near"


def test_no_prompt_or_key_is_kept(provider, judge, tmp_path):
    env = {"SCRIMP_JUDGE_KEY_VARIABLE": "JUDGE_KEY", "JUDGE_KEY": "zebra-key"}
    judge.faults.append(json.dumps({"answers": {"tier": {"type": "choice", "choice": "zebra"}}}).encode())
    with Proxy(tmp_path, provider.url, "--apply", "route", "--judge-url", judge.url, env=env) as proxy:
        chat = ClaudeCode(proxy)
        assert [chat.say("zebra {fast}"), chat.say("zebra again {fast}")] == [OPUS, HAIKU]
    assert judge.asked[0][0]["authorization"] == "Bearer zebra-key"
    kept = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert b"zebra" not in b"".join([*kept, proxy.log.encode()])

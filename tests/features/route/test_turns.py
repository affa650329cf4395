"""One decision for each user turn, through a real proxy."""

import json

import pytest
from support.command import scrimp
from support.provider import Call, Say, Usage
from support.proxy import Proxy
from support.routing import HAIKU, OPUS, SONNET
from support.talk import TOOLS, ClaudeCode

LS = Call("Bash", {"command": "ls"})


def last_reason(proxy):
    return proxy.decisions("route")[-1]["reason"]


def test_one_decision_holds_through_a_tool_loop(proxy, provider, judge):
    provider.queue += [LS, LS]
    chat, before = ClaudeCode(proxy), len(proxy.decisions("route"))
    assert [chat.say("Commit this. {fast}"), chat.report("{strong}"), chat.report()] == [HAIKU] * 3
    assert (len(judge.asked), len(proxy.decisions("route")) - before) == (1, 1)


def test_the_next_turn_is_decided_afresh(proxy):
    chat = ClaudeCode(proxy)
    assert [chat.say("{fast}"), chat.say("Hm."), chat.say("{fast}")] == [HAIKU, OPUS, HAIKU]


def test_a_retried_request_is_not_decided_again(proxy, judge):
    chat = ClaudeCode(proxy)
    chat.say("{fast}")
    chat.messages.pop()
    assert (chat.send(), len(judge.asked)) == (HAIKU, 1)


def test_a_pin_holds_across_a_restart(provider, judge, tmp_path):
    provider.queue += [LS]
    with Proxy(tmp_path, provider.url, "--apply", "route", "--judge-url", judge.url) as proxy:
        chat = ClaudeCode(proxy)
        chat.say("{fast}")
        proxy.restart()
        assert (chat.report(), len(judge.asked)) == (HAIKU, 1)


def test_words_that_the_agent_adds_to_a_result_open_no_turn(proxy, provider):
    provider.queue += [LS]
    chat = ClaudeCode(proxy)
    chat.say("{fast}")
    result = {"type": "tool_result", "tool_use_id": chat.messages[-1]["content"][-1]["id"], "content": "ok"}
    chat.messages.append({"role": "user", "content": [result, {"type": "text", "text": "Tool loaded."}]})
    chat.messages.append({"role": "system", "content": "A nudge."})
    assert chat.send() == HAIKU


def test_words_after_an_interruption_open_a_turn(proxy, provider):
    provider.queue += [LS]
    chat = ClaudeCode(proxy)
    chat.say("{fast}")
    result = {"type": "tool_result", "tool_use_id": chat.messages[-1]["content"][-1]["id"], "content": "no"}
    said = [{"type": "text", "text": text} for text in ("[Request interrupted by user]", "Redesign it.")]
    chat.messages.append({"role": "user", "content": [result, *said]})
    assert chat.send() == OPUS


def test_titles_token_counts_and_compaction_bypass_the_router(proxy, provider, judge):
    assert ClaudeCode(proxy, tools=[]).say("A title for: {fast}") == OPUS
    assert ClaudeCode(proxy, headers={"x-claude-code-request-class": "compaction"}).say("{fast}") == OPUS
    chat = ClaudeCode(proxy)
    chat.messages.append({"role": "user", "content": "{fast}"})
    proxy.post("/v1/messages/count_tokens", chat.request(), chat.headers)
    assert json.loads(provider.requests[-1].raw)["model"] == OPUS
    assert not judge.asked
    assert [chat.send(), chat.say("CRITICAL: Respond with TEXT ONLY. {fast}")] == [HAIKU, OPUS]


@pytest.mark.parametrize(("parents", "childs"), [(HAIKU, OPUS), (OPUS, HAIKU)])
def test_a_sub_agent_is_routed_by_itself(proxy, provider, parents, childs):
    prompts = {HAIKU: "{fast}", OPUS: "{strong}"}
    provider.queue += [LS]
    parent = ClaudeCode(proxy)
    child = ClaudeCode(proxy, headers={**parent.headers, "x-claude-code-agent-id": "a1"})
    assert [parent.say(prompts[parents]), child.say(prompts[childs]), parent.report()] == [
        parents,
        childs,
        parents,
    ]


def test_two_sessions_with_the_same_words_share_nothing(proxy, judge):
    judge.faults.append(b"nonsense")
    assert [ClaudeCode(proxy).say("{fast}"), ClaudeCode(proxy).say("{fast}")] == [OPUS, HAIKU]


def test_a_switch_down_must_repay_its_cache_rewrite(proxy, provider):
    provider.queue += [Say(usage=Usage(read=80_000))]
    chat = ClaudeCode(proxy)
    assert [chat.say("Hm."), chat.say("{balanced}")] == [OPUS, OPUS]
    assert last_reason(proxy) == "would_not_repay"
    assert proxy.decisions("route")[-1]["expected_usd"] < 0


def test_a_first_turn_is_nearly_free_to_switch(proxy):
    assert ClaudeCode(proxy, system="word " * 80_000).say("{balanced}") == SONNET


def test_a_pin_gives_way_before_the_price_step_and_stays_there(proxy, provider):
    provider.queue += [LS, Call("Bash", {}, usage=Usage(read=95_000)), LS]
    chat = ClaudeCode(proxy)
    assert [chat.say("{fast}"), chat.report(), chat.report(), chat.report()] == [HAIKU, HAIKU, OPUS, OPUS]
    assert last_reason(proxy) == "outgrew_target"


def test_a_pin_gives_way_before_the_window(proxy, provider):
    provider.queue += [Call("Bash", {}, usage=Usage(read=185_000))]
    chat = ClaudeCode(proxy)
    assert [chat.say("Use haiku 4.5."), chat.report()] == ["claude-haiku-4-5", OPUS]


def test_after_a_failed_turn_the_own_model_comes_back(proxy, provider):
    provider.queue += [LS]
    chat = ClaudeCode(proxy)
    chat.say("{fast}")
    chat.report("Exit code 1", is_error=True)
    assert (chat.say("Again. {fast}"), last_reason(proxy)) == (OPUS, "after_failure")


def test_after_a_turn_that_looped_the_router_goes_up(proxy, provider):
    provider.queue += [LS] * 3
    chat = ClaudeCode(proxy, SONNET)
    chat.say("Hm.")
    for _ in range(3):
        chat.report("the same")
    assert (chat.say("{fast}"), last_reason(proxy)) == (OPUS, "after_loop")
    assert chat.say("Thanks.") == SONNET


@pytest.mark.parametrize("prompt", ["{fast}", "Use haiku."])
def test_a_message_thread_keeps_its_model(proxy, prompt):
    chat = ClaudeCode(proxy, thread={"type": "create"})
    assert (chat.say(prompt), last_reason(proxy)) == (OPUS, "message_thread")


def test_gemini_cli_is_left_to_route_itself_and_keeps_its_signatures(proxy, provider):
    """A lost `thoughtSignature` makes the step after a tool call a 400."""
    provider.rules.clear()
    call = {"functionCall": {"name": "ls", "args": {}}, "thoughtSignature": "c2lnbmVk"}
    result = {"functionResponse": {"name": "ls", "response": {"output": "ok"}}}
    contents = [("user", {"text": "{fast}"}), ("model", call), ("user", result)]
    path = "/v1beta/models/gemini-4-carbon:generateContent"
    for length in (1, 3):
        body = {"contents": [{"role": role, "parts": [part]} for role, part in contents[:length]]}
        body["tools"] = [{"functionDeclarations": [{"name": "ls"}]}]
        proxy.post(path, body, {"user-agent": "GeminiCLI/1"})
        assert (provider.requests[-1].path, provider.requests[-1].raw) == (path, json.dumps(body).encode())
    assert last_reason(proxy) == "agent_routes"


def test_a_pin_follows_a_history_that_the_provider_holds(proxy, provider):
    provider.queue += [LS]
    asked = {"model": "gpt-6.3-astra", "tools": [{"type": "function", "name": "Bash"}]}
    first = proxy.post("/v1/responses", {**asked, "input": "Held. {fast}"}).json
    result = {"type": "function_call_output", "call_id": first["output"][-1]["call_id"], "output": "ok"}
    second = proxy.post(
        "/v1/responses", {**asked, "previous_response_id": first["id"], "input": [result]}
    ).json
    third = proxy.post(
        "/v1/responses", {**asked, "previous_response_id": second["id"], "input": "Held. {fast}"}
    ).json
    assert [one["model"] for one in (first, second, third)] == ["gpt-6-luna", "gpt-6-luna", "gpt-6.3-astra"]


def test_without_apply_it_records_and_changes_nothing_and_asks_nobody(provider, judge, tmp_path):
    with Proxy(tmp_path, provider.url, "--judge-url", judge.url) as proxy:
        chat = ClaudeCode(proxy)
        chat.say("What is LIMIT?")
        chat.say("Where is it set?")
        chat.messages.pop()
        assert provider.requests[-1].raw == json.dumps(chat.request()).encode()
        last = proxy.decisions("route")[-1]
    assert (last["outcome"], last["choice"], last["decider"]) == ("observed", HAIKU, "tier-model")
    assert not judge.asked
    assert not (tmp_path / "judge").exists()


def test_the_local_model_is_the_default_and_explain_shows_its_decision(provider, tmp_path):
    with Proxy(tmp_path, provider.url, "--apply", "route") as proxy:
        chat = ClaudeCode(proxy, tools=TOOLS)
        assert chat.say("Implement rate limiting for the API, then add tests and update the docs.") == OPUS
        assert chat.say("Where is the limit set?") == HAIKU
    shown = scrimp("explain", "--home", tmp_path).stdout
    assert all(part in shown for part in (HAIKU, "judged", "the judge is sure of the tier", "fast", "$")), (
        shown
    )

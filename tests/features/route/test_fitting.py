"""A request suits its target, or it is not sent there."""

import json

import pytest
from support.clients import build_log
from support.provider import Call, Fail, Refusal
from support.proxy import Proxy
from support.routing import HAIKU, OPUS, SONNET
from support.talk import ClaudeCode

OLD_HAIKU = "claude-haiku-4-5"
ASTRA = "gpt-6.3-astra"


def test_only_the_model_changes_where_the_target_takes_the_rest(proxy, provider):
    chat = ClaudeCode(proxy, future_field={"lone": "\ud800", "big": 10**30})
    chat.say("{fast}")
    chat.messages.pop()
    assert provider.requests[-1].body == chat.request() | {"model": HAIKU}
    assert json.dumps(chat.messages).encode() in provider.requests[-1].raw


def test_adaptive_thinking_and_effort_do_not_reach_haiku_4_5(proxy, provider):
    assert ClaudeCode(proxy, output_config={"effort": "medium"}).say("Use haiku 4.5.") == OLD_HAIKU
    body = provider.requests[-1].body
    assert (body["thinking"]["type"], body["max_tokens"], "output_config" in body) == (
        "enabled",
        64_000,
        False,
    )


def test_effort_xhigh_does_not_reach_opus_4_6(proxy, provider):
    assert ClaudeCode(proxy, output_config={"effort": "xhigh"}).say("Use opus 4.6.") == "claude-opus-4-6"
    assert provider.requests[-1].body["output_config"] == {"effort": "high"}


def test_the_long_context_beta_does_not_survive_a_downgrade(proxy, provider):
    betas = {"anthropic-beta": "oauth-2025-04-20,context-1m-2025-08-07,effort-2025-11-24,unheard-of"}
    assert ClaudeCode(proxy, headers=betas).say("Use haiku 4.5.") == OLD_HAIKU
    assert provider.requests[-1].headers["anthropic-beta"] == "oauth-2025-04-20,unheard-of"


def test_a_budget_and_sampling_do_not_reach_a_current_model(proxy, provider):
    older = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 8000, "temperature": 1}
    assert ClaudeCode(proxy, "claude-sonnet-4-5", **older).say("{fast}") == HAIKU
    assert provider.requests[-1].body["thinking"] == {"type": "adaptive"}


def test_system_messages_keep_their_words_for_a_model_that_refuses_the_role(proxy, provider):
    provider.queue += [Call("Bash", {})]
    chat = ClaudeCode(proxy)
    chat.messages += [
        {"role": "user", "content": "Use haiku 4.5."},
        {"role": "system", "content": "The folder is /project."},
        {"role": "system", "content": [], "output_config": {"effort": "high"}},
    ]
    assert [chat.send(), chat.report()] == [OLD_HAIKU] * 2
    assert "The folder is /project." in provider.requests[-1].text


def test_the_next_model_of_the_tier_is_taken_where_the_first_does_not_fit(proxy):
    forced = {"tool_choice": {"type": "any"}, "thinking": {"type": "disabled"}, "max_tokens": 1000}
    assert ClaudeCode(proxy, "claude-opus-4-6", **forced).say("{fast}") == OLD_HAIKU


def test_there_is_no_swap_where_nothing_fits(proxy):
    assert ClaudeCode(proxy, speed="fast").say("{fast}") == OPUS
    assert proxy.decisions("route")[-1]["reason"] == "does_not_fit"


def test_a_request_that_stops_fitting_in_mid_turn_goes_as_asked(proxy, provider):
    provider.queue += [Call("Bash", {})]
    chat = ClaudeCode(proxy)
    chat.say("{fast}")
    chat.fields["speed"] = "fast"
    assert (chat.report(), proxy.decisions("route")[-1]["reason"]) == (OPUS, "does_not_fit")


def test_an_unknown_model_is_not_routed(proxy, provider):
    provider.rules.clear()
    assert ClaudeCode(proxy, "claude-novel-9").say("{fast}") == "claude-novel-9"


def test_a_refused_request_goes_again_as_the_client_asked(proxy, provider):
    def no_access(request):
        if request.model == SONNET:
            raise Refusal("no access")

    provider.rules.append(no_access)
    provider.queue += [Call("Bash", {})]
    chat = ClaudeCode(proxy)
    assert chat.say("{balanced}") == OPUS
    assert provider.requests[1].raw == json.dumps(chat.request() | {"messages": chat.messages[:1]}).encode()
    last = proxy.decisions("route")[-1]
    assert (last["outcome"], last["reason"], last["features"]["status"]) == (
        "fell_back",
        "target_refused",
        400,
    )
    chat.report()
    chat.say("Next. {balanced}")
    assert [request.model for request in provider.requests].count(SONNET) == 1
    del provider.requests[0]


@pytest.mark.parametrize("status", [429, 529])
def test_a_busy_target_gives_way_and_a_busy_own_model_is_left_to_the_client(proxy, provider, status):
    provider.queue += [Fail(status)]
    assert ClaudeCode(proxy).say(f"{{fast}} {status}") == OPUS
    provider.queue += [Fail(status)] * 2
    chat = ClaudeCode(proxy)
    chat.messages.append({"role": "user", "content": f"{{fast}} again {status}"})
    assert proxy.post("/v1/messages", chat.request(), chat.headers).status == status
    assert [request.model for request in provider.requests] == [HAIKU, OPUS] * 2


def test_encrypted_reasoning_stays_with_its_upstream_and_key(proxy, provider):
    """Another account or deployment cannot decrypt it."""
    asked = {"model": ASTRA, "store": False, "reasoning": {"effort": "max"}}
    items, headers = [{"role": "user", "content": "Hm."}], {"authorization": "Bearer key-1"}
    items += proxy.post("/v1/responses", {**asked, "input": items}, headers).json["output"]
    items += [{"role": "user", "content": "Use opus. {fast}"}]
    assert proxy.post("/v1/responses", {**asked, "input": items}, headers).json["model"] == "gpt-6-luna"
    sent = provider.requests[-1]
    assert (sent.body["input"], sent.headers["authorization"]) == (items, "Bearer key-1")
    assert "encrypted_content" in items[1]
    assert sent.body["reasoning"] == {"effort": "max"}


@pytest.mark.parametrize(
    ("asked", "answered"), [("gpt-5.5", "gpt-6-luna"), (f"anthropic/{OPUS}", f"anthropic/{HAIKU}")]
)
def test_chat_completions_are_routed_in_the_gateways_own_names(proxy, asked, answered):
    body = {
        "model": asked,
        "max_tokens": 500,
        "messages": [{"role": "user", "content": f"{len(asked)} {{fast}}"}],
    }
    assert proxy.post("/v1/chat/completions", body).json["model"] == answered


def test_a_refused_edit_is_not_blamed_on_the_target(provider, judge, tmp_path):
    def no_edits(request):
        if request.results and request.results[-1].startswith("[scrimp"):
            raise Refusal("no such thing here")

    provider.rules.append(no_edits)
    provider.queue += [Call("Bash", {"command": "make"})]
    options = ("--apply", "route,codec", "--recovery", "shell", "--judge-url", judge.url)
    with Proxy(tmp_path, provider.url, *options) as proxy:
        chat = ClaudeCode(proxy)
        assert chat.say("{balanced}") == SONNET
        chat.report(build_log())
        assert [request.status for request in provider.requests] == [200, 400, 400, 200]
        assert "target_refused" not in [decision["reason"] for decision in proxy.decisions("route")]
    provider.requests.clear()

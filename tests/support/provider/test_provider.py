"""Other tests trust the stand-in's verdicts, so show that it can give a bad one."""

import json
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from support.provider import Call, Fail, Provider, Refusal, Say

USER = {"role": "user", "content": "Fix it."}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
CALL = {"type": "tool_use", "id": "a", "name": "Bash", "input": {}}
GEMINI = "/v1beta/models/m:generateContent"


def post(provider, path, **body):
    try:
        with urlopen(provider.url + path, json.dumps({"model": "m", **body}).encode()) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def ask_claude(provider, messages):
    fields = {"tools": [{"name": "Bash"}], "thinking": {"type": "adaptive"}}
    status, text = post(provider, "/v1/messages", messages=messages, **fields)
    return status, json.loads(text)


def round_of(reply, output):
    result = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"], "content": output}
    return [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"messages": [USER, {"role": "assistant", "content": [CALL]}, USER]}),
        ("/v1/messages", {"messages": [{"role": "user", "content": [MARKED] * 5}]}),
        ("/v1/messages", {"messages": [{"role": "user", "content": ""}]}),
        ("/v1/messages", {"messages": 3}),
        ("/v1/chat/completions", {"messages": [USER, {"role": "tool", "tool_call_id": "a", "content": "x"}]}),
        ("/v1/responses", {"input": [USER, {"type": "function_call", "call_id": "a", "name": "f"}]}),
        (GEMINI, {"contents": [{"parts": [{"functionResponse": {"name": "f", "response": {}}}]}]}),
    ],
)
def test_an_invalid_request_is_refused_and_fails_the_test(path, body):
    with pytest.raises(AssertionError), Provider() as provider:
        status, _ = post(provider, path, **body)
    assert status == 400


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"messages": [USER]}),
        ("/v1/chat/completions", {"messages": [USER], "stream_options": {"include_usage": True}}),
        ("/v1/responses", {"input": "Fix it."}),
        (GEMINI, {"contents": [{"parts": [{"text": "Fix it."}]}]}),
    ],
)
def test_every_dialect_answers_with_usage(path, body, stream):
    with Provider([Say("Fixed.")]) as provider:
        status, text = post(provider, path, stream=stream, **body)
    assert (status, "Fixed." in text, "usage" in text, "data: " in text) == (200, True, True, stream)


@pytest.mark.parametrize("keeps_thinking", [True, False])
def test_a_changed_result_is_caught_even_if_the_client_hides_it(keeps_thinking):
    with Provider([Call("Bash", {})] * 2, check=False) as provider:
        _, first = ask_claude(provider, [USER])
        _, second = ask_claude(provider, [USER, *round_of(first, "long")])
        ask_claude(provider, [USER, *round_of(first, "long"), *round_of(second, "more")])
        provider.check()
        second["content"] = second["content"][0 if keeps_thinking else 1 :]
        ask_claude(provider, [USER, *round_of(first, "short"), *round_of(second, "more")])
    (problem,) = provider.refusals + provider.prefix_breaks()
    assert ("bound to a different conversation" if keeps_thinking else "'long' became 'short'") in problem


def test_rules_and_queued_steps_come_before_the_script():
    def no_effort(request):
        if "output_config" in request.body:
            raise Refusal("effort is not supported")

    with Provider(check=False) as provider:
        provider.rules.append(no_effort)
        provider.queue.append(Fail(529))
        extras = [{"output_config": {}}, {}, {}]
        statuses = [post(provider, "/v1/messages", messages=[USER], **extra)[0] for extra in extras]
    assert statuses == [400, 529, 200]

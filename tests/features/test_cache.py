"""Every miss has a cause and a price; and marks are added only where they are missing and would pay."""

import json

import pytest
from support.clients import Anthropic, Chat, build_log
from support.provider import Fail, Raw, Say, Usage
from support.talk import Talk

from scrimp.core.exchanges import Fault, Miss
from scrimp.core.settings import Upstreams

TASK = "Mend the build. " + "Here is the whole of the log. " * 3000
FREE = {"thinking": {"type": "disabled"}}


def new_system(client, engine):
    client.fields["system"] = [{"type": "text", "text": "Another day."}]


CHANGES = {
    (Miss.EXPIRED, ""): lambda client, engine: setattr(engine, "now", engine.now + 400),
    (Miss.MODEL_SWITCHED, ""): lambda client, engine: setattr(client, "model", "claude-sonnet-5-6"),
    (Miss.TOOLS_CHANGED, "tools[1]"): lambda client, engine: setattr(client, "tools", ["Bash", "Edit"]),
    (Miss.SYSTEM_CHANGED, "system[0]"): new_system,
    (Miss.EFFORT_SWITCHED, ""): lambda client, engine: client.fields.update(output_config={"effort": "low"}),
    (Miss.HISTORY_EDITED, "messages[2]"): lambda client, _: client.history[2]["content"][0].update(
        content="gone"
    ),
    (Miss.UNEXPLAINED, ""): lambda client, engine: None,
}


@pytest.mark.parametrize("cause", CHANGES, ids=lambda cause: cause[0])
def test_a_miss_is_named_and_priced(engine_for, provider, cause):
    engine = engine_for("cache")
    client = Anthropic(engine, provider, TASK, **FREE)
    client.run("ok")
    assert engine.exchange.miss is None
    before = engine.exchange.usage.prompt
    CHANGES[cause](client, engine)
    provider.requests.clear()
    client.step(Say(usage=Usage(written=before + 50)))
    assert (engine.exchange.miss, engine.exchange.miss_place) == cause
    per_token = 2.4e-6 if cause[0] is Miss.MODEL_SWITCHED else 4.8e-6
    assert engine.exchange.miss_usd == pytest.approx(before * per_token)


def test_the_providers_own_diagnosis_is_asked_for_and_used(engine_for, provider):
    engine = engine_for("cache")
    client = Anthropic(engine, provider, TASK, **FREE)
    client.run("ok")
    usage = Usage(written=engine.exchange.usage.prompt)
    client.step(Say(usage=usage))
    client.history.append(client.words("Again."))
    diagnosis = {"cache_miss_reason": {"type": "system_changed"}}
    reply = {
        "type": "message",
        "usage": {"cache_creation_input_tokens": usage.written},
        "diagnostics": diagnosis,
    }
    provider.queue.append(Raw(json.dumps(reply).encode()))
    engine.post(client.path, client.encode())
    assert engine.sent["diagnostics"] == {"previous_message_id": "msg_000003"}
    assert engine.exchange.miss is Miss.SYSTEM_CHANGED


def test_a_launch_asks_from_its_first_request_on_since_the_provider_compares_only_those(engine_for):
    direct = engine_for()
    thread = Talk(direct, apply="cache", id="a-launch")
    assert thread.say("One.").body["diagnostics"] == {"previous_message_id": None}
    assert thread.say("Two.").body["diagnostics"] == {"previous_message_id": "msg_000001"}
    thread.run["upstreams"] = Upstreams(anthropic=direct.provider.url)  # a gateway may refuse it
    assert "diagnostics" not in thread.say("Three.").body


def test_a_provider_that_says_we_broke_a_prefix_is_heard(engine_for, provider):
    engine = engine_for("cache")
    client = Anthropic(engine, provider, TASK)
    client.mark = None
    client.run("ok")
    provider.queue.append(Fail(400, "The block is bound to a different conversation."))
    engine.post(client.path, client.encode())
    assert engine.exchange.fault is Fault.PREFIX_BROKEN


def test_a_turn_that_went_round_the_proxy_is_not_a_broken_prefix(engine_for, provider):
    engine = engine_for("codec")
    client = Anthropic(engine, provider, TASK)
    assert client.run(build_log()).startswith("[scrimp")
    reply = [
        {"type": "thinking", "thinking": "", "signature": "bound:originals"},
        {"type": "text", "text": "Ok."},
    ]
    client.history += [{"role": "assistant", "content": reply}, client.words("And with scrimp again.")]
    for _ in range(2):
        assert engine.post(client.path, client.encode()).status == 400
        assert engine.exchange.fault is Fault.BYPASSED
        engine.restart()
    provider.requests.clear()


def test_an_agent_that_sets_no_marks_gets_them(engine_for, provider):
    engine = engine_for("cache")
    client = Anthropic(engine, provider, TASK)
    client.mark = None
    client.step(Say())
    assert engine.exchange.saved_usd["cache"] < 0
    client.history.append(client.words("And now?"))
    client.run("ok")
    usage = engine.exchange.usage
    assert usage.cache_read > 0.99 * usage.prompt
    assert engine.exchange.saved_usd["cache"] == pytest.approx(usage.cache_read * 3.8e-6, rel=0.01)


def test_unapplied_it_only_says_what_marks_would_save(engine_for, provider):
    engine = engine_for("none")
    client = Anthropic(engine, provider, TASK)
    client.mark = None
    client.run("ok")
    assert provider.requests[-1].wire == client.sent
    assert (engine.exchange.miss, engine.exchange.potential_usd["cache"] > 0) == (Miss.NO_MARKERS, True)


def test_a_single_question_is_not_marked(engine_for, provider):
    client = Anthropic(engine_for("cache"), provider, TASK, tools=[])
    client.mark = None
    assert client.step(Say()).wire == client.sent


@pytest.mark.parametrize("fields", [{}, {"cache_control": {"type": "ephemeral"}}])
def test_the_clients_own_marks_are_not_disturbed(engine_for, provider, fields):
    client = Anthropic(engine_for("safe"), provider, TASK, **fields)
    client.mark = None if fields else client.mark
    client.run("ok")
    assert provider.requests[-1].wire == client.sent


def test_a_provider_that_caches_by_itself_gets_none(engine_for, provider):
    client = Chat(engine_for("cache"), provider, TASK)
    client.run("ok")
    assert provider.requests[-1].wire == client.sent


@pytest.mark.parametrize(
    "last",
    [
        {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"},
        {"role": "user", "content": " \n"},
    ],
)
def test_a_message_that_can_take_no_mark_leaves_it_to_the_one_before(engine_for, provider, last):
    client = Anthropic(engine_for("cache"), provider, TASK)
    client.mark = None
    client.history.append(last)
    words, after = client.step(Say()).body["messages"]
    assert ("cache_control" in words["content"][-1], "cache_control" in after["content"][-1]) == (True, False)

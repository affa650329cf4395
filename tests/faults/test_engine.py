"""Faults that a generator would rarely meet, each in the middle of a thread that has an earlier edit."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from faults.workload import Editable, Gated
from support.clients import Anthropic, Chat, Gemini, build_log
from support.provider import Raw, Say
from support.proxy import SHORTENING, ref_in

from scrimp.core.exchanges import Fault
from scrimp.engine.slot import Slot
from scrimp.providers.json_spans import DEEPEST, to_json
from scrimp.store import database

LOG = build_log()
PAGE = "".join(f"    total = total + {n} * len(str(total))\n" for n in range(60))


def nested(depth):
    return b"[" * depth + b"]" * depth


UNREADABLE = {
    "past the limit": b'"Go.","extra":' + nested(DEEPEST),
    "at the edge of Python's stack": b'"Go.","extra":' + nested(975),
    "past Python's stack": b'"Go.","extra":' + nested(100_000),
    "not UTF-8": b'"caf\xe9 [\\" {"',
    "a raw control character": b'"a\tb"',
    "a number too long for Python": b'"Go.","extra":' + b"9" * 5000,
    "content of another shape": b'{"text":"Go."}',
}


@pytest.fixture
def accepts_anything(provider):
    def begin():
        provider.respond = lambda request: provider.requests.append(request) or Raw(b"{}")

    return begin


@pytest.mark.parametrize("content", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_message_stops_new_edits_and_not_earlier_ones(
    engine_for, provider, accepts_anything, content
):
    client = Chat(engine_for(), provider)
    seen = client.run(LOG)
    client.history[-1] = client.words("HERE")
    client.call(build_log(seed=1), "make 1")
    accepts_anything()
    body = client.encode().replace(b'"HERE"', content)
    client.proxy.post(client.path, body)
    assert provider.requests[-1].wire == body.replace(json.dumps(LOG).encode(), to_json(seen))
    assert client.proxy.exchange.fault in (Fault.UNPARSEABLE, Fault.WRONG_SHAPE)


def test_an_unreadable_field_ahead_of_the_history_does_the_same(engine_for, provider, accepts_anything):
    client = Anthropic(engine_for(), provider)
    seen = client.run(LOG)
    accepts_anything()
    client.proxy.post(client.path, b'{"metadata":%b,%b' % (nested(5000), client.encode()[1:]))
    assert to_json(seen) in provider.requests[-1].wire
    assert client.proxy.exchange.fault is Fault.UNPARSEABLE


def test_a_calls_arguments_may_nest_to_any_depth_inside_their_string(engine_for, provider):
    client = Chat(engine_for(), provider)
    seen = client.run(LOG)
    client.call("ok")
    for depth in (DEEPEST - 1, DEEPEST, 950, 100_000):
        client.history[-2]["tool_calls"][0]["function"]["arguments"] = f'{{"a":{nested(depth).decode()}}}'
        provider.requests.clear()
        assert client.fork().step(Say()).results[0] == seen
        assert client.proxy.exchange.fault is None


def test_a_fault_in_a_replay_is_a_503_and_nothing_is_sent(engine_for, provider):
    class Unreplayable(Slot):
        feature = "codec"

        def apply_pins(self, context, changes):
            raise ValueError

    client = Anthropic(engine_for(), provider)
    client.run(LOG)
    engine, sent = client.proxy.engine, len(provider.requests)
    engine.deps = replace(engine.deps, slots=[*engine.deps.slots, Unreplayable()])
    with pytest.raises(Exception, match="kept earlier edits from being sent"):
        client.say("More.")
    assert len(provider.requests) == sent


def test_what_went_whole_during_a_lock_goes_whole_when_it_is_tried_again(
    engine_for, provider, home, monkeypatch
):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.25)
    client = Anthropic(engine_for(), provider)
    client.call(LOG)
    retry = client.fork()
    with closing(sqlite3.connect(home / "scrimp.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert client.say("More.").results == [LOG]
    retry.headers = {"x-session-id": "resumed"}
    assert retry.say("More.").results == client.say("More.").results == [LOG]


def test_a_form_stays_given_up_when_its_source_comes_back_later(engine_for, provider):
    client = Chat(engine_for(), provider)
    client.run(PAGE, "cat a.py")
    assert "your earlier read of a.py" in client.run(PAGE, "cat ./a.py")
    client.history[2]["content"] = "[Old tool result content cleared]"
    provider.requests.clear()  # the client has changed its own prefix
    client.run(PAGE, "cat a.py")
    assert client.say("More.").results[1] == PAGE
    client.proxy.restart()
    assert client.say("More.").results[1] == PAGE


def test_a_form_that_points_at_a_sibling_gives_way_where_a_rival_has_hidden_that(engine_for, provider):
    """One process shows the first result whole and points at it. Meanwhile another shortens it."""
    ours, rival = engine_for("codec", "none"), engine_for()
    client = Chat(ours, provider)
    client.call(LOG)
    alone = client.fork()
    alone.proxy, alone.history = rival, json.loads(json.dumps(client.history))
    calls = client.history[-2]["tool_calls"]
    calls.append({**calls[0], "id": "second"})
    client.history.append(client.result("second", "Bash", LOG))

    class Meanwhile(Slot):
        feature = "codec"

        def propose(self, context, earlier):
            assert any(proposal.needs for proposal in earlier)
            alone.step(Say())
            return ()

    ours.engine.deps = replace(ours.engine.deps, slots=[*ours.engine.deps.slots, Meanwhile()])
    first, second = client.step(Say()).results
    assert "lines hidden" in first
    assert second == LOG
    provider.requests.clear()


def test_a_lost_original_is_put_back_from_the_request(engine_for, provider, home):
    client = Gemini(engine_for(), provider)
    seen = client.run(LOG)
    shutil.rmtree(home / "originals" / "local")
    client.proxy.restart()
    assert client.say("More.").results == [seen]
    assert client.proxy.expand(ref_in(seen)) == LOG


def test_a_mark_among_gated_tools_takes_the_lifetime_of_the_rest(engine_for, provider):
    client = Gated(engine_for("safe,keepalive"), provider)
    lifetimes = set()
    for _ in range(3):
        client.call("ok", "true")
        assert client.proxy.exchange.fault is None
        lifetimes.add(client.proxy.sent["tools"][1]["cache_control"].get("ttl"))
        client.proxy.now += 900
    assert "1h" in lifetimes
    assert b"defer_loading" in provider.requests[-1].raw


def test_the_mark_of_a_compaction_never_stands_short_before_a_long_one(engine_for, provider):
    class Mixed(Editable):
        def body(self):
            body = json.loads(json.dumps(super().body()))
            del body["system"][0]["cache_control"]
            for message in body["messages"][1:][-2:-1]:
                message["content"][-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
            return body

    client = Mixed(engine_for("compact"), provider)
    for n in range(12):
        client.proxy.now += 4000
        client.call(PAGE.replace("+", f"+ {n} +") * 3, f"sed -n '1,180p' part{n}.txt")
    assert provider.requests[-1].raw.count(b'"1h"') == 2
    provider.requests.clear()  # compaction moves the prefix


def test_a_store_that_has_gone_is_not_replaced_in_silence(proxy_for, provider, home):
    proxy = proxy_for(*SHORTENING)
    Anthropic(proxy, provider).run(LOG)
    proxy.__exit__()
    assert "missing" not in proxy.log
    (home / "scrimp.db").unlink()
    proxy.__enter__().request("GET", "/health")
    assert "is missing or empty, though this home has made edits" in proxy.log

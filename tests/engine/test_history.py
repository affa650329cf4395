"""What was sent once is sent the same again. The stand-in checks every prefix, and binds thinking."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.clients import Anthropic, Chat, build_log
from support.provider import Say
from support.proxy import SHORTENING, Proxy, ref_in

from scrimp.core.exchanges import Fault

LOG = build_log()


def test_across_a_kill_and_a_restart(own_proxy, provider):
    client = Anthropic(own_proxy, provider)
    seen = client.run(LOG)
    own_proxy.restart(kill=True)
    assert client.say("More.").results == [seen]
    assert own_proxy.expand(ref_in(seen)) == LOG


def test_after_the_codec_is_switched_off(own_proxy, provider):
    client = Anthropic(own_proxy, provider)
    seen = client.run(LOG)
    own_proxy.restart("--recovery", "shell")
    client.run(build_log(seed=1), "make again")
    assert provider.turns[-1].results == [seen, build_log(seed=1)]


def test_the_sent_form_wins_though_a_smaller_one_is_now_possible(own_proxy, provider):
    own_proxy.restart("--apply", "codec", "--recovery", "none")
    client = Anthropic(own_proxy, provider)
    assert client.run(LOG) == LOG
    own_proxy.restart(*SHORTENING)
    assert client.say("More.").results == [LOG]


def test_while_paused(own_proxy, provider):
    client = Anthropic(own_proxy, provider)
    seen = client.run(LOG)
    (own_proxy.home / "paused").touch()
    client.run(build_log(seed=1), "make 1")
    (own_proxy.home / "paused").unlink()
    latest = client.run(build_log(seed=2), "make 2")
    assert provider.turns[-1].results == [seen, build_log(seed=1), latest]
    assert latest.startswith("[scrimp: ")


def test_in_a_fork_with_another_session(client):
    seen = client.run(LOG)
    fork = client.fork()
    fork.headers = {"x-claude-code-session-id": "another"}
    fork.history[-1] = fork.words("Try another way.")
    assert fork.say("Thanks.").results == client.say("Thanks.").results == [seen]


def test_by_two_proxies_on_one_store(proxy, provider, client):
    seen = client.run(LOG)
    with Proxy(proxy.home, provider.url) as other:
        client.proxy = other
        assert client.say("More.").results == [seen]


def test_when_the_client_turns_a_string_into_a_block(client):
    seen = client.run(LOG)
    client.history[2]["content"][0]["content"] = [{"type": "text", "text": LOG}]
    assert client.say("More.").results == [seen]


def test_a_result_that_was_answered_before_we_joined_is_left_alone(client, observer, proxy):
    client.proxy = observer
    client.run(LOG, "make before")
    client.proxy = proxy
    assert client.say("More.").results == [LOG]


def test_kept_steps_that_were_since_answered_without_scrimp_stay_whole(proxy, provider, observer):
    client = Anthropic(proxy, provider, thinking={"type": "disabled"})
    client.run(LOG)
    other = client.fork()
    other.history[0] = other.words("A summary, after which the work went on without scrimp.")
    provider.requests.clear()
    other.proxy = observer
    other.say("Now the docs.")
    other.say("Now the changelog.")
    other.proxy = proxy
    assert other.say("More.").results == [LOG]


def test_a_second_pass_changes_nothing(proxy, provider, tmp_path):
    with Proxy(tmp_path, proxy.url, *SHORTENING) as front:
        seen = Anthropic(front, provider).run(LOG)
    assert seen.count("[scrimp: ") == 1
    assert front.expand(ref_in(seen)) == LOG


def test_nothing_but_results_is_changed_or_added(client, provider):
    client.history[0] = client.words(LOG)
    client.run(LOG)
    client.step(Say(LOG))
    client.history.append(client.words(LOG))
    sent, arrived = json.loads(client.encode()), client.say("Thanks.").body
    arrived["messages"][2]["content"][0]["content"] = LOG
    assert arrived == sent


def test_a_form_that_points_at_dropped_text_gives_way_to_the_original(client, provider):
    source = "".join(f"{n}\tvalue_{n} = compute({n}, 'a line of a file')\n" for n in range(1, 100))
    client.fields["thinking"] = {"type": "disabled"}
    client.run(source, tool="Read", file_path="a.txt")
    assert "your earlier read of a.txt" in client.run(source, tool="Read", file_path="a.txt", limit=100)
    client.history[2]["content"][0]["content"] = "[Old tool result content cleared]"
    provider.requests.clear()  # the client has changed its own prefix
    assert client.say("More.").results[-1] == source


def test_counting_tokens_replays_pins_and_decides_nothing(client, proxy, provider):
    seen = client.run(LOG)
    client.call(build_log(seed=1), "make 1")
    billed = len(proxy.exchanges())
    proxy.post("/v1/messages/count_tokens", client.body())
    counted = [
        m["content"][0].get("content") for m in json.loads(provider.requests[-1].raw)["messages"][2::4]
    ]
    assert counted == [seen, build_log(seed=1)]
    assert len(proxy.exchanges()) == billed
    assert client.say("More.").results[-1].startswith("[scrimp: ")


def test_a_locked_store_means_no_new_edit_then_or_later(own_proxy, provider):
    client = Anthropic(own_proxy, provider)
    seen = client.run(LOG)
    client.call(build_log(seed=1), "make 1")
    own_proxy.exchanges()
    with closing(sqlite3.connect(own_proxy.home / "scrimp.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert client.say("More.").results == [seen, build_log(seed=1)]
    assert client.say("More still.").results == [seen, build_log(seed=1)]
    assert own_proxy.exchanges()[-2].fault is Fault.STORE_UNAVAILABLE


def damage_store(proxy):
    proxy.__exit__()
    (proxy.home / "scrimp.db").write_bytes(b"not a database" * 100)
    proxy.__enter__()


def test_pins_that_cannot_be_read_give_a_retryable_503(own_proxy, provider):
    client = Anthropic(own_proxy, provider)
    client.run(LOG)
    damage_store(own_proxy)
    before = len(provider.requests)
    answer = own_proxy.post(client.path, client.body())
    assert (answer.status, answer.headers["x-should-retry"], len(provider.requests)) == (503, "true", before)
    assert "scrimp.db" in answer.json["error"]["message"]


def test_a_home_that_never_edited_just_relays(own_proxy, provider):
    damage_store(own_proxy)
    assert Anthropic(own_proxy, provider).run(LOG) == LOG
    assert "scrimp.db" in own_proxy.log


def test_the_steps_that_a_client_keeps_after_its_own_summary(engine_for, provider):
    engine = engine_for("codec")
    client = Chat(engine, provider)
    seen = client.run(LOG)
    for summary in ("A summary.", "A summary of the summary."):
        client.history[0] = client.words(summary)
        provider.requests.clear()  # the client itself has changed the prefix
        assert client.say("More.").results == [seen] != [LOG]
        engine.restart()
        assert client.say("Still more.").results == [seen]


@pytest.mark.parametrize("resumed", [("cache", "shell"), ("codec", "none")])
def test_kept_steps_go_whole_without_the_codec_or_its_recovery(engine_for, provider, resumed):
    client = Chat(engine_for("codec"), provider)
    assert client.run(LOG) != LOG
    client.proxy, client.history[0] = engine_for(*resumed), client.words("A summary.")
    provider.requests.clear()
    assert client.say("More.").results == [LOG]

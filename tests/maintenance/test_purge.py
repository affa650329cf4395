"""`purge`, on SQLite and PostgreSQL."""

import json
import os
import time
from contextlib import closing

import pytest
from sqlalchemy import func, select
from support.clients import Anthropic, passing
from support.hooks import bash_event, daemon, replaced
from support.postgres import postgres, postgres_server  # noqa: F401
from support.provider import Provider
from support.proxy import SHORTENING, Proxy, ref_in

from scrimp.agents.process import launch_folder
from scrimp.build import build_engine
from scrimp.core.features import Feature, Recovery
from scrimp.core.home import write_private
from scrimp.core.pins import Pin, Stub
from scrimp.core.references import ref_from_hash
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.core.usage import Usage
from scrimp.engine.request import Inbound
from scrimp.providers.anthropic import AnthropicMessages
from scrimp.providers.dialect import Reply
from scrimp.store import open_store, schema

DAY = 86400
PURGE = ("purge", "--older-than", "30d")
NOT_BY_AGE = ("members", "attempts", "originals")  # the last is the vault's own


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, home):
    if request.param == "sqlite":
        return f"sqlite:///{home / 'elsewhere.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def send(home, url):
    """One request through a newly started engine, so that only the store can replay anything."""

    def send(task, logs, days_ago, session="one", answered=False, user="local", run=""):
        messages = [{"role": "user", "content": task}]
        for number, log in enumerate(logs):
            call = {
                "type": "tool_use",
                "id": f"c{number}",
                "name": "Bash",
                "input": {"command": f"pytest {number}"},
            }
            result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": log}
            messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        messages += [
            {"role": "assistant", "content": "Done."},
            {"role": "user", "content": "More."},
        ] * answered
        body = json.dumps({"model": "claude-sonnet-4-5", "messages": messages}).encode()
        run = Run(
            id=run, user=user, apply=frozenset({Feature.CODEC}), recovery=Recovery.SHELL, store_bodies=True
        )
        at, headers = time.time() - days_ago * DAY, {"x-session-id": session}
        with closing(build_engine(home, Settings(store=url))) as engine:
            inbound = Inbound(
                dialect=AnthropicMessages(), path="/v1/messages", body=body, run=run, at=at, headers=headers
            )
            prepared = engine.prepare(inbound)
            engine.finish(prepared, 200, Reply(usage=Usage(uncached=100, output=5)))
            with engine.store.database.write() as connection:  # originals carry the real time
                connection.execute(schema.originals.update().values(at=0))
        for path in home.glob("originals/*/*/*"):
            os.utime(path, (0, 0))
        return prepared

    return send


def first_result(prepared):
    return json.loads(prepared.outbound.body)["messages"][2]["content"][0]["content"]


def row_counts(home, url):
    with closing(open_store(home, url)) as store, store.database.read() as connection:
        tables = [(name, table) for name, table in schema.metadata.tables.items() if name not in NOT_BY_AGE]
        return {name: connection.scalar(select(func.count()).select_from(table)) for name, table in tables}


def ancient_row(table, sent):
    values = {str: "x", bytes: b"x", int: 1, float: 1.0, bool: True}
    columns = schema.metadata.tables[table].columns
    row = {column.name: values.get(column.type.python_type, {}) for column in columns}
    return row | {"user": "local"} | ({"thread": sent.exchange.thread} if "thread" in row else {})


def test_an_idle_conversation_goes_whole_and_the_cost_is_said(home, url, send, say):
    sent = send("Old canary task.", [passing(name="canary")], days_ago=40)
    with closing(open_store(home, url)) as store, store.database.write() as connection:
        connection.execute(schema.handovers.update().values(at=0))  # it goes by the real clock
        for name, count in row_counts(home, url).items():
            if not count:
                connection.execute(schema.metadata.tables[name].insert(), ancient_row(name, sent))
    before = row_counts(home, url)

    planned = say(*PURGE, "--store", url, "--dry-run", "--json")
    assert before == row_counts(home, url)
    assert planned["rows"] == before, "a new table needs a rule in store/purge.py"
    assert (planned["originals"], planned["edited_conversations"]) == (1, 1)
    assert "its history changes" in say(*PURGE, "--store", url)

    assert not any(row_counts(home, url).values())
    with closing(open_store(home, url)) as store:
        assert not store.vault.has("local", ref_in(first_result(sent)))
    assert (home / "originals").is_dir()
    assert not any(b"canary" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize("session", ["one", "a fork"])
def test_old_pins_of_a_conversation_in_use_still_replay(home, url, send, say, session):
    shown = first_result(send("Task.", [passing()], days_ago=40))
    send("Task.", [passing()], days_ago=1, session=session, answered=True)

    assert "still in use: 1" in say(*PURGE, "--store", url)
    assert first_result(send("Task.", [passing()], days_ago=0, session=session, answered=True)) == shown
    with closing(open_store(home, url)) as store:
        assert store.vault.get("local", ref_in(shown)) == passing()


def test_what_is_shared_stays_while_anything_needs_it(home, url, send, say):
    logs = [passing(name=name) for name in ("pinned", "stubbed", "alone")]
    refs = [ref_in(first_result(send(f"Old {n}.", [log], days_ago=40))) for n, log in enumerate(logs)]
    others = send("Old 0.", logs[:1], days_ago=40, user="other")
    new = send("New.", logs[:1], days_ago=1)
    with closing(open_store(home, url)) as store:
        store.pins.commit(new.edited.request.origin, {b"k": Pin(stubs=(Stub(b"s", b'""', refs[1]),))}, ())
        assert say(*PURGE, "--store", url, "--json")["conversations"] == 3

        assert [store.vault.has("local", ref) for ref in refs] == [True, True, False]
        assert store.bodies.get("local", new.exchange.id) == (new.inbound.body, new.outbound.body)
        assert store.bodies.get("other", others.exchange.id) and store.vault.has("other", refs[0])
    assert say("report", "--store", url, "--json")["totals"]["requests"] == 1


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_the_wrong_store_takes_no_originals_with_it(home, send, say):
    ref = ref_in(first_result(send("Task.", [passing()], days_ago=40)))
    open_store(home).close()
    assert "--store" in say(*PURGE)
    assert say("expand", ref) == passing()


def holding(home, word):
    return [path.name for path in home.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]


def test_nothing_is_left_though_the_daemon_runs(home, say):
    with daemon(home):
        replaced(home, bash_event(passing(name="canary")))
        with closing(open_store(home)) as store:
            store.vault.put("local", ref_from_hash(b"canary"), "canary")  # its pin was never written
        os.utime(next(home.rglob(ref_from_hash(b"canary"))), (0, 0))
        names = [
            "graphs/0.sqlite",
            "graphs/0.sqlite-wal",
            f"launches/{'a' * 16}/settings.json",
            "audit.cache",
        ]
        for name in [*names, "proxy.log", "judge/server.log", "split/test.jsonl", "originals/a/b/.draft-c"]:
            write_private(home / name, b"canary")
        say("purge", "--older-than", "0d", "--dry-run")
        assert len(holding(home, "canary")) >= 10
        say("purge", "--older-than", "0d")
        assert holding(home, "canary") == []


def test_recent_files_stay(home, say):
    for name in ("graphs/0.sqlite", "proxy.log"):
        write_private(home / name, b"canary")
    assert not say(*PURGE, "--json")["files"] and len(holding(home, "canary")) == 2


def test_a_running_proxy_keeps_its_live_conversations_and_no_others(home, say):
    with Provider() as provider, Proxy(home, provider.url, *SHORTENING) as proxy:
        idle, live = Anthropic(proxy, provider), Anthropic(proxy, provider)
        idle_ref = ref_in(idle.run(passing(name="idle")))
        proxy.exchanges()
        with closing(open_store(home)) as store, store.database.write() as connection:
            for table in (schema.pins, schema.exchanges, schema.decisions):
                connection.execute(table.update().values(at=table.c.at - 7200))
        os.utime(home / "proxy.json", (0, 0))  # it has been running all that time
        shown = live.run(passing())
        assert "Live conversations kept" in say("purge", "--older-than", "0d")
        say("expand", idle_ref, status=1)
        proxy.restart()
        assert live.say("More.").results == [shown] and say("expand", ref_in(shown)) == passing()


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_running_launch_keeps_its_folder_and_its_idle_conversation(home, url, send, say):
    folder = home / "launches" / ("a" * 16)
    with launch_folder(folder):
        send("Task.", [passing()], days_ago=40, run=folder.name)
        assert say(*PURGE, "--store", url, "--json")["conversations"] == 0 and folder.is_dir()
    assert say(*PURGE, "--store", url, "--json")["conversations"] == 1


def test_a_members_last_hour_stays_until_they_are_revoked(home, url, send, say):
    words = ("purge", "--older-than", "0d", "--store", url, "--json")
    send("Task.", [passing()], days_ago=0, user="ann")
    with closing(open_store(home, url)) as store:
        store.team.add("ann")
        assert say(*words)["conversations"] == 0
        store.team.revoke("ann")
        assert say(*words)["conversations"] == 1


def test_an_age_must_be_given_and_an_unused_home_stays_empty(home, say):
    say("purge", status=2)
    for age in ("30", "-1d", "soon", "9" * 30 + "d"):
        assert "is not an age" in say("purge", f"--older-than={age}", status=1)
    assert say(*PURGE, "--json")["conversations"] == 0 and not any(home.iterdir())


@pytest.mark.parametrize("words", ["purge --older-than", "report --since", "audit --until"])
def test_an_age_that_may_be_minutes_or_months_is_refused(say, words):
    assert "write 6min or 180d" in say(*words.split(), "6m", status=1)


def test_unknown_originals_stay_for_another_store_and_while_a_launch_runs(home, say):
    other, words = f"sqlite:///{home / 'other.db'}", ("purge", "--older-than", "0d", "--json")
    for url in (other, None):
        with closing(open_store(home, url)) as store, store.database.write():
            store.vault.put("local", ref_from_hash(b"canary"), "canary")
    os.utime(next(home.rglob(ref_from_hash(b"canary"))), (0, 0))
    assert say(*words, "--store", other)["originals"] == 0
    with launch_folder(home / "launches" / ("a" * 16)):
        assert say(*words)["originals"] == 0
    assert say(*words)["originals"] == 1

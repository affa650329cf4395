"""A store that is locked, frozen, full or deleted."""

import os
import shutil
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from support.clients import Anthropic, build_log
from support.postgres import query
from support.provider import Provider
from support.proxy import SHORTENING, Proxy

from scrimp.store.errors import StoreError
from scrimp.store.store import Store

RELEASED = Path(__file__).parents[1] / "releases/0.1.0/store.sql"


@contextmanager
def frozen(postgres):
    others = "SELECT pid FROM pg_stat_activity WHERE application_name = 'scrimp'"
    pids = [postgres.pid, *(pid for (pid,) in query(postgres.url_of("postgres"), others))]
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@contextmanager
def locked(url):
    """For 30 seconds at most, so that a writer who outwaits the lock fails the test by succeeding."""
    if url.startswith("sqlite"):
        other = sqlite3.connect(url.removeprefix("sqlite:///"), check_same_thread=False)
        other.execute("BEGIN IMMEDIATE")
    else:
        other = psycopg.connect(url)
        other.execute("LOCK TABLE tool_uses IN SHARE MODE")
    timer = threading.Timer(30, other.rollback)
    timer.start()
    with closing(other):
        yield
        timer.cancel()


@pytest.mark.slow
def test_waits_for_a_lock_do_not_add_up_and_reads_go_on(store, url):
    with locked(url), ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(store.tool_uses.note, "ann", [f"tool{n}"], 0) for n in range(70)]
        assert not store.tool_uses.recent("ann", 0)
        assert all(isinstance(write.exception(), StoreError) for write in writes)
    store.tool_uses.note("ann", ["tool"], 0)


def test_a_frozen_server_fails_commits_and_reads(postgres, tmp_path):
    with closing(Store(tmp_path, postgres.new_database())) as store:
        writing = store.database.write()
        writing.__enter__()
        store.database.ping()  # leaves a second connection in the pool
        with frozen(postgres), ThreadPoolExecutor(4) as pool:
            commit = pool.submit(writing.__exit__, None, None, None)
            reads = [pool.submit(store.tool_uses.recent, "ann", 0) for _ in range(200)]
            assert isinstance(commit.exception(60), StoreError)
            assert all(isinstance(read.exception(60), StoreError) for read in reads)


def test_a_read_behind_a_lock_is_ended_on_the_server_too(postgres, tmp_path):
    url = postgres.new_database()
    with closing(Store(tmp_path, url)) as store, psycopg.connect(url) as other:
        store.database.migrate()
        other.execute("LOCK TABLE tool_uses")
        with pytest.raises(StoreError, match="statement timeout"):
            store.tool_uses.recent("ann", 0)


@pytest.mark.slow
def test_an_older_store_that_cannot_be_migrated_yet_is_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "scrimp.db")) as old:
        old.executescript("PRAGMA journal_mode=WAL;" + RELEASED.read_text(encoding="utf-8"))
    with closing(Store(tmp_path)) as store:
        with locked(f"sqlite:///{tmp_path}/scrimp.db"):
            assert store.ledger.latest("local")
        with store.database.write() as connection:
            assert connection.exec_driver_sql("SELECT count(*) FROM reservations").scalar() == 0


def test_a_proxy_stops_under_a_frozen_server_and_its_spend_is_booked_later(postgres, tmp_path):
    url = postgres.new_database()
    with Provider() as provider, Proxy(tmp_path, provider.url, "--store", url) as proxy:
        Anthropic(proxy, provider).say("Hello.")
        proxy.request("DELETE", "/run/none")
        with psycopg.connect(url) as other:
            other.execute("LOCK TABLE exchanges IN SHARE MODE")
            Anthropic(proxy, provider).say("Hello.")
            with frozen(postgres):
                proxy.process.terminate()
                assert proxy.process.wait(90) == 0
        assert query(url, "SELECT count(*) FROM exchanges") == [(1,)]
        proxy.restart()
        proxy.request("DELETE", "/run/none")
        assert query(url, "SELECT count(*) FROM exchanges") == [(2,)]


@pytest.mark.parametrize("deleted", ["the home", "the file"])
def test_conversations_from_before_and_after_a_deletion_replay(tmp_path, deleted):
    home = tmp_path / "home"
    with Provider() as provider, Proxy(home, provider.url, *SHORTENING) as proxy:
        earlier, later = Anthropic(proxy, provider), Anthropic(proxy, provider)
        shown = [earlier.run(build_log(120))]
        proxy.exchanges()
        shutil.rmtree(home) if deleted == "the home" else (home / "scrimp.db").unlink()
        shown.append(later.run(build_log(130)))
        proxy.restart()
        assert [client.say("More.").results[0] for client in (earlier, later)] == shown
        assert all("scrimp expand" in text for text in shown) and "was deleted" in proxy.log

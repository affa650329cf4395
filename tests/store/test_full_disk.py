"""A home on a small file system of its own, with no room left."""

import os
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.clients import Anthropic, build_log
from support.command import scrimp
from support.provider import Provider
from support.proxy import SHORTENING, Proxy

from scrimp.core.exchanges import Exchange
from scrimp.store import open_store


@pytest.fixture
def home(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=6m,mode=700", "none", tmp_path]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(home):
    with suppress(OSError), (home / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_proxy_that_starts_there_replays_relays_and_names_the_cause(home):
    with Provider() as provider, Proxy(home, provider.url, *SHORTENING) as proxy:
        old = Anthropic(proxy, provider)
        shown = old.run(build_log(120))
        proxy.__exit__()
        fill(home)
        proxy.__enter__()
        assert old.say("More.").results == [shown] != [build_log(120)]
        assert Anthropic(proxy, provider).run(build_log(130)) == build_log(130)
        assert "its disk is full" in proxy.log
        assert scrimp("report", "--home", home).returncode == 0
        (home / "filler").unlink()
        assert "scrimp expand" in Anthropic(proxy, provider).run(build_log(140))
        assert len(proxy.exchanges()) == len(provider.requests)


def test_purge_makes_room_with_no_file_to_delete_first(home):
    with closing(open_store(home)) as store:
        store.ledger.add([("local", Exchange(id="one", at=1e9, agent="canary", dialect=""))])
        store.bodies.add("local", "one", os.urandom(2**20), b"")
    fill(home)
    done = scrimp("purge", "--older-than", "0d", "--home", home)
    assert done.returncode == 0, done.stderr
    assert len(left := (home / "scrimp.db").read_bytes()) < 2**19 and b"canary" not in left
    with closing(open_store(home)) as store:
        store.bodies.add("local", "two", b"{}", b"{}")


def test_purge_keeps_recent_records_that_a_full_disk_left_in_the_log(home):
    body = os.urandom(2**19)
    with closing(open_store(home)) as store:
        store.bodies.add("local", "new", body, body)
        fill(home)
    assert (home / "scrimp.db-wal").stat().st_size > len(body)
    fill(home)
    done = scrimp("purge", "--older-than", "30d", "--home", home)
    assert done.returncode == 0, done.stderr
    (home / "filler").unlink()
    with closing(open_store(home)) as store, store.database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        assert store.bodies.get("local", "new").received == body


def test_purge_works_on_the_store_of_the_first_release(home):
    with closing(sqlite3.connect(home / "scrimp.db")) as old:
        dump = Path(__file__).parents[1] / "releases/0.1.0/store.sql"
        old.executescript("PRAGMA journal_mode=WAL;" + dump.read_text(encoding="utf-8"))
    fill(home)
    done = scrimp("purge", "--older-than", "0d", "--home", home)
    assert done.returncode == 0, done.stderr


def test_purge_under_a_running_proxy_finishes_or_says_to_stop_it(home):
    with Provider() as provider, Proxy(home, provider.url, *SHORTENING, "--store-bodies") as proxy:
        client = Anthropic(proxy, provider)
        shown = client.run(build_log(120))
        proxy.exchanges()
        fill(home)
        done = scrimp("purge", "--older-than", "0d", "--home", home)
        assert done.returncode == 0 or "`scrimp stop`" in done.stderr
        assert client.say("More.").results == [shown]
    fill(home)
    done = scrimp("purge", "--older-than", "0d", "--home", home)
    assert done.returncode == 0, done.stderr

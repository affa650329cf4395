"""Migrations, races and outages."""

import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.postgres import free_port, query

from scrimp.core.errors import ScrimpError
from scrimp.store import open_store
from scrimp.store.errors import NewerSchemaError, StoreError
from scrimp.store.schema import metadata

# Each process opens an empty store at the same moment, and then offers its own form for the same keys.
RACER = """
import random, sys
from pathlib import Path
import alembic.command
from scrimp.core.decisions import Origin
from scrimp.core.exchanges import Exchange
from scrimp.core.pins import Pin
from scrimp.store.store import Store
url, home, name = sys.argv[1:]
store = Store(Path(home), url)
print(flush=True)
sys.stdin.read()
for turn in range(20):
    keys = [b"%d.%d" % (turn, n) for n in random.sample(range(4), 4)]
    exchange = Exchange(id=f"{name}.{turn}", at=1e9, agent="", dialect="")
    origin = Origin(user="ann", agent="", thread="", at=1e9)
    held = store.pins.commit(origin, dict.fromkeys(keys, Pin(note=name)), [])
    store.ledger.add([(user, exchange) for user in random.sample(["ann", "bob"], 2)])
    print([held[key].note for key in sorted(keys)])
"""


def test_processes_that_start_together_migrate_once_and_agree_on_every_pin(url, tmp_path):
    if url.startswith("postgresql"):  # the server's own default must not matter
        query(
            url, f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_isolation = serializable"
        )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, url, tmp_path / n, n], **pipes) for n in "abcd"]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    said = {racer.stdout.read() for racer in racers}
    assert [racer.wait() for racer in racers] == [0] * 4 and len(said) == 1
    with closing(open_store(tmp_path, url)) as store:
        assert store.ledger.daily_sums("bob").total()["requests"] == 80


def test_the_migrations_lead_to_the_schema(store):
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_schema_is_refused(store, url, tmp_path):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(NewerSchemaError, match="upgrade scrimp"):
        open_store(tmp_path, url)


def test_a_stored_launch_outlives_a_removed_setting(store):
    run = '{"id": "old", "settings": {"compact": {"ask_provider": false}}}'
    with store.database.write() as connection:
        connection.execute(
            metadata.tables["runs"].insert(), {"user": "ann", "id": "old", "at": 0, "run": run}
        )
    assert store.runs.get("ann", "old").settings


def test_an_old_sqlite_is_refused_with_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(ScrimpError, match=r"needs 3\.35 or later"):
        open_store(tmp_path)


def test_a_write_that_fails_leaves_nothing(store):
    row = {"user": "ann", "day": 1, "tool": "private words"}
    with pytest.raises(StoreError) as failure, store.database.write() as connection:
        for _ in range(2):
            connection.execute(metadata.tables["tool_uses"].insert(), row)
    assert not store.tool_uses.recent("ann", 0) and "private" not in str(failure.value)


def test_postgresql_is_used_again_once_it_is_back(postgres, tmp_path):
    with closing(open_store(tmp_path, postgres.new_database().replace("postgresql:", "postgres:"))) as store:
        token = store.team.add("ann")
        postgres.stop("immediate")
        with pytest.raises(StoreError, match="is unavailable"):
            store.team.holder_of(token)
        postgres.start()
        assert store.team.holder_of(token).name == "ann"
        postgres.stop()
        postgres.start()
        assert store.team.holder_of(token).name == "ann"  # at the first try


@pytest.mark.parametrize("form", ["ann:hidden@127.0.0.1:{}/name", "127.0.0.1:{}/name?password=hidden"])
def test_no_error_quotes_the_password(tmp_path, form):
    with pytest.raises(StoreError) as failure:
        open_store(tmp_path, "postgresql://" + form.format(free_port()))
    assert "hidden" not in str(failure.value) and "\n" not in str(failure.value)

"""Records that are written in the background, while the store is away."""

import sqlite3
from contextlib import closing, contextmanager
from functools import partial

import pytest
from support.samples import exchange

from scrimp.store import database
from scrimp.store.recorder import Recorder

pytestmark = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)


@contextmanager
def locked(store):
    with closing(sqlite3.connect(store.database.name, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_spend_can_be_read_until_it_is_booked(store):
    with closing(Recorder(store)) as recorder:
        with locked(store):
            recorder.add("ann", exchange(id="one"))
            assert not recorder.flush()
            assert (recorder.unbooked("ann"), recorder.unbooked("bob")) == ([exchange(id="one")], [])
        assert recorder.flush() and not recorder.unbooked("ann")


def test_spend_that_stopped_workers_left_is_booked_once_by_the_next(store):
    with locked(store):
        for name in "abc":
            with closing(Recorder(store)) as recorder:
                recorder.add("ann", exchange(id=name))
        successors = [Recorder(store), Recorder(store)]
        assert sorted(one.id for one in successors[0].unbooked("ann")) == list("abc")
    for recorder in successors:
        recorder.close()
    assert store.ledger.daily_sums("ann").total()["cost_usd"] == 3
    assert not list(store.home.glob("unbooked/*"))


def test_waiting_writes_are_all_made_once_the_store_is_back(store):
    with closing(Recorder(store)) as recorder, locked(store):
        for number in range(200):
            recorder.later(partial(store.bodies.add, "ann", str(number), b"{}", b"{}"))
        assert not recorder.flush()
    assert len(store.bodies.exchange_ids("ann")) == 200


def test_what_cannot_be_kept_is_counted_in_the_log(store, caplog):
    (store.home / "unbooked").touch()  # so that the home takes nothing either
    with locked(store), closing(Recorder(store)) as recorder:
        recorder.add("ann", exchange(id="one"))
        for number in range(3):
            recorder.later(partial(store.bodies.add, "ann", str(number), b"{}", b"{}"), size=2**30)
        assert "are dropped" in caplog.text
    assert "1 requests ($1.00) are lost" in caplog.text and "3 request bodies" in caplog.text


def test_a_row_that_the_store_refuses_takes_no_other_with_it(store, caplog):
    with closing(Recorder(store)) as recorder, locked(store):
        for user, name in ("ann", "one"), (None, "bad"), ("ann", "two"):
            recorder.add(user, exchange(id=name))
    assert store.ledger.daily_sums("ann").total()["requests"] == 2 and "request bad is lost" in caplog.text

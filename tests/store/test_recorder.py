"""Records that are written in the background, while the store is away."""

import sqlite3
from contextlib import closing, contextmanager

import pytest

from scrimp.core.exchanges import Exchange
from scrimp.engine.recorder import Recorder

pytestmark = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def exchange(name):
    return Exchange(id=name, at=1e9, agent="", dialect="", cost_usd=1.0)


@contextmanager
def locked(store):
    with closing(sqlite3.connect(store.database.name, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_spend_can_be_read_until_it_is_booked(store):
    with closing(Recorder(store)) as recorder:
        with locked(store):
            recorder.add("ann", exchange("one"))
            assert not recorder.flush()
            assert (recorder.unbooked("ann"), recorder.unbooked("bob")) == ([exchange("one")], [])
        assert recorder.flush() and not recorder.unbooked("ann")

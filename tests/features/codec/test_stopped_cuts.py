"""A kind of cut that the user's model fetches back too often is no longer made."""

import threading
import time

import pytest
from support.clients import Chat, build_log, passing
from support.proxy import ref_in
from support.samples import as_json, printed


def fetch_back(engine, provider, times, command="scrimp expand {}"):
    for number in range(times):
        client, log = Chat(engine, provider), passing(name=f"case{number}")
        client.run(log, command.format(ref_in(client.run(log, "pytest -v"))))


def is_cut(engine, provider, log, command="pytest -v"):
    return "scrimp expand" in Chat(engine, provider).run(log, command)


@pytest.mark.parametrize(("feature", "command"), [("codec", "scrimp expand {}"), ("deep", "pytest -v")])
def test_that_kind_alone_stops_and_the_report_says_so(engine_for, provider, home, feature, command):
    engine = engine_for(feature)
    engine.now = time.time()
    fetch_back(engine, provider, 3, command)
    for reader in threading.enumerate():
        if reader.name == "stopped-cuts":
            reader.join()
    assert not is_cut(engine, provider, passing())
    assert is_cut(engine, provider, build_log(), "cargo build")
    (stopped,) = as_json("report", "--home", home)["stopped_cuts"]
    assert (stopped["name"], stopped["fetches"]) == ("passes", 3)
    assert "has stopped making them" in printed("report", "--markdown", "--home", home)


@pytest.mark.parametrize(("fetches", "unfetched", "days_ago"), [(2, 0, 0), (3, 12, 0), (3, 0, 15)])
def test_few_fetches_old_ones_and_those_that_are_paid_for_stop_nothing(
    engine_for, provider, home, fetches, unfetched, days_ago
):
    engine = engine_for("codec")
    engine.now = time.time() - days_ago * 86400
    assert all(is_cut(engine, provider, passing(name=f"other{number}")) for number in range(unfetched))
    fetch_back(engine, provider, fetches)
    engine.restart()
    assert is_cut(engine, provider, passing())
    assert as_json("report", "--home", home)["stopped_cuts"] == []

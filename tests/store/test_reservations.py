"""The limits on what `keepalive` spends, in both databases."""

from concurrent.futures import ThreadPoolExecutor

from scrimp.core.exchanges import Exchange, RequestKind
from scrimp.core.pauses import Pause


def test_racing_writers_reserve_no_more_than_the_cap(store):
    with ThreadPoolExecutor(8) as pool:
        granted = pool.map(lambda n: store.reservations.reserve("ann", str(n), 1e9, 1, 5), range(24))
    assert sum(granted) == 5
    assert store.reservations.reserve("bob", "x", 1e9, 1, 5)
    assert store.reservations.reserve("ann", "x", 1e9 + 86_401, 5, 5)


def test_a_booked_cost_takes_the_place_of_its_reservation(store):
    assert store.reservations.reserve("ann", "a", 1e9, 4, 5)
    booked = Exchange(id="a", at=1e9, agent="", dialect="", kind=RequestKind.KEEPALIVE, cost_usd=2)
    store.ledger.add([("ann", booked)])
    assert not store.reservations.reserve("ann", "b", 1e9, 3.5, 5)
    assert store.reservations.reserve("ann", "b", 1e9, 3, 5)


def test_no_day_ends_further_behind_than_the_limit(store):
    def reserve(name, at, usd):
        return store.reservations.reserve("ann", name, 1e9 + at, usd, max_behind=2)

    store.reservations.settle("ann", "earlier saving", 1e9, -10)
    assert reserve("a", 1, 1.5) and not reserve("b", 2, 1)
    store.reservations.settle("ann", "later saving", 1e9 + 3, -0.6)
    assert reserve("b", 4, 1) and not reserve("c", 5, 1)
    store.reservations.settle("ann", "b", 1e9 + 4, 0)
    assert reserve("c", 6, 1) and reserve("d", 86_410, 2)


def test_only_a_threads_latest_pause_is_ended_after_a_restart(store):
    for thread, at in (("t", 100), ("t", 200), ("other", 300)):
        store.pauses.add("ann", Pause(thread, at, False))
    for at in (1000, 2000):
        store.pauses.end_latest("ann", "t", at)
    assert [pause.seconds for pause in store.pauses.latest("ann")] == [None, 800, None]

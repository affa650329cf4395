"""The daily cap on refreshes, in both databases."""

from concurrent.futures import ThreadPoolExecutor

from scrimp.core.exchanges import Exchange, RequestKind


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

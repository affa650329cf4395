import json
import random
from contextlib import closing

import pytest
from sqlalchemy import func, select
from support.samples import NOON, exchange

from scrimp.core.exchanges import Miss
from scrimp.store import open_store
from scrimp.store.ledger import DailySums, Period
from scrimp.store.schema import chunks


@pytest.fixture
def store(tmp_path):
    with closing(open_store(tmp_path)) as opened:
        yield opened


def test_the_running_sums_equal_the_rows_for_any_period(store):
    draw = random.Random(0)
    moments = [NOON + draw.uniform(0, 6 * 86400) for _ in range(300)]
    rows = [exchange(at=at, cost_usd=draw.random(), miss=draw.choice([None, *Miss])) for at in moments]
    for start in range(0, len(rows), 50):
        store.ledger.add(("local", row) for row in rows[start : start + 50])
    store.ledger.add([("other", exchange())])
    midnights = [NOON + 43200 + 86400 * day for day in range(6)]
    for _ in range(60):
        period = Period(*sorted(draw.sample(moments[:12] + midnights, 2)))
        expected = DailySums(row for row in rows if row.at in period).total()
        assert dict(store.ledger.daily_sums("local", period).total()) == pytest.approx(dict(expected))
    assert list(store.ledger.exchanges("local")) == sorted(rows, key=lambda row: row.at)


def test_stored_bodies_come_back_exactly(store):
    draw = random.Random(0)
    bodies = [b"", b"},{" * 5000, draw.randbytes(100_000), b'[{"a":1},{"a":1}]' * 3000]
    for number, body in enumerate(bodies):
        store.bodies.add("local", str(number), body, body[::-1])
    assert [store.bodies.get("local", str(n)) for n in range(4)] == [(body, body[::-1]) for body in bodies]
    assert store.bodies.get("other", "1") is None


@pytest.mark.parametrize("history_first", [True, False])
def test_stored_bodies_grow_with_what_is_new(store, history_first):
    draw, messages = random.Random(0), []
    system = {"system": [{"text": draw.randbytes(20_000).hex()}]}
    for step in range(100):
        messages.append({"content": [{"text": draw.randbytes(draw.choice((20, 2000))).hex()}]})
        history = {"messages": [*messages[:-1], messages[-1] | {"cache_control": {}}]}
        body = json.dumps({"id": step} | (history | system if history_first else system | history)).encode()
        store.bodies.add("local", str(step), body, body)
    with store.database.read() as connection:
        assert connection.scalar(select(func.sum(func.length(chunks.c.data)))) < 2 * len(body)

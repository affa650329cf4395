"""One row for every request to a provider, and running sums over them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Select, select

from scrimp.core.exchanges import Arm, Exchange, RequestKind
from scrimp.store.database import Database
from scrimp.store.schema import arms, exchanges, tallies
from scrimp.store.tallies import MAX_DAY_LENGTH, Cell, Tallies, day_start, is_unpriced

_DECODER = msgspec.json.Decoder(Exchange)
_ROWS = exchanges.c
_END_OF_TIME = 2.0**40


@dataclass(frozen=True, slots=True)
class Period:
    since: float = 0.0
    until: float = _END_OF_TIME  # the first moment left out

    def __contains__(self, at: float) -> bool:
        return self.since <= at < self.until


ALL_TIME = Period()


class DrawnThread(NamedTuple):
    arm: str
    steps: int
    cost_usd: float
    unpriced: int


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, rows: Iterable[tuple[str, Exchange]]) -> None:
        """Each exchange comes with its user."""
        # The sums are written in one order, so that two writers cannot deadlock.
        ordered = sorted(rows, key=lambda row: (row[0], row[1].thread, row[1].arm or "", row[1].at))
        if not ordered:
            return
        insert = self._database.insert_new(exchanges).returning(_ROWS.user, _ROWS.id)
        with self._database.write() as connection:
            # A batch comes again if its commit landed and the answer was lost. It must count once.
            written = set(map(tuple, connection.execute(insert, [_exchange_row(*row) for row in ordered])))
            if new := [(user, exchange) for user, exchange in ordered if (user, exchange.id) in written]:
                connection.execute(self._database.insert_adding(tallies, "amount"), _tally_rows(new))
            if drawn := [_arm_row(user, exchange, exchange.arm) for user, exchange in new if exchange.arm]:
                connection.execute(self._database.insert_adding(arms, "steps", "unpriced", "cost_usd"), drawn)

    def tallies(self, user: str, period: Period = ALL_TIME) -> Tallies:
        """Whole days come from the running sums, and the days that `period` cuts from their rows."""
        first, last = period.since, period.until - MAX_DAY_LENGTH
        found = Tallies(self._cut_days(user, period))
        query = select(*(tallies.c[name] for name in Cell._fields), tallies.c.measure, tallies.c.amount)
        query = query.where(tallies.c.user == user, tallies.c.day >= first, tallies.c.day <= last)
        with self._database.read() as connection:
            for *cell, measure, amount in connection.execute(query):
                found[Cell._make(cell)][measure] += amount
        return found

    def drawn_threads(self, user: str, period: Period = ALL_TIME) -> list[DrawnThread]:
        """The threads that began in `period` under a holdout, each whole."""
        query = select(*(arms.c[name] for name in DrawnThread._fields))
        query = query.where(arms.c.user == user, arms.c.at >= period.since, arms.c.at < period.until)
        with self._database.read() as connection:
            return [DrawnThread(*row) for row in connection.execute(query)]

    def exchanges(self, user: str, period: Period = ALL_TIME, **equal: str) -> Iterator[Exchange]:
        """Oldest first. `equal` may name an `id`, a `run`, a `session` or a `thread`."""
        return self._load(_select(user, *_within(period), **equal).order_by(_ROWS.at))

    def latest(self, user: str, **equal: str) -> Exchange | None:
        found = list(self._load(_select(user, **equal).order_by(_ROWS.at.desc()).limit(1)))
        return found[0] if found else None

    def _cut_days(self, user: str, period: Period) -> Iterator[Exchange]:
        first, last = period.since, period.until - MAX_DAY_LENGTH
        early = (_ROWS.at < first + MAX_DAY_LENGTH, _ROWS.day < first)
        late = (_ROWS.at > last, _ROWS.day > last, _ROWS.day >= first)
        yield from self._load(_select(user, *early, *_within(period)))
        yield from self._load(_select(user, *late, *_within(period)))

    def _load(self, query: Select[Any]) -> Iterator[Exchange]:
        with self._database.read() as connection:
            yield from map(_DECODER.decode, connection.scalars(query))


def _select(user: str, *conditions: ColumnElement[bool], **equal: str) -> Select[Any]:
    return select(_ROWS.exchange).where(*conditions).filter_by(user=user, **equal)


def _within(period: Period) -> tuple[ColumnElement[bool], ...]:
    return _ROWS.at >= period.since, _ROWS.at < period.until


def _exchange_row(user: str, exchange: Exchange) -> dict[str, object]:
    keys = {name: getattr(exchange, name) for name in ("id", "at", "run", "session", "thread", "cost_usd")}
    stored = msgspec.json.encode(exchange).decode()
    return keys | {
        "user": user,
        "kind": exchange.kind.value,
        "day": day_start(exchange.at),
        "exchange": stored,
    }


def _tally_rows(rows: Sequence[tuple[str, Exchange]]) -> list[dict[str, object]]:
    by_user: defaultdict[str, Tallies] = defaultdict(Tallies)
    for user, exchange in rows:
        by_user[user].add(exchange)
    return [
        {"user": user, **cell._asdict(), "measure": measure, "amount": amount}
        for user, cells in by_user.items()
        for cell in sorted(cells)
        for measure, amount in sorted(cells[cell].items())
    ]


def _arm_row(user: str, exchange: Exchange, arm: Arm) -> dict[str, object]:
    return {
        "user": user,
        "thread": exchange.thread,
        "arm": arm.value,
        "at": exchange.at,
        "steps": int(exchange.kind in (RequestKind.TURN, RequestKind.CONTINUATION)),
        "unpriced": int(is_unpriced(exchange)),
        "cost_usd": exchange.cost_usd or 0.0,
    }

"""One row for every request to a provider, and sums over them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Integer, case, cast, func, select

from scrimp.core.exchanges import Exchange, Metering
from scrimp.core.usage import Usage
from scrimp.store.database import Database
from scrimp.store.schema import exchanges

_INSERT = exchanges.insert()
_USAGE = tuple(Usage.__dataclass_fields__)
_PLAIN = tuple(name for name in Exchange.__dataclass_fields__ if name != "usage")
_QUARTER_HOUR = 900  # every time zone's midnight falls on one


@dataclass(slots=True)
class Sums:
    requests: int = 0
    partial: int = 0
    unpriced: int = 0
    subscription: int = 0
    cost_usd: float = 0.0
    saved_tokens: int = 0
    saved_usd: float = 0.0
    potential_usd: float = 0.0
    recoveries: int = 0
    recovery_usd: float = 0.0
    usage: Usage = field(default_factory=Usage)

    def add(self, other: Sums) -> None:
        for name in Sums.__dataclass_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


@dataclass(frozen=True, slots=True)
class Slice:
    """The requests that share a model, an agent, a fault and a quarter of an hour."""

    model: str
    agent: str
    fault: str | None
    at: float
    sums: Sums


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, rows: Iterable[tuple[str, Exchange]]) -> None:
        """Each exchange comes with its user."""
        values = [
            {"user": user}
            | {name: getattr(exchange, name) for name in _PLAIN}
            | {name: getattr(exchange.usage, name) for name in _USAGE}
            for user, exchange in rows
        ]
        with self._database.write() as connection:
            connection.execute(_INSERT, values)

    def slices(self, user: str, since: float = 0, run: str | None = None) -> list[Slice]:
        row = exchanges.c
        quarter = cast(row.at / _QUARTER_HOUR, Integer).label("quarter")
        query = (
            select(
                row.model,
                row.agent,
                row.fault,
                quarter,
                func.count(),
                _count(row.metering == Metering.PARTIAL.value),
                _count((row.metering != Metering.NONE.value) & row.cost_usd.is_(None)),
                _count(row.subscription),
                func.coalesce(func.sum(row.cost_usd), 0.0),
                *(func.sum(row[name]) for name in ("saved_tokens", "saved_usd", "potential_usd")),
                *(func.sum(row[name]) for name in ("recoveries", "recovery_usd", *_USAGE)),
            )
            .where(row.user == user, row.at >= since)
            .group_by(row.model, row.agent, row.fault, quarter)
        )
        if run is not None:
            query = query.where(row.run == run)
        with self._database.read() as connection:
            return [_slice(*values) for values in connection.execute(query)]


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return func.sum(case((condition, 1), else_=0))


def _slice(model: str, agent: str, fault: str | None, quarter: int, *sums: Any) -> Slice:
    total = Sums(*sums[: -len(_USAGE)])
    total.usage = Usage(*sums[-len(_USAGE) :])
    return Slice(model, agent, fault, quarter * _QUARTER_HOUR, total)

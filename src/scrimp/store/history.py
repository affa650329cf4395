"""The log of decisions, read back for people."""

from __future__ import annotations

from typing import Any, NamedTuple

import msgspec
from sqlalchemy import func, select

from scrimp.store.database import Database
from scrimp.store.ledger import Period
from scrimp.store.schema import decisions

_ROWS = decisions.c


class Recorded(msgspec.Struct):
    """A `core.decisions.Decision`, as it was stored."""

    id: int
    at: float
    exchange: str
    kind: str
    agent: str
    thread: str
    turn: int
    subject: str
    choice: str
    outcome: str
    reason: str
    decider: str
    version: str
    features: dict[str, Any]
    options: dict[str, Any]
    confidence: float | None
    expected_usd: float | None
    latency_ms: float


class DecisionCount(NamedTuple):
    kind: str
    outcome: str
    decisions: int
    expected_usd: float | None
    mean_ms: float


def newest_decisions(database: Database, user: str, limit: int, **equal: object) -> list[Recorded]:
    """Newest first. Each of `equal` names a column, and a value or a list of them."""
    wanted = [
        _ROWS[name].in_(one) if isinstance(one, list) else _ROWS[name] == one for name, one in equal.items()
    ]
    query = select(*(_ROWS[name] for name in Recorded.__struct_fields__)).where(_ROWS.user == user, *wanted)
    with database.read() as connection:
        return [Recorded(*row) for row in connection.execute(query.order_by(_ROWS.id.desc()).limit(limit))]


def decisions_outside_requests(database: Database, user: str, period: Period) -> list[DecisionCount]:
    """Those of the hooks, the gates and the judge: no bill of theirs reaches us."""
    sums = (func.count(), func.sum(_ROWS.expected_usd), func.avg(_ROWS.latency_ms))
    query = (
        select(_ROWS.kind, _ROWS.outcome, *sums)
        .where(_ROWS.user == user, _ROWS.exchange == "", _ROWS.at >= period.since, _ROWS.at < period.until)
        .group_by(_ROWS.kind, _ROWS.outcome)
        .order_by(_ROWS.kind, _ROWS.outcome)
    )
    with database.read() as connection:
        return [DecisionCount(*row) for row in connection.execute(query)]

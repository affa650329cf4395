"""The append-only log of decisions."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from scrimp.core.decisions import Decision
from scrimp.store.database import Database
from scrimp.store.schema import decisions

_INSERT = decisions.insert()
_PUBLIC_COLUMNS = [column for column in decisions.columns if column.name != "user"]


class Decisions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user: str, made: Iterable[Decision]) -> None:
        with self._database.write() as connection:
            insert_decisions(connection, user, made, at=time.time())

    def since(
        self, user: str, last_id: int, kind: str | None = None, limit: int = 1000
    ) -> list[dict[str, Any]]:
        """The decisions after `last_id`, oldest first, each with its `id`, `at` and `exchange`."""
        query = select(*_PUBLIC_COLUMNS).where(decisions.c.user == user, decisions.c.id > last_id)
        if kind:
            query = query.where(decisions.c.kind == kind)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(decisions.c.id).limit(limit))
            return [dict(row) for row in rows.mappings()]


def insert_decisions(
    connection: Connection, user: str, made: Iterable[Decision], at: float, exchange: str = ""
) -> None:
    if rows := [{"user": user, "at": at, "exchange": exchange, **_columns(one)} for one in made]:
        connection.execute(_INSERT, rows)


def _columns(decision: Decision) -> Mapping[str, object]:
    columns = {name: getattr(decision, name) for name in Decision.__dataclass_fields__}
    return columns | {
        "features": dict(decision.features),
        "options": dict(decision.options),
        "bets": msgspec.to_builtins(decision.bets),
        "outcome": decision.outcome.value,
        "reason": decision.reason.value,
    }

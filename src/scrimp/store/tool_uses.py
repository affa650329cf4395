"""Which tools each user's agents have called lately: names and days, nothing more."""

from __future__ import annotations

from collections.abc import Collection

from sqlalchemy import select

from scrimp.core.text import sanitize
from scrimp.store.database import Database
from scrimp.store.schema import tool_uses

_DAY = 86_400
_DAYS_REMEMBERED = 30
_MAX_KNOWN = 10_000


class ToolUses:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: set[tuple[str, int, str]] = set()  # written already, so a tool costs one write a day

    def note(self, user: str, tools: Collection[str], at: float) -> None:
        new = {(user, int(at // _DAY), sanitize(tool)) for tool in tools} - self._known
        if new:
            rows = [{"user": user, "day": day, "tool": tool} for _, day, tool in sorted(new)]
            with self._database.write() as connection:
                connection.execute(self._database.insert_new(tool_uses), rows)
            self._known = new | self._known if len(self._known) < _MAX_KNOWN else new

    def recent(self, user: str, at: float) -> frozenset[str]:
        columns, since = tool_uses.c, int(at // _DAY) - _DAYS_REMEMBERED
        query = select(columns.tool).distinct().where(columns.user == user, columns.day >= since)
        with self._database.read() as connection:
            return frozenset(connection.scalars(query))

"""What one process leaves of a thread for the next that serves it. The latest stands."""

from __future__ import annotations

from collections.abc import Mapping

from sqlalchemy import bindparam, select

from scrimp.store.database import Database
from scrimp.store.schema import handovers

_ROWS = handovers.c
_SELECT = select(_ROWS.state).where(_ROWS.user == bindparam("user"), _ROWS.thread == bindparam("thread"))


class Handovers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, states: Mapping[tuple[str, str], bytes], at: float) -> None:
        """By user and thread."""
        rows = [
            {"user": user, "thread": thread, "at": at, "state": state}
            for (user, thread), state in sorted(states.items())  # one order, so that no two writers deadlock
        ]
        with self._database.write() as connection:
            connection.execute(self._database.insert_replacing(handovers, "at", "state"), rows)

    def get(self, user: str, thread: str) -> bytes | None:
        with self._database.read() as connection:
            state: bytes | None = connection.scalar(_SELECT, {"user": user, "thread": thread})
        return state

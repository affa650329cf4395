"""What each launch of an agent asked for."""

from __future__ import annotations

import time

import msgspec
from sqlalchemy import select

from scrimp.core.runs import Run
from scrimp.core.settings import without_removed
from scrimp.store.database import Database
from scrimp.store.schema import runs


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: Run) -> None:
        row = {"user": run.user, "id": run.id, "at": time.time(), "run": msgspec.json.encode(run).decode()}
        with self._database.write() as connection:
            connection.execute(runs.insert(), row)

    def get(self, user: str, run_id: str) -> Run | None:
        with self._database.read() as connection:
            stored = connection.scalar(select(runs.c.run).where(runs.c.user == user, runs.c.id == run_id))
        if not stored:
            return None
        fields = msgspec.json.decode(stored)
        if fields.get("settings"):
            fields["settings"] = without_removed(fields["settings"])
        return msgspec.convert(fields, Run)

    def end(self, user: str, run_id: str) -> bool:
        """Tells every process that the agent has exited. False if the user has no such run."""
        with self._database.write() as connection:
            ending = runs.update().filter_by(user=user, id=run_id).values(ended_at=time.time())
            return bool(connection.execute(ending).rowcount)

    def has_ended(self, user: str, run_id: str) -> bool:
        with self._database.read() as connection:
            return connection.scalar(select(runs.c.ended_at).filter_by(user=user, id=run_id)) is not None

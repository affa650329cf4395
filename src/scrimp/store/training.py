"""Imported examples, and every attempt to train."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
from sqlalchemy import select

from scrimp.core.examples import Attempt, Example
from scrimp.store.database import Database
from scrimp.store.schema import attempts, examples

_KEYS_PER_QUERY = 500


class Training:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put_examples(self, user: str, found: Sequence[Example]) -> None:
        """They replace those with the same keys, since a transcript that has grown may show more."""
        rows = [{"user": user, "key": one.key, "at": one.at, "example": _textless(one)} for one in found]
        with self._database.write() as connection:
            for start in range(0, len(rows), _KEYS_PER_QUERY):
                batch = rows[start : start + _KEYS_PER_QUERY]
                is_known = examples.c.key.in_([row["key"] for row in batch])
                connection.execute(examples.delete().where(examples.c.user == user, is_known))
                connection.execute(self._database.insert_new(examples), batch)

    def examples(self, user: str) -> list[Example]:
        rows = examples.c
        query = select(rows.example).where(rows.user == user).order_by(rows.at, rows.key)
        with self._database.read() as connection:
            return list(map(msgspec.json.Decoder(Example).decode, connection.scalars(query)))

    def record(self, user: str, *made: Attempt) -> None:
        """An attempt's end is a second row, with the time of its start."""
        rows = [{"user": user, "at": one.at, "attempt": msgspec.json.encode(one).decode()} for one in made]
        with self._database.write(durable=True) as connection:
            connection.execute(attempts.insert(), rows)

    def attempts(self, user: str) -> list[Attempt]:
        """Oldest first, each as it last stood."""
        query = select(attempts.c.attempt).where(attempts.c.user == user).order_by(attempts.c.id)
        with self._database.read() as connection:
            found = map(msgspec.json.Decoder(Attempt).decode, connection.scalars(query))
            return list({(one.at, one.predictor): one for one in found}.values())


def _textless(example: Example) -> str:
    return msgspec.json.encode(msgspec.structs.replace(example, state=None)).decode()

"""What people and later traffic said of decisions."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from scrimp.core.decisions import Bet
from scrimp.core.examples import Grade, LabelSource
from scrimp.store.database import Database
from scrimp.store.history import Recorded
from scrimp.store.schema import decisions, feedback, signs

_PAGE = 2000


class Label(NamedTuple):
    grade: Grade
    source: LabelSource
    note: str = ""


class Feedback:
    def __init__(self, database: Database) -> None:
        self._database = database

    def note(self, user: str, seen: Collection[tuple[str, LabelSource]], at: float) -> None:
        """Each subject with what became of it."""
        rows = [{"user": user, "subject": one, "sign": sign.value, "at": at} for one, sign in sorted(seen)]
        with self._database.write() as connection:
            connection.execute(self._database.insert_new(signs), rows)

    def signs(self, user: str) -> dict[str, LabelSource]:
        """The first of each subject."""
        query = select(signs.c.subject, signs.c.sign).where(signs.c.user == user).order_by(signs.c.at.desc())
        with self._database.read() as connection:
            return {subject: LabelSource(sign) for subject, sign in connection.execute(query)}

    def add(self, user: str, labels: Mapping[int, Label], times: Mapping[int, float] | None = None) -> None:
        """By decision. An earlier label stays on record, and the last added counts."""
        now, times = time.time(), times or {}
        rows = [
            {
                "user": user,
                "at": times.get(decision, now),
                "decision": decision,
                "label": grade.value,
                "source": source.value,
                "note": note,
            }
            for decision, (grade, source, note) in labels.items()
        ]
        if rows:
            with self._database.write() as connection:
                connection.execute(feedback.insert(), rows)

    def labels(self, user: str) -> dict[int, Label]:
        """The one that counts for each decision: a person's beats any other, however old."""
        rows = feedback.c
        query = select(rows.decision, rows.label, rows.source, rows.note).where(rows.user == user)
        with self._database.read() as connection:
            found = connection.execute(query.order_by(rows.source == LabelSource.PERSON.value, rows.id))
            return {
                decision: Label(Grade(grade), LabelSource(by), note) for decision, grade, by, note in found
            }

    def decisions(self, user: str, **equal: str) -> Iterator[tuple[Recorded, list[Bet]]]:
        """Each with its bets, oldest first. `equal` names columns."""
        rows, last = decisions.c, 0
        columns = select(*(rows[name] for name in Recorded.__struct_fields__), rows.bets).filter_by(**equal)
        while True:
            query = columns.where(rows.user == user, rows.id > last).order_by(rows.id).limit(_PAGE)
            with self._database.read() as connection:
                page = connection.execute(query).all()
            if not page:
                return
            yield from ((Recorded(*row), msgspec.convert(bets, list[Bet])) for *row, bets in page)
            last = page[-1].id

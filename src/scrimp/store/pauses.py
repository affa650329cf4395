"""Each user's pauses, from which the chance of a return is estimated."""

from __future__ import annotations

from dataclasses import asdict

from sqlalchemy import func, select

from scrimp.core.exchanges import RequestKind
from scrimp.core.pauses import Pause
from scrimp.store.database import Database
from scrimp.store.schema import exchanges, pauses

_REMEMBERED = 500
_OURS = (RequestKind.KEEPALIVE.value, RequestKind.AUXILIARY.value)


class Pauses:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user: str, pause: Pause) -> None:
        """Or, for one that is there already, say how long it lasted."""
        with self._database.write() as connection:
            connection.execute(self._database.insert_new(pauses), {"user": user, **asdict(pause)})
            if pause.seconds is not None:
                own = pauses.update().filter_by(user=user, thread=pause.thread, at=pause.at)
                connection.execute(own.values(seconds=pause.seconds))

    def latest(self, user: str) -> list[Pause]:
        columns = (pauses.c[name] for name in Pause.__dataclass_fields__)
        query = select(*columns).filter_by(user=user).order_by(pauses.c.at.desc()).limit(_REMEMBERED)
        with self._database.read() as connection:
            return [Pause(*row) for row in connection.execute(query)]

    def ended_at(self, user: str, pause: Pause) -> float | None:
        """When the thread spoke again, through any worker."""
        rows = exchanges.c
        query = select(func.min(rows.at)).where(
            rows.user == user, rows.thread == pause.thread, rows.at > pause.at, rows.kind.not_in(_OURS)
        )
        with self._database.read() as connection:
            ended: float | None = connection.scalar(query)
        return ended

"""Small records of what agents are doing, which later requests and other processes read."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict

import msgspec
from sqlalchemy import Connection, bindparam, func, select

from scrimp.core.exchanges import RequestKind
from scrimp.core.pauses import Pause
from scrimp.core.runs import Run
from scrimp.core.settings import without_removed
from scrimp.core.text import sanitize
from scrimp.store.database import Database, StorePart
from scrimp.store.schema import exchanges, handovers, pauses, reservations, runs, tool_uses

_SELECT_HANDOVER = select(handovers.c.state).where(
    handovers.c.user == bindparam("user"), handovers.c.thread == bindparam("thread")
)
_DAY = 86400
_TOOL_HISTORY_DAYS = 30
_TOOL_CACHE_SIZE = 10_000
MAX_PAUSES = 500
_BACKGROUND_KINDS = (RequestKind.KEEPALIVE.value, RequestKind.AUXILIARY.value)


class Runs(StorePart):
    """What each launch of an agent asked for."""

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
        """Tell every process that the agent has exited. False if the user has no such run."""
        with self._database.write() as connection:
            ending = runs.update().filter_by(user=user, id=run_id).values(ended_at=time.time())
            return bool(connection.execute(ending).rowcount)

    def has_ended(self, user: str, run_id: str) -> bool:
        with self._database.read() as connection:
            return connection.scalar(select(runs.c.ended_at).filter_by(user=user, id=run_id)) is not None


class Handovers(StorePart):
    """What one process leaves of a thread for the next that serves it. The latest stands."""

    def put(self, states: Mapping[tuple[str, str], bytes], at: float) -> None:
        """Save states, given by user and thread."""
        rows = [
            {"user": user, "thread": thread, "at": at, "state": state}
            for (user, thread), state in sorted(states.items())  # one order, so that no two writers deadlock
        ]
        with self._database.write() as connection:
            connection.execute(self._database.insert_replacing(handovers, "at", "state"), rows)

    def get(self, user: str, thread: str) -> bytes | None:
        with self._database.read() as connection:
            state: bytes | None = connection.scalar(_SELECT_HANDOVER, {"user": user, "thread": thread})
        return state


class ToolUseLog(StorePart):
    """Which tools each user's agents have called lately: names and days, nothing more."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._known: set[tuple[str, int, str]] = set()  # written already, so a tool costs one write a day

    def note(self, user: str, tools: Collection[str], at: float) -> None:
        new = {(user, int(at // _DAY), sanitize(tool)) for tool in tools} - self._known
        if new:
            rows = [{"user": user, "day": day, "tool": tool} for _, day, tool in sorted(new)]
            with self._database.write() as connection:
                connection.execute(self._database.insert_new(tool_uses), rows)
            self._known = new | self._known if len(self._known) < _TOOL_CACHE_SIZE else new

    def recent(self, user: str, at: float) -> frozenset[str]:
        columns, since = tool_uses.c, int(at // _DAY) - _TOOL_HISTORY_DAYS
        query = select(columns.tool).distinct().where(columns.user == user, columns.day >= since)
        with self._database.read() as connection:
            return frozenset(connection.scalars(query))


class Pauses(StorePart):
    """Each user's idle periods, from which the chance of a return is estimated."""

    def add(self, user: str, pause: Pause) -> None:
        """Add a pause, or for one that is there already, say how long it lasted."""
        with self._database.write() as connection:
            connection.execute(self._database.insert_new(pauses), {"user": user, **asdict(pause)})
            if pause.seconds is not None:
                own = pauses.update().filter_by(user=user, thread=pause.thread, at=pause.at)
                connection.execute(own.values(seconds=pause.seconds))

    def latest(self, user: str) -> list[Pause]:
        columns = (pauses.c[name] for name in Pause.__dataclass_fields__)
        query = select(*columns).filter_by(user=user).order_by(pauses.c.at.desc()).limit(MAX_PAUSES)
        with self._database.read() as connection:
            return [Pause(*row) for row in connection.execute(query)]

    def end_latest(self, user: str, thread: str, at: float) -> None:
        """End the thread's latest pause if it is still open, as it is when a restart has cut its wait off."""
        own = (pauses.c.user == user, pauses.c.thread == thread)
        latest = select(func.max(pauses.c.at)).where(*own).correlate(None).scalar_subquery()
        still_open = pauses.update().where(*own, pauses.c.at == latest, pauses.c.seconds.is_(None))
        with self._database.write() as connection:
            connection.execute(still_open.values(seconds=at - pauses.c.at))

    def steps_since(self, user: str, at: float) -> int:
        """Count the requests after which the user could have paused."""
        rows = exchanges.c
        query = select(func.count()).where(
            rows.user == user, rows.at >= at, rows.kind.not_in(_BACKGROUND_KINDS)
        )
        with self._database.read() as connection:
            return connection.execute(query).scalar_one()

    def ended_at(self, user: str, pause: Pause) -> float | None:
        """When the thread's next request came, through any worker."""
        rows = exchanges.c
        query = select(func.min(rows.at)).where(
            rows.user == user,
            rows.thread == pause.thread,
            rows.at > pause.at,
            rows.kind.not_in(_BACKGROUND_KINDS),
        )
        with self._database.read() as connection:
            ended: float | None = connection.scalar(query)
        return ended


class Reservations(StorePart):
    """What `keepalive` spends and saves. A price is set aside first, so that limits hold across workers."""

    def reserve(
        self,
        user: str,
        exchange: str,
        at: float,
        usd: float,
        daily_cap: float = math.inf,
        max_behind: float = math.inf,
    ) -> bool:
        """Set `usd` aside for an exchange, unless that would pass a limit.

        `daily_cap` is for the last 24 hours' refreshes. `max_behind` is for costs less savings, counted
        from any moment of those hours, so an earlier saving never pays for a later loss.
        """
        held = reservations.c
        running = select(func.sum(held.usd).over(order_by=held.at.desc()).label("usd")).filter_by(user=user)
        with self._database.write() as connection:
            if not self._database.is_sqlite:  # SQLite has one writer at a time anyway
                connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(user))))
            connection.execute(reservations.delete().where(held.user == user, held.at < at - _DAY))
            behind = connection.scalar(select(func.max(running.subquery().c.usd))) or 0
            if max(behind, 0) + usd > max_behind:
                return False
            if daily_cap < math.inf and _refreshes_usd(connection, user, at) + usd > daily_cap:
                return False
            connection.execute(
                reservations.insert(), {"user": user, "exchange": exchange, "at": at, "usd": usd}
            )
        return True

    def settle(self, user: str, exchange: str, at: float, usd: float) -> None:
        """Replace what was set aside, if anything was, with the real cost. A saving is a negative cost."""
        row = {"user": user, "exchange": exchange, "at": at, "usd": usd}
        with self._database.write() as connection:
            connection.execute(self._database.insert_replacing(reservations, "usd"), row)


def _refreshes_usd(connection: Connection, user: str, at: float) -> float:
    """Sum the last 24 hours' refreshes. A reservation counts until the ledger holds its cost."""
    booked, held = exchanges.c, reservations.c
    is_booked = select(booked.id).where(
        booked.user == user, booked.id == held.exchange, booked.cost_usd.is_not(None)
    )
    spent = select(func.coalesce(func.sum(booked.cost_usd), 0.0)).where(
        booked.user == user, booked.at >= at - _DAY, booked.kind == RequestKind.KEEPALIVE.value
    )
    reserved = select(func.coalesce(func.sum(held.usd), 0.0)).where(
        held.user == user, held.usd > 0, ~is_booked.exists()
    )
    return float(
        connection.execute(select(spent.scalar_subquery() + reserved.scalar_subquery())).scalar_one()
    )

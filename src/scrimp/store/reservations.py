"""The price of each cache refresh, set aside before it is sent, so that a daily cap holds across workers."""

from __future__ import annotations

from sqlalchemy import func, select

from scrimp.core.exchanges import RequestKind
from scrimp.store.database import Database
from scrimp.store.schema import exchanges, reservations

_DAY = 86400


class Reservations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def reserve(self, user: str, exchange: str, at: float, usd: float, daily_cap: float) -> bool:
        """Set `usd` aside for an exchange, unless the last 24 hours' refreshes would then pass the cap.

        A reservation counts until the ledger holds its exchange with a cost, which then counts instead.
        """
        booked, held = exchanges.c, reservations.c
        is_booked = select(booked.id).where(
            booked.user == user, booked.id == held.exchange, booked.cost_usd.is_not(None)
        )
        spent = select(func.coalesce(func.sum(booked.cost_usd), 0.0)).where(
            booked.user == user, booked.at >= at - _DAY, booked.kind == RequestKind.KEEPALIVE.value
        )
        reserved = select(func.coalesce(func.sum(held.usd), 0.0)).where(
            held.user == user, ~is_booked.exists()
        )
        with self._database.write() as connection:
            if not self._database.is_sqlite:  # SQLite has one writer at a time anyway
                connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(user))))
            connection.execute(reservations.delete().where(held.user == user, held.at < at - _DAY))
            total = connection.execute(
                select(spent.scalar_subquery() + reserved.scalar_subquery())
            ).scalar_one()
            if total + usd > daily_cap:
                return False
            connection.execute(
                reservations.insert(), {"user": user, "exchange": exchange, "at": at, "usd": usd}
            )
        return True

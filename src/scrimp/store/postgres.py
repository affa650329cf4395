"""Connections to PostgreSQL, which give up on a server that has stopped answering."""

import json
import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout
from sqlalchemy import URL, Engine, create_engine, event

T = TypeVar("T")

_CLIENT_MARGIN_SECONDS = 1  # a server that is alive times out first, and says why
_IDLE_MARGIN_SECONDS = 6
_MAX_CONNECTIONS = 8  # of one process
_POOL_WAIT_SECONDS = 5
# A host that has gone silent must fail a query, not hold it. The URL's own options win.
_OPTIONS = {
    "application_name": "scrimp",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}


def open_engine(url: URL, statement_seconds: int) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_OPTIONS, **url.query}),
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",  # a read is one round trip; `write` begins its own transactions
        json_serializer=_strict_json,
        pool_pre_ping=True,  # so that no request fails over a restart that has already ended
        pool_size=_MAX_CONNECTIONS,
        max_overflow=0,
        pool_timeout=_POOL_WAIT_SECONDS,
    )
    event.listen(
        engine,
        "do_connect",
        lambda _dialect, _record, arguments, options: _connect(statement_seconds, *arguments, **options),
    )
    return engine


def _strict_json(value: object) -> str:
    """Write null for NaN and Infinity, which PostgreSQL refuses. msgspec fails on lone surrogates."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


class _LimitedConnection(psycopg.Connection[Any]):
    """Limits every wait. A frozen server's kernel still acknowledges packets, so no TCP option notices."""

    seconds: float

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        limit, started = timeout or self.seconds, time.monotonic()
        try:
            return super().wait(gen, interval, limit)
        except psycopg.OperationalError:
            if time.monotonic() - started < limit:  # psycopg has no public class for a wait that ran out
                raise
            self.close()
            raise ConnectionTimeout(f"it gave no answer in {self.seconds} seconds") from None


def _connect(statement_seconds: int, *arguments: Any, **options: Any) -> psycopg.Connection[Any]:
    """Connect with time limits on both sides. The server's also free the locks of a frozen client."""
    connection = _LimitedConnection.connect(*arguments, autocommit=True, **options)
    connection.seconds = statement_seconds + _CLIENT_MARGIN_SECONDS
    connection.execute(
        "SELECT set_config('statement_timeout', %s, false),"
        " set_config('idle_in_transaction_session_timeout', %s, false)",
        [f"{statement_seconds}s", f"{statement_seconds + _IDLE_MARGIN_SECONDS}s"],
    )
    return connection

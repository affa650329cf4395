"""A PostgreSQL connection that gives up on a server that has stopped answering."""

from __future__ import annotations

from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout, _WaitTimeout

T = TypeVar("T")

_CLIENT_MARGIN_SECONDS = 1  # a server that is alive times out first, and says why
_IDLE_MARGIN_SECONDS = 6


class _LimitedConnection(psycopg.Connection[Any]):
    """The kernel of a frozen server still acknowledges packets, so no TCP option notices it."""

    seconds: float

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except _WaitTimeout:
            self.close()
            raise ConnectionTimeout(f"it gave no answer in {self.seconds} seconds") from None


def connect(statement_seconds: int, *arguments: Any, **options: Any) -> psycopg.Connection[Any]:
    """Connect with time limits on both sides. The server's also free the locks of a frozen client."""
    connection = _LimitedConnection.connect(*arguments, autocommit=True, **options)
    connection.seconds = statement_seconds + _CLIENT_MARGIN_SECONDS
    connection.execute(
        "SELECT set_config('statement_timeout', %s, false),"
        " set_config('idle_in_transaction_session_timeout', %s, false)",
        [f"{statement_seconds}s", f"{statement_seconds + _IDLE_MARGIN_SECONDS}s"],
    )
    return connection

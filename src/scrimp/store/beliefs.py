"""What has been seen of each provider's rules."""

import time
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import select

from scrimp.core.beliefs import Belief, Finding, Scope
from scrimp.store.database import Database, StorePart
from scrimp.store.errors import StoreError
from scrimp.store.schema import beliefs

_CACHE_SECONDS = 30  # how long another process's finding can go unnoticed

Findings = Mapping[tuple[Scope, Belief], Finding]


class Beliefs(StorePart):
    """The latest finding on each belief, by user, upstream and model family."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._cached: dict[str, tuple[float, Findings]] = {}  # by user, with when it was read

    def record(self, scope: Scope, belief: Belief, holds: bool, at: float) -> None:
        row = {**scope._asdict(), "belief": belief.value, "holds": holds, "at": at}
        with self._database.write() as connection:
            connection.execute(self._database.insert_replacing(beliefs, "holds", "at"), row)
        self._cached.pop(scope.user, None)

    def findings(self, user: str) -> Findings:
        with self._database.read() as connection:
            return {
                (Scope(user, row.origin, row.family), Belief(row.belief)): Finding(row.holds, row.at)
                for row in connection.execute(select(beliefs).filter_by(user=user))
            }

    def holds(self, scope: Scope, belief: Belief) -> bool | None:
        """Return None where it was never checked. It is cheap enough for every request, and never raises."""
        read_at, found = self._cached.get(scope.user, (None, {}))
        if read_at is None or time.monotonic() - read_at > _CACHE_SECONDS:
            with suppress(StoreError):  # what was last read stands
                found = self.findings(scope.user)
            self._cached[scope.user] = time.monotonic(), found
        finding = found.get((scope, belief))
        return finding.holds if finding else None

"""Which kinds of cut each user's models fetch back more often than pays."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from scrimp.store.errors import StoreError
from scrimp.store.store import Store

_FRESH_SECONDS = 300
_FIRST_WAIT_SECONDS = 0.05


@dataclass
class _Known:
    codecs: frozenset[str] = frozenset()
    asked_at: float = -math.inf
    reader: threading.Thread | None = None


class StoppedCuts:
    """Reads the store in the background, so that a decision uses what was last found."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._users: dict[str, _Known] = {}

    def of(self, user: str) -> frozenset[str]:
        """Return the names of the codecs that this user's results are spared."""
        known = self._users.setdefault(user, _Known())
        is_due = time.monotonic() - known.asked_at > _FRESH_SECONDS and not self._store.database.is_in_memory
        if is_due and not (known.reader and known.reader.is_alive()):
            is_first, known.asked_at = known.reader is None, time.monotonic()
            known.reader = reader = threading.Thread(
                target=self._read, args=(user, known), name="stopped-cuts"
            )
            reader.start()
            if is_first:  # a caller of the library may have only this one result
                reader.join(_FIRST_WAIT_SECONDS)
        return known.codecs

    def note_fetch(self, user: str) -> None:
        """Look again now, since this fetch may tip the balance."""
        self._users.setdefault(user, _Known()).asked_at = -math.inf
        self.of(user)

    def _read(self, user: str, known: _Known) -> None:
        with suppress(StoreError):  # the request's own write reports it
            known.codecs = frozenset(kind.name for kind in self._store.feedback.losing_cuts(user))

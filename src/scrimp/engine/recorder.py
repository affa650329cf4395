"""Write the ledger off the request's path. What arrives during one write makes the next batch."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable

from scrimp.core.exchanges import Exchange
from scrimp.store.errors import StoreError
from scrimp.store.store import Store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2
_MOST_CHORES = 64


class Recorder:
    def __init__(self, store: Store, before_batch: Callable[[], None] = lambda: None) -> None:
        self._store, self._before_batch = store, before_batch
        self._exchanges: deque[tuple[str, Exchange]] = deque()
        self._chores: deque[Callable[[], None]] = deque(maxlen=_MOST_CHORES)
        self._has_work, self._closing = threading.Event(), threading.Event()
        self._one_writer = threading.Lock()
        self.is_failing = False  # whether the last write failed
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def add(self, user: str, exchange: Exchange) -> None:
        self._exchanges.append((user, exchange))
        self._has_work.set()

    def unbooked(self, user: str) -> list[Exchange]:
        """The user's exchanges that wait to be booked, with those being written.

        Call it before reading the ledger: an exchange may then be in both, but never in neither.
        """
        return [exchange for owner, exchange in self._exchanges.copy() if owner == user]

    def later(self, chore: Callable[[], None]) -> None:
        """A write that is tried once."""
        self._chores.append(chore)
        self._has_work.set()

    def flush(self) -> bool:
        """Write what is waiting now. False if the store is away."""
        with self._one_writer:
            batch = self._exchanges.copy()
            try:
                self._before_batch()
                if batch:
                    self._book(batch)
                while self._chores:
                    self._chores.popleft()()
            except StoreError as error:
                if not self.is_failing:
                    log.warning("the ledger must wait: %s", error)
                self.is_failing = True
                return False
            self.is_failing = False
            return True

    def close(self) -> None:
        self._closing.set()
        self._has_work.set()
        self._thread.join()
        self.flush()

    def _book(self, batch: deque[tuple[str, Exchange]]) -> None:
        try:
            self._store.ledger.add(batch)
        except StoreError:
            batch.clear()  # they stay in the queue
            raise
        finally:
            for _ in batch:
                self._exchanges.popleft()

    def _work(self) -> None:
        while self._has_work.wait() and not self._closing.is_set():
            self._has_work.clear()
            try:
                is_written = self.flush()
            except Exception as error:  # noqa: BLE001 - one bad row must not end all recording
                log.error("a batch of the ledger is lost: %s", type(error).__name__)
                continue
            if not is_written:
                self._closing.wait(_RETRY_SECONDS)
                self._has_work.set()
            elif self._closing.is_set():
                return

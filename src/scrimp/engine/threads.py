"""What is remembered of recent threads. Forgetting one costs time and a diagnosis, never a pin."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field

from scrimp.core.home import LIVE_SECONDS
from scrimp.engine.cache import CacheState
from scrimp.engine.history import History
from scrimp.features.keepalive.schedule import OVERDRAFT

_MAX_CACHED_THREADS = 2000


@dataclass(eq=False)
class Thread:
    id: str
    anchor: bytes
    history: History | None = None
    size: int = 0
    used_at: float = 0.0
    last: CacheState | None = None
    last_step: int = 0  # these two let another process tell whether a request follows `last`
    last_messages: bytes = b""
    scale: float = 1.0  # billed tokens for each estimated one
    spent_usd: float = 0.0  # these count from when this process first saw the thread
    saved_usd: float = 0.0
    potential_usd: float = 0.0
    accepted: frozenset[bytes] = frozenset()  # the keys of the edits that its last answered request brought
    refuses_marks: bool = False
    is_warned: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def credit(self) -> float:
        """What keeping its cache warm may still cost."""
        return self.saved_usd + OVERDRAFT * self.spent_usd


class Threads:
    def __init__(self, remembered_bytes: int) -> None:
        self._room = remembered_bytes
        self._recent: OrderedDict[str, Thread] = OrderedDict()
        self._indexed: OrderedDict[str, Thread] = OrderedDict()  # those that still hold a history
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, name: str, thread_id: str, anchor: bytes, size: int) -> Thread:
        with self._lock:
            thread = self._recent.pop(name, None) or Thread(thread_id, anchor)
            self._recent[name] = self._indexed[name] = thread
            self._indexed.move_to_end(name)
            self._bytes += size - thread.size
            if time.time() - thread.used_at > LIVE_SECONDS:  # `purge` may have deleted its pins since
                thread.history = None
            thread.size, thread.used_at = size, time.time()
            while len(self._indexed) > 1 and (
                self._bytes > self._room + size or len(self._indexed) > _MAX_CACHED_THREADS
            ):
                _, oldest = self._indexed.popitem(last=False)
                self._bytes -= oldest.size
                oldest.history, oldest.size = None, 0
            if len(self._recent) > _MAX_CACHED_THREADS:
                self._recent.popitem(last=False)
            return thread

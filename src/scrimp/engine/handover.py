"""Pass what is known of a thread's cache on to whichever process takes its next request.

No pin depends on it. Without it a replica would judge by the last request that it happened to see itself,
take a warm cache for a cold one, and pay to rewrite it.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from scrimp.core.conversation import Message
from scrimp.core.text import digest
from scrimp.engine.cache import CacheState
from scrimp.engine.history import History
from scrimp.engine.threads import Thread
from scrimp.store.activity import Handovers
from scrimp.store.errors import StoreError


class _State(msgspec.Struct):
    last: CacheState
    step: int
    messages: bytes
    scale: float
    spent_usd: float
    saved_usd: float
    potential_usd: float


_DECODER = msgspec.msgpack.Decoder(_State)
_WRITE_SECONDS = 0.03


class Handover:
    def __init__(self, handovers: Handovers) -> None:
        self._handovers = handovers
        self._unwritten: dict[tuple[str, str], bytes] = {}
        self._lock = threading.Lock()

    def take(self, user: str, thread: Thread, history: History, shared: int) -> int:
        """Bring `thread` up to date. Returns how many messages this request shares with its last."""
        self._catch_up(user, thread)
        if history.steps == (thread.last_step + 2 if thread.last else 1):  # a quick tool outran the write
            time.sleep(_WRITE_SECONDS)
            self._catch_up(user, thread)
        if thread.last_step < history.steps - 1:
            thread.last = None
        if thread.last is None:
            return shared
        count = thread.last.messages
        is_extended = _digest_of(history.messages[:count]) == thread.last_messages
        return count if is_extended else max(0, min(shared, count - 1))

    def _catch_up(self, user: str, thread: Thread) -> None:
        with suppress(StoreError, msgspec.DecodeError):  # another release may have written it
            stored = self._handovers.get(user, thread.id)
            if stored and (state := _DECODER.decode(stored)) and _is_newer(state.last, thread.last):
                thread.last, thread.last_step, thread.last_messages = state.last, state.step, state.messages
                thread.scale, thread.spent_usd = state.scale, state.spent_usd
                thread.saved_usd, thread.potential_usd = state.saved_usd, state.potential_usd

    def leave(self, user: str, thread: Thread, step: int, messages: Sequence[Message]) -> None:
        """A request has been answered. It does not block."""
        thread.last_step, thread.last_messages = step, _digest_of(messages)
        self.update(user, thread)

    def update(self, user: str, thread: Thread) -> None:
        if thread.last:
            dollars = thread.spent_usd, thread.saved_usd, thread.potential_usd
            state = _State(thread.last, thread.last_step, thread.last_messages, thread.scale, *dollars)
            with self._lock:
                self._unwritten[user, thread.id] = msgspec.msgpack.encode(state)

    def write(self) -> None:
        """Tried once: a late one could only mislead."""
        with self._lock:
            states, self._unwritten = self._unwritten, {}
        if states:
            self._handovers.put(states, time.time())


def _is_newer(theirs: CacheState, ours: CacheState | None) -> bool:
    return ours is None or (theirs.at, theirs.refreshed_at) > (ours.at, ours.refreshed_at)


def _digest_of(messages: Sequence[Message]) -> bytes:
    return digest(b"".join(message.digest for message in messages))

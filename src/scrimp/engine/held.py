"""Conversations that the provider holds (`previous_response_id`): a request carries only what is new."""

from __future__ import annotations

import threading
from collections import OrderedDict

from scrimp.core.text import digest, sanitize
from scrimp.engine.history import ServerSideHistory
from scrimp.providers.dialect import Reply
from scrimp.store.pins import Continuation, Pins

_REMEMBERED = 256


class HeldConversations:
    """Gives such a request the anchor and the calls that it would have had with its whole history."""

    def __init__(self, pins: Pins) -> None:
        self._pins = pins
        self._recent: OrderedDict[tuple[str, str], tuple[bytes, ServerSideHistory]] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, user: str, response: str) -> tuple[bytes, ServerSideHistory]:
        if known := self._recent.get((user, response)):
            return known
        # The store has the calls' digests, not their text. So keys match, but results are left alone.
        if stored := self._pins.continuation(user, sanitize(response)):
            return bytes.fromhex(stored.thread), ServerSideHistory(stored.steps, stored.calls)
        return digest(user, response), ServerSideHistory()

    def note(self, user: str, reply: Reply, anchor: bytes, steps: int) -> Continuation:
        """Returns what the store should keep."""
        digests = {call.id: call.digest for call in reply.calls}
        with self._lock:
            self._recent[user, reply.id] = (
                anchor,
                ServerSideHistory(steps, digests, {call.id: call for call in reply.calls}),
            )
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return Continuation(anchor.hex(), steps, digests)

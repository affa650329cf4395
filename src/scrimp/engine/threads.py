"""What is remembered of recent threads. Forgetting one costs time and a diagnosis, never a pin."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec

from scrimp.core.conversation import Message
from scrimp.core.exchanges import RequestKind
from scrimp.core.home import LIVE_SECONDS
from scrimp.core.text import digest, sanitize
from scrimp.engine.cache import CacheState
from scrimp.engine.context import RequestContext
from scrimp.engine.history import History, ServerSideHistory
from scrimp.engine.request import ParsedRequest, PinsUnreadableError
from scrimp.engine.savings import ThreadTotals
from scrimp.providers.dialect import Reply
from scrimp.providers.parser import spare_room
from scrimp.store.errors import StoreError
from scrimp.store.pins import Continuation
from scrimp.store.store import Store

log = logging.getLogger(__name__)

_MAX_THREADS = 2000
_MAX_RESPONSES = 256
_SHARED_WRITE_SECONDS = 0.03


@dataclass(eq=False)
class Thread:
    """One conversation, as far as this process has followed it."""

    id: str
    history: History | None = None
    size: int = 0
    used_at: float = 0.0
    last: CacheState | None = None
    last_step: int = 0  # these two let another process tell whether a request follows `last`
    last_messages: bytes = b""
    scale: float = 1.0  # billed tokens for each estimated one
    totals: ThreadTotals = field(default_factory=ThreadTotals)
    accepted: frozenset[bytes] = frozenset()  # the keys of the edits that its last answered request brought
    refuses_marks: bool = False
    is_warned: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def warn_once(self, message: str) -> None:
        """Log `message`, whose one placeholder takes the thread's id, unless a warning was logged before."""
        if not self.is_warned:
            log.warning(message, self.id)
        self.is_warned = True


class _SharedState(msgspec.Struct):
    last: CacheState
    step: int
    messages: bytes
    scale: float
    totals: ThreadTotals


class Threads:
    """The recent threads, of which as many as fit in `room` bytes keep their history.

    With `is_shared`, what is known of each one's cache also passes through the store to other processes.
    Else a replica would take a warm cache for a cold one, and pay to rewrite it. No pin depends on it.
    """

    def __init__(self, store: Store, room: int, *, is_shared: bool) -> None:
        self.server_side = ServerSideHistories(store)
        self.sent_unpinned: set[bytes] = set()  # keys that went during a fault, and must stay as they went
        self._store, self._room, self._is_shared = store, room, is_shared
        self._recent: OrderedDict[str, Thread] = OrderedDict()
        self._indexed: OrderedDict[str, Thread] = OrderedDict()  # those that still hold a history
        self._bytes = 0
        self._unwritten: dict[tuple[str, str], bytes] = {}
        self._lock = threading.Lock()

    @contextmanager
    def locked(self, request: ParsedRequest) -> Iterator[Thread]:
        """Give a request its thread, one request at a time. After a bug, the history is built anew."""
        thread = self._find(request)
        with thread.lock:
            try:
                yield thread
            except PinsUnreadableError:
                raise
            except Exception:
                thread.history = None
                raise

    def _find(self, request: ParsedRequest) -> Thread:
        origin, size = request.origin, len(request.conversation.body)
        # Side calls share a thread's pins, but must not disturb what is known of its cache.
        name = f"{origin.user} {origin.thread}" + "+" * (request.kind is RequestKind.AUXILIARY)
        with self._lock:
            thread = self._recent.pop(name, None) or Thread(origin.thread)
            self._recent[name] = self._indexed[name] = thread
            self._indexed.move_to_end(name)
            self._bytes += size - thread.size
            if time.time() - thread.used_at > LIVE_SECONDS:  # `purge` may have deleted its pins since
                thread.history = None
            thread.size, thread.used_at = size, time.time()
            room = self._room + spare_room(size, (one.size for one in self._indexed.values()))
            while len(self._indexed) > 1 and (self._bytes > room or len(self._indexed) > _MAX_THREADS):
                _, oldest = self._indexed.popitem(last=False)
                self._bytes -= oldest.size
                oldest.history, oldest.size = None, 0
            if len(self._recent) > _MAX_THREADS:
                self._recent.popitem(last=False)
            return thread

    def advance(self, thread: Thread, request: ParsedRequest) -> tuple[History, int]:
        """Return the thread's history up to this request, and how many messages it shares with the last."""
        history, conversation = thread.history, request.conversation
        shared = history.shares_with(conversation.messages) if history else conversation.answered
        if request.server_side or history is None or shared < len(history.messages):
            history = thread.history = History(request.thread_key, request.server_side)
        history.extend(conversation.messages)
        if request.server_side:
            shared = len(conversation.messages)
        elif self._is_shared and request.kind is not RequestKind.AUXILIARY:
            shared = self._catch_up(request.origin.user, thread, history, shared)
        return history, shared

    def note_unpinned(self, context: RequestContext) -> None:
        """Remember the entries that are about to be sent although no pin could be stored for them."""
        if context.is_billed:
            self.sent_unpinned.update(entry.key for entry in context.history.unpinned)

    def _catch_up(self, user: str, thread: Thread, history: History, shared: int) -> int:
        """Learn what other processes saw of the thread, and count its shared messages again."""
        self._load_shared(user, thread)
        if history.steps == (thread.last_step + 2 if thread.last else 1):  # a quick tool outran the write
            time.sleep(_SHARED_WRITE_SECONDS)
            self._load_shared(user, thread)
        if thread.last_step < history.steps - 1:
            thread.last = None
        if thread.last is None:
            return shared
        count = thread.last.messages
        is_extended = _digest_of(history.messages[:count]) == thread.last_messages
        return count if is_extended else max(0, min(shared, count - 1))

    def _load_shared(self, user: str, thread: Thread) -> None:
        with suppress(StoreError, msgspec.DecodeError):  # another release may have written it
            if not (stored := self._store.handovers.get(user, thread.id)):
                return
            state, own = msgspec.msgpack.decode(stored, type=_SharedState), thread.last
            if own is None or (state.last.at, state.last.refreshed_at) > (own.at, own.refreshed_at):
                thread.last, thread.last_step, thread.last_messages = state.last, state.step, state.messages
                thread.scale, thread.totals = state.scale, state.totals

    def share_answered(self, request: ParsedRequest, thread: Thread, step: int) -> None:
        if self._is_shared:
            thread.last_step, thread.last_messages = step, _digest_of(request.conversation.messages)
            self.share(request.origin.user, thread)

    def share(self, user: str, thread: Thread) -> None:
        """Queue the thread's state for other processes. It does not block."""
        if self._is_shared and thread.last:
            state = _SharedState(
                thread.last, thread.last_step, thread.last_messages, thread.scale, thread.totals
            )
            with self._lock:
                self._unwritten[user, thread.id] = msgspec.msgpack.encode(state)

    def write_shared(self) -> None:
        """Store the queued states. Each is tried once, since a late one could only mislead."""
        with self._lock:
            states, self._unwritten = self._unwritten, {}
        if states:
            self._store.handovers.put(states, time.time())


def _digest_of(messages: Sequence[Message]) -> bytes:
    return digest(b"".join(message.digest for message in messages))


class ServerSideHistories:
    """Conversations that the provider holds, whose requests name a response and carry only what is new."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent: OrderedDict[tuple[str, str], tuple[bytes, ServerSideHistory]] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, user: str, response: str) -> tuple[bytes, ServerSideHistory]:
        """Return the thread key and the calls that such a request would have had with its whole history."""
        if known := self._recent.get((user, response)):
            return known
        with suppress(StoreError):  # all that the request carries is new, so no pin is missed
            # The store has the calls' digests, not their text. So keys match, but results are left alone.
            if stored := self._store.pins.continuation(user, sanitize(response)):
                return bytes.fromhex(stored.thread), ServerSideHistory(stored.steps, stored.calls)
        return digest(user, response), ServerSideHistory()

    def note(self, request: ParsedRequest, reply: Reply, steps: int) -> Callable[[], None]:
        """Remember a response that a later request may name. Returns the write that also stores it."""
        user, digests = request.origin.user, {call.id: call.digest for call in reply.calls}
        history = ServerSideHistory(steps, digests, {call.id: call for call in reply.calls})
        with self._lock:
            self._recent[user, reply.id] = request.thread_key, history
            if len(self._recent) > _MAX_RESPONSES:
                self._recent.popitem(last=False)
        state = Continuation(request.thread_key.hex(), steps, digests)
        return partial(self._store.pins.add_continuation, user, sanitize(reply.id), state, request.origin.at)

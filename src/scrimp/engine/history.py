"""What one thread has said so far, with the pin of each entry. It grows by what each request adds."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TypeVar, cast

from scrimp.codecs.focus import base_name
from scrimp.codecs.intent import Intent, Kind, intent_of
from scrimp.core.conversation import Message, Role, ToolCall, ToolResult
from scrimp.core.exchanges import Source
from scrimp.core.features import Recovery
from scrimp.core.pins import LEAVE_ALONE, Pin, Stub
from scrimp.core.text import digest, estimate_tokens, sanitize

T = TypeVar("T")
_INDEX = attrgetter("index")


@dataclass(eq=False, kw_only=True)
class Entry:
    """A part of a conversation that can carry a pin, under a key that every later request gives it too."""

    key: bytes
    index: int  # of its message
    step: int  # replies before it
    pin: Pin | None = None


@dataclass(eq=False, kw_only=True)
class TurnEntry(Entry):
    """The user's words."""

    words: str
    number: int


@dataclass(eq=False, kw_only=True)
class ResultEntry(Entry):
    """A tool's result."""

    result: ToolResult
    ordinal: int  # among its message's results
    call: ToolCall | None  # None where the provider holds the call, and we never saw it
    stub: Stub | None = None

    @cached_property
    def intent(self) -> Intent:
        return intent_of(self.call) if self.call else Intent()

    @cached_property
    def source(self) -> Source:
        return Source(next(kind for kind in Kind if kind in self.intent.kinds))

    @property
    def shown(self) -> bytes | None:
        """The JSON string that is sent in its place, if any."""
        if self.stub and self.stub.shown:
            return self.stub.shown
        return self.pin.shown if self.pin else None

    @property
    def gaps(self) -> tuple[tuple[int, int], ...]:
        """The lines that are not sent, from 1, inclusive. A cut that was only observed leaves none."""
        return self.pin.gaps if self.pin and self.pin.shown else ()

    @property
    def is_withheld(self) -> bool:
        return bool((self.stub and self.stub.shown) or (self.pin and self.pin.recovery is not Recovery.NONE))

    @property
    def tokens(self) -> int:
        """As first sent."""
        return self.result.tokens - (self.pin.result_tokens_saved if self.pin else 0)

    @property
    def recovered_tokens(self) -> int:
        """What fetching text back has added to the prompt here: the text, and the call for it."""
        if not (self.pin and self.pin.recovered_tokens):
            return 0
        asked = f"{self.call.name} {json.dumps(self.call.arguments)}" if self.call else ""
        return self.pin.recovered_tokens + estimate_tokens(asked)

    def is_same_call(self, other: ResultEntry) -> bool:
        mine, theirs = self.call, other.call
        if not mine or not theirs or mine is theirs or mine.name != theirs.name:
            return False
        commands = self.intent.commands  # the description beside a command is worded anew each time
        return commands == other.intent.commands if commands else mine.arguments == theirs.arguments


@dataclass(frozen=True, slots=True)
class ServerSideHistory:
    """The part of a conversation that the provider holds, and the request leaves out."""

    steps: int = 0
    digests: Mapping[str, bytes] = field(default_factory=dict)  # of its last calls, by id
    calls: Mapping[str, ToolCall] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Batch:
    """One compaction, by the indexes of messages."""

    decided_at: int
    start: int  # of the rewrite
    last_stub: int
    was_sent: bool  # else only observed


class History:
    """An index of a thread's messages. The keys made here are stored, so their recipe can never change."""

    def __init__(self, thread_key: bytes, server_side: ServerSideHistory | None = None) -> None:
        self._thread_key, self._server_side = thread_key, server_side or ServerSideHistory()
        self.messages: list[Message] = []
        self.results: list[ResultEntry] = []
        self.turns: list[TurnEntry] = []
        self.unpinned: list[Entry] = []  # in order
        self.edited: list[ResultEntry] = []
        self.loads: list[ResultEntry] = []  # results that load deferred tools
        self.steps = self._server_side.steps
        self.answered = 0  # how many messages the model has seen already: all up to its own last one
        self.edited_files: set[str] = set()
        self.sources: Counter[str] = Counter()  # tokens, as sent
        self.saved: Counter[str] = Counter()
        self.potential: Counter[str] = Counter()
        self.tool_tokens_saved = 0
        self.has_withheld_text = False
        self.batches: list[Batch] = []
        self.recovered_tokens = 0
        self.is_bound = False
        self.was_bypassed = False
        self._attached: dict[type, object] = {}
        self._by_key: dict[bytes, ResultEntry] = {}
        self._first_at: dict[bytes, int] = {}  # by a result's key, or the digest of a message or call
        self._occurrences: Counter[bytes] = Counter()
        self._open_calls: list[ToolCall] = []
        self._calls: dict[str, ToolCall] = dict(self._server_side.calls)
        self._preceding = (
            b""  # of the last reply; before the first, of all so far, which tells projects apart
        )

    def shares_with(self, messages: Sequence[Message]) -> int:
        """How many messages the two have in common, from the start."""
        for index, (known, new) in enumerate(zip(self.messages, messages, strict=False)):
            if known is not new:
                if known.digest != new.digest:
                    return index
                self._rebind(index, new)
        return min(len(self.messages), len(messages))

    def extend(self, messages: Sequence[Message]) -> None:
        """`messages` must begin with all those known."""
        for message in messages[len(self.messages) :]:
            if message.role is Role.ASSISTANT:
                self._add_reply(message)
            else:
                self._add_request(message)
            for known in (message.digest, *(call.digest for call in message.calls)):
                self._first_at.setdefault(known, len(self.messages))
            self.messages.append(message)

    def entries_from(self, index: int) -> list[Entry]:
        """Those in the message at `index` and after it."""
        kinds: tuple[Sequence[Entry], ...] = (self.results, self.turns)
        return [entry for kind in kinds for entry in kind[bisect_left(kind, index, key=_INDEX) :]]

    def attached(self, kind: type[T]) -> T:
        """Return this history's own instance of `kind`, for an index that should live as long as it does."""
        if kind not in self._attached:
            self._attached[kind] = kind()
        return cast(T, self._attached[kind])

    def attach_pins(self, pins: Mapping[bytes, Pin]) -> None:
        """Give each entry that has no pin yet the one under its key."""
        for entry in self.unpinned:
            if (pin := pins.get(entry.key)) is not None:
                self.is_bound |= pin.is_bound
                self.was_bypassed |= pin.was_bypassed
                # Where the client has dropped the text that a form points at, the original goes instead.
                is_valid = all(self._precedes(key, entry) for key in pin.needs)
                self._set(entry, pin if is_valid else LEAVE_ALONE)
        self.unpinned = [entry for entry in self.unpinned if entry.pin is None]

    def _precedes(self, key: bytes, entry: Entry) -> bool:
        """Equal text that comes later must not revive a form: the entry has been sent without it."""
        return self._first_at.get(key, len(self.messages)) <= entry.index

    def _set(self, entry: Entry, pin: Pin) -> None:
        entry.pin = pin
        self.saved.update(pin.saved)
        self.potential.update(pin.potential)
        self.recovered_tokens += entry.recovered_tokens if isinstance(entry, ResultEntry) else 0
        self.tool_tokens_saved += pin.tool_tokens_saved
        self.has_withheld_text |= pin.recovery is not Recovery.NONE
        if isinstance(entry, ResultEntry) and pin.loaded:
            self.loads.append(entry)
        if isinstance(entry, ResultEntry) and pin.shown is not None:
            self.edited.append(entry)
            self.sources[entry.source] -= pin.result_tokens_saved
        stubbed = [(self._by_key[stub.key], stub) for stub in pin.stubs if self._precedes(stub.key, entry)]
        for earlier, stub in stubbed:
            self._replace(earlier, stub)
        if stubbed:
            indexes = [entry.index for entry, _ in stubbed]
            start, was_sent = min(pin.rewritten_from, *indexes), pin.sends_stubs
            self.batches.append(Batch(entry.index, start, max(indexes), was_sent))

    def _replace(self, entry: ResultEntry, stub: Stub) -> None:
        if stub.shown is not None:
            if entry.shown is None:
                self.edited.append(entry)
            self.sources[entry.source] -= entry.tokens
            self.has_withheld_text = True
        entry.stub = stub

    def _rebind(self, index: int, message: Message) -> None:
        """The same content in other bytes: a cache mark has moved, or a string has become a block."""
        self.messages[index] = message
        for entry in reversed(self.results):
            if entry.index < index:
                break
            if entry.index == index:
                entry.result = message.results[entry.ordinal]

    def _add_reply(self, message: Message) -> None:
        if not self.messages or self.messages[-1].role is not Role.ASSISTANT:
            self.steps += 1
            self._open_calls = []
        self.answered = len(self.messages) + 1
        self._open_calls += message.calls
        self._calls.update((call.id, call) for call in message.calls if call.id)
        self._preceding = message.digest
        self.sources[Source.ASSISTANT] += message.tokens

    def _add_request(self, message: Message) -> None:
        if not self.steps:
            self._preceding = digest(self._preceding, message.digest)
        for ordinal, result in enumerate(message.results):
            self._add_result(result, ordinal)
        source = Source.USER if message.role is Role.USER else Source.SYSTEM
        self.sources[source] += message.tokens - sum(result.tokens for result in message.results)
        if words := message.key_text:
            key = self._key(b"turn", self._preceding, words)
            turn = TurnEntry(
                key=key, index=len(self.messages), step=self.steps, words=words, number=len(self.turns)
            )
            self.turns.append(turn)
            self.unpinned.append(turn)

    def _add_result(self, result: ToolResult, ordinal: int) -> None:
        call = self._call_of(result)
        called = call.digest if call else self._server_side.digests.get(result.call_id, result.call_id)
        key = self._key(b"result", called, result.digest)
        entry = ResultEntry(
            key=key, index=len(self.messages), step=self.steps, result=result, ordinal=ordinal, call=call
        )
        self.results.append(entry)
        self.unpinned.append(entry)
        self._by_key[key], self._first_at[key] = entry, entry.index
        self.sources[entry.source] += result.tokens
        self.edited_files.update(map(base_name, entry.intent.edited_paths))

    def _call_of(self, result: ToolResult) -> ToolCall | None:
        if result.call_id in self._calls:
            return self._calls[result.call_id]
        by_position = self._open_calls[result.position : result.position + 1]
        return next((call for call in (*by_position, *self._open_calls) if call.name == result.tool), None)

    def _key(self, *parts: str | bytes) -> bytes:
        base = digest(self._thread_key, *parts)
        self._occurrences[base] += 1
        return digest(base, str(self._occurrences[base]))


# The subjects under which predictions are recorded, and later compared with what happened.


def cut_subject(entry: ResultEntry) -> str:
    return entry.key.hex()


def stub_subject(entry: ResultEntry) -> str:
    return f"{entry.key.hex()}/stub"


def tool_subject(turn: TurnEntry, tool: str) -> str:
    return f"{turn.key.hex()}/{sanitize(tool)}"

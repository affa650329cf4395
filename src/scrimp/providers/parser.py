"""Read a request body. Most of it equals the one before, so only what is new gets parsed."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from scrimp.core.conversation import Conversation, Field, Message, Role
from scrimp.core.exchanges import Fault
from scrimp.providers.dialect import Dialect
from scrimp.providers.json_spans import (
    NotJsonError,
    WrongShapeError,
    end_unread,
    is_too_deep,
    skip_space,
    value_at,
    walk_array,
    walk_object,
)

MAX_MESSAGES = 100_000
_REMEMBERED_REQUESTS = 256
_LARGEST_SPARED = 8 * 2**20


def spare_room(latest: int, sizes: Iterable[int]) -> int:
    """Return the bytes to keep beyond a cache's usual room: the latest request, or two of the largest."""
    return max(latest, 2 * min(max(sizes, default=0), _LARGEST_SPARED))


class TooManyMessagesError(WrongShapeError):
    pass


class _Parsed:
    """The parts of one request, without its body."""

    def __init__(self, dialect: Dialect, size: int) -> None:
        self.dialect, self.size = dialect, size
        self.messages: list[Message] = []
        self.fields: dict[str, Field] = {}


class RequestParser:
    """Remembers the latest request of recent conversations. Forgetting one costs time, nothing else."""

    def __init__(self, *, is_lenient: bool = False, remembered_bytes: int = 2**22) -> None:
        """A lenient one steps over a part that it cannot read: the provider may take it all the same."""
        self._is_lenient, self._room = is_lenient, remembered_bytes
        self._recent: Sequence[_Parsed] = ()  # newest first
        self._lock = threading.Lock()

    def read(self, dialect: Dialect, path: str, body: bytes) -> Conversation:
        """Raises `NotJsonError` or `WrongShapeError`."""
        recent = [earlier for earlier in self._recent if earlier.dialect is dialect]
        scan = _Scan(dialect, body, recent, self._is_lenient)
        end = walk_object(body, skip_space(body, 0), scan.member)
        if skip_space(body, end) != len(body):
            raise NotJsonError("text after the end")
        parsed = scan.parsed
        preamble = dialect.preamble(parsed.fields, path)
        if not scan.has_history and not preamble.previous_response:
            raise WrongShapeError(f"no {dialect.history_key}")
        if scan.fault is None:
            self._remember(parsed, scan.extended())
        return Conversation(
            body, preamble, parsed.messages, scan.offsets, parsed.fields, scan.field_offsets, scan.fault
        )

    def _remember(self, parsed: _Parsed, replaced: _Parsed | None) -> None:
        with self._lock:
            spare = spare_room(parsed.size, (one.size for one in (parsed, *self._recent)))
            kept, room = [parsed], self._room + spare - parsed.size
            for earlier in self._recent[: _REMEMBERED_REQUESTS - 1]:
                if earlier is not replaced and earlier.size <= room:
                    kept.append(earlier)
                    room -= earlier.size
            self._recent = kept


class _Scan:
    def __init__(self, dialect: Dialect, body: bytes, recent: list[_Parsed], is_lenient: bool) -> None:
        self._is_lenient = is_lenient
        self._dialect, self._body, self._recent = dialect, body, recent
        self._alike = recent  # those that have matched furthest
        self._reused = 0
        self.parsed = _Parsed(dialect, len(body))
        self.offsets: list[int] = []
        self.field_offsets: dict[str, int] = {}
        self.has_history = False
        self.fault: Fault | None = None

    def member(self, key: str, at: int) -> int:
        body = self._body
        if key in self._dialect.envelope_keys and body.startswith(b"{", at):
            return walk_object(body, at, self.member)
        if key == self._dialect.history_key:
            return self._history(at)
        field = self._known_field(key, at)
        if field is None:
            try:
                value, end = self._value(at)
            except NotJsonError as error:
                value, end = None, self._step_over(at, error)
            field = Field(body[at:end], value)
        self.parsed.fields[key], self.field_offsets[key] = field, at
        return at + len(field.raw)

    def extended(self) -> _Parsed | None:
        """The earlier request that this one carries on, if there is one."""
        if self._reused and 2 * self._reused >= len(self._alike[0].messages):
            return self._alike[0]
        return None

    def _history(self, at: int) -> int:
        if self.has_history:
            raise WrongShapeError("two histories")
        self.has_history = True
        if self._dialect.takes_text_as_history and self._body.startswith(b'"', at):
            words, end = value_at(self._body, at)
            self._add(self._dialect.message({"role": "user", "content": words}, self._body[at:end]), at)
            return end
        return walk_array(self._body, at, self._item)

    def _item(self, at: int) -> int:
        body, index = self._body, len(self.offsets)
        # An object ends itself, so bytes that begin with a known one are that one.
        alike = [
            earlier
            for earlier in self._alike
            if index < len(earlier.messages)
            and body.startswith(raw := earlier.messages[index].raw, at)
            and raw.startswith(b"{")
        ]
        if alike:
            self._alike = alike
            return self._reuse(alike[0].messages[index : index + 1 if len(alike) > 1 else None], at)
        if index >= MAX_MESSAGES:
            raise TooManyMessagesError(f"the request has over {MAX_MESSAGES:,} messages")
        try:
            item, end = self._value(at)
            if not isinstance(item, dict):
                raise WrongShapeError("a message is not an object")
            return self._add(self._dialect.message(item, body[at:end]), at)
        except (NotJsonError, WrongShapeError) as error:
            if not body.startswith(b"{", at):
                raise
            # Taken for the model's own, so that nothing before it counts as new.
            return self._add(Message(Role.ASSISTANT, raw=body[at : self._step_over(at, error)]), at)

    def _reuse(self, known: Sequence[Message], at: int) -> int:
        """The first of them, and all that follow it here too: most of a long request."""
        begins, offsets = self._body.startswith, [at]
        end = at + len(known[0].raw)
        gap = b", {" if begins(b", {", end) else b",{"
        for message in known[1:]:
            if not begins(gap, end) or not begins(message.raw, start := end + len(gap) - 1):
                break
            offsets.append(start)
            end = start + len(message.raw)
        self.parsed.messages += known[: len(offsets)]
        self.offsets += offsets
        self._reused += len(offsets)
        return end

    def _value(self, at: int) -> tuple[Any, int]:
        value, end = value_at(self._body, at)
        if is_too_deep(value):
            raise NotJsonError("it nests too deep")
        return value, end

    def _step_over(self, at: int, error: Exception) -> int:
        if not self._is_lenient:
            raise error
        self.fault = Fault.UNPARSEABLE if isinstance(error, NotJsonError) else Fault.WRONG_SHAPE
        return end_unread(self._body, at)

    def _add(self, message: Message, at: int) -> int:
        self.parsed.messages.append(message)
        self.offsets.append(at)
        return at + len(message.raw)

    def _known_field(self, key: str, at: int) -> Field | None:
        if self._body[at : at + 1] not in (b"{", b"[", b'"'):  # 1 begins 10 too
            return None
        for earlier in (*self._alike[:1], *self._recent[:8]):
            field = earlier.fields.get(key)
            if field and self._body.startswith(field.raw, at):
                return field
        return None

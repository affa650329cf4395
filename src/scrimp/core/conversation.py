"""A read-only view of a request, the same for every dialect. Its parts point into the body."""

import json
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeVar, cast

from scrimp.core.exchanges import Fault
from scrimp.core.text import digest, estimate_tokens, to_bytes

T = TypeVar("T")
JsonPath = tuple[str | int, ...]

# What agents add to a user message by themselves. It can change on a resume; the user's words cannot.
_INJECTED = re.compile(
    r"\s*(<(system-reminder|session_context|environment_context|environment_details|user_instructions)>"
    r"|# AGENTS\.md instructions)"
)


class Role(StrEnum):
    USER = "user"  # tool results too
    ASSISTANT = "assistant"
    SYSTEM = "system"  # and any role that we do not know


@dataclass(frozen=True, eq=False)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any]  # free-form input stands under "input"

    @cached_property
    def digest(self) -> bytes:
        return digest(self.id, self.name, json.dumps(self.arguments, sort_keys=True))

    @cached_property
    def strings(self) -> tuple[str, ...]:
        return tuple(strings_in(self.arguments))


@dataclass(frozen=True, eq=False)
class ToolResult:
    """One text of a tool's result. Media and other blocks beside it are never looked at."""

    call_id: str
    text: str
    path: JsonPath = ()  # from the message to the string
    is_error: bool = False
    tool: str = ""  # pairs it with its call where there are no ids
    position: int = 0  # among the message's results, for the same purpose

    @cached_property
    def digest(self) -> bytes:
        return digest(self.text)

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.text)


@dataclass(frozen=True, eq=False)
class Message:
    """One item of a request's history. `raw` holds its bytes as they came."""

    role: Role
    texts: Sequence[str] = ()
    calls: Sequence[ToolCall] = ()
    results: Sequence[ToolResult] = ()
    cache_marks: Sequence[str] = ()  # the lifetime of each
    has_reasoning: bool = False
    raw: bytes = b""
    _computed: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def cached(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return `compute(self, *arguments)`, which runs only once however many requests hold the message."""
        if (key := (compute, arguments)) not in self._computed:
            self._computed[key] = compute(self, *arguments)
        return cast(T, self._computed[key])

    @cached_property
    def digest(self) -> bytes:
        """Of its content: cache marks, and the choice of a string or one block, make no difference."""
        parts = [call.digest for call in self.calls]
        parts += [to_bytes(result.call_id) + result.digest for result in self.results]
        return digest(self.role, *self.texts, *parts)

    @cached_property
    def tokens(self) -> int:
        written = (*self.texts, *(text for call in self.calls for text in call.strings))
        return estimate_tokens("\n".join(written)) + sum(result.tokens for result in self.results) + 4

    @cached_property
    def key_text(self) -> str:
        """The user's words without what the agent injects. Stored keys rest on it, so it can never change."""
        if self.role is not Role.USER:
            return ""
        return "\n".join(text for text in self.texts if not _INJECTED.match(text))


@dataclass(frozen=True, eq=False)
class Field:
    """A member of the request other than its history."""

    raw: bytes
    value: Any

    @cached_property
    def tokens(self) -> int:
        if isinstance(self.value, list) and any(isinstance(v, dict) and "text" not in v for v in self.value):
            return estimate_tokens(json.dumps(self.value, ensure_ascii=False))  # schemas are read as JSON
        return estimate_tokens("\n".join(strings_in(self.value)))


@dataclass(frozen=True, kw_only=True)
class Preamble:
    """What a request says beside its messages."""

    model: str = ""
    system: Field | None = None
    tools: Field | None = None
    effort: str = ""  # the settings of its reasoning, only to be compared
    long_cache: bool = False  # it asks for the dearer, longer cache lifetime
    previous_response: str = ""  # the provider holds the history, and the messages only add to it
    is_kept: bool = False  # a later request may name this one's response
    is_thread: bool = False  # the provider refuses a later change of model, betas or top-level caching
    provider_may_drop_history: bool = False
    refuses_effort_updates: bool = False  # in this mode or at this endpoint, whatever the model

    @property
    def has_tools(self) -> bool:
        return bool(self.tools and self.tools.value)

    @property
    def may_continue_server_side(self) -> bool:
        """Whether a later request may leave this one with the provider, out of our sight."""
        return bool(self.previous_response or self.is_kept or self.is_thread)


@dataclass(frozen=True, eq=False)
class Conversation:
    """A parsed request."""

    body: bytes
    preamble: Preamble
    messages: Sequence[Message]
    offsets: Sequence[int]  # of each message in the body
    fields: Mapping[str, Field]
    field_offsets: Mapping[str, int]
    fault: Fault | None = None  # why some message or field stands here unread

    @cached_property
    def answered(self) -> int:
        """How many messages the model has seen already: all up to its own last one."""
        backwards = range(len(self.messages), 0, -1)
        return next((n for n in backwards if self.messages[n - 1].role is Role.ASSISTANT), 0)

    def can_append_to(self, index: int) -> bool:
        """False where the whole input is one string, which has no place for a further message."""
        return self.messages[index].raw.startswith(b"{")

    def end_of_turn(self, index: int) -> int:
        """Return the last message of the turn at `index`: system messages may follow the user's words."""
        while index + 1 < len(self.messages) and self.messages[index + 1].role is Role.SYSTEM:
            index += 1
        return index

    @cached_property
    def opening_words(self) -> str:
        for message in self.messages:
            if message.key_text or message.role is Role.ASSISTANT:
                return message.key_text
        return ""

    @cached_property
    def fixed_tokens(self) -> int:
        return sum(part.tokens for part in (self.preamble.system, self.preamble.tools) if part)

    @cached_property
    def tokens(self) -> int:
        return self.fixed_tokens + sum(message.tokens for message in self.messages)


def strings_in(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict() as members:
                pending += reversed(members.values())
            case list(items):
                pending += reversed(items)

"""What scrimp must know about one provider's wire format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol

from scrimp.core.conversation import Field, JsonPath, Message, Preamble, Role, ToolCall
from scrimp.core.exchanges import Miss
from scrimp.core.usage import Usage
from scrimp.providers.json_spans import WrongShapeError

Json = dict[str, Any]

_STATED_MISSES = {
    "model_changed": Miss.MODEL_SWITCHED,
    "system_changed": Miss.SYSTEM_CHANGED,
    "tools_changed": Miss.TOOLS_CHANGED,
    "messages_changed": Miss.HISTORY_EDITED,
    "input_changed": Miss.HISTORY_EDITED,
    "context_compacted": Miss.HISTORY_EDITED,
    "reasoning_effort_changed": Miss.EFFORT_SWITCHED,
}


class Endpoint(Enum):
    GENERATE = auto()
    COUNT = auto()  # nothing is billed, and the model sees nothing


@dataclass(slots=True)
class Reply:
    """What has been learnt from a response so far."""

    id: str = ""
    model: str = ""
    tier: str = ""  # a service tier or speed that changes the price
    usage: Usage | None = None
    extra_usage: Usage = field(default_factory=Usage)  # billed, but no part of the prompt that we sent
    is_finished: bool = False
    awaits_tools: bool = False
    stated_miss: Miss | None = None  # the provider's own diagnosis
    says_prefix_changed: bool = False  # it refused or dropped reasoning that was bound to another prefix
    calls: list[ToolCall] = field(default_factory=list)
    stated: Json = field(default_factory=dict)  # the provider's own usage fields, as last stated


class Dialect(Protocol):
    name: str
    provider: str  # the key of its upstream
    history_key: str
    envelope_keys: tuple[str, ...]  # members that may wrap the real request
    metered_marks: tuple[bytes, ...]  # a stream event with none of these is not worth parsing

    def endpoint(self, path: str) -> Endpoint | None:
        """None for a path that is not this dialect's."""

    def preamble(self, fields: Mapping[str, Field], path: str) -> Preamble: ...

    def message(self, item: Json, raw: bytes) -> Message:
        """Must accept unknown roles, blocks and fields."""

    def fold(self, reply: Reply, event: Json) -> None:
        """Take in one stream event, or a whole plain response."""

    def error(self, status: int, message: str) -> Json: ...


def stated_miss(reason: object) -> Miss | None:
    return _STATED_MISSES.get(as_str(reason))


def names_prefix_mismatch(response: Json) -> bool:
    changes = as_dicts(response.get("input_transformations"))
    return any(as_str(change.get("reason")).startswith("prefix_") for change in changes)


def field_value(fields: Mapping[str, Field], key: str) -> Any:
    return fields[key].value if key in fields else None


def as_str(member: object) -> str:
    return member if isinstance(member, str) else ""


def as_dict(member: object) -> Json:
    return member if isinstance(member, dict) else {}


def as_dicts(member: object) -> list[Json]:
    """The items keep their positions, since paths count them."""
    return [as_dict(item) for item in member] if isinstance(member, list) else []


def token_count(members: Json, key: str) -> int:
    number = members.get(key)
    return int(number) if isinstance(number, int | float) and 0 < number < 2**40 else 0


_TEXT_BLOCKS = ("text", "input_text", "output_text")


def texts_at(content: object, path: JsonPath) -> list[tuple[str, JsonPath]]:
    """Each text, with the path to it."""
    if isinstance(content, str):
        return [(content, path)]
    return [
        (block["text"], (*path, index, "text"))
        for index, block in enumerate(as_dicts(content))
        if block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str)
    ]


def texts_of(content: object) -> list[str]:
    if not isinstance(content, str | list | None):
        raise WrongShapeError("content is neither text nor a list")
    return [text for text, _ in texts_at(content, ())]


def role_of(name: object) -> Role:
    if name in ("assistant", "model"):
        return Role.ASSISTANT
    return Role.USER if name in ("user", "tool", "function") else Role.SYSTEM

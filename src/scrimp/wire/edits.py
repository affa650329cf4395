"""Splices that add to a request, or set one member of it, and leave every other byte in place."""

from __future__ import annotations

from scrimp.core.conversation import Conversation, JsonPath
from scrimp.wire.spans import Splice, locate, skip_space, to_json


def set_field(conversation: Conversation, key: str, value: object) -> Splice:
    """Of the outermost object."""
    if key in conversation.fields:
        at = conversation.field_offsets[key]
        return Splice(at, at + len(conversation.fields[key].raw), to_json(value))
    return add_member(conversation.body, skip_space(conversation.body, 0), key, value)


def add_member(body: bytes, opening: int, key: str, value: object) -> Splice:
    """To the object that opens at `opening`, which must not have that key."""
    is_empty = body.startswith(b"}", skip_space(body, opening + 1))
    return Splice(opening + 1, opening + 1, to_json(key) + b":" + to_json(value) + b"," * (not is_empty))


def span_in_message(conversation: Conversation, index: int, path: JsonPath) -> tuple[int, int]:
    message, at = conversation.messages[index], conversation.offsets[index]
    if (span := message.notes.get(path)) is None:
        span = message.notes[path] = locate(message.raw, path)
    return at + span[0], at + span[1]


def span_in_field(conversation: Conversation, key: str, path: JsonPath = ()) -> tuple[int, int]:
    start, end = locate(conversation.fields[key].raw, path)
    return conversation.field_offsets[key] + start, conversation.field_offsets[key] + end

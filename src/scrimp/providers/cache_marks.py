"""Read, add and change `cache_control` marks, for the dialects whose providers cache only what is marked."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

from scrimp.core.conversation import Conversation, Field, JsonPath
from scrimp.providers.dialect import Json, as_dict, as_dicts, as_str, field_value
from scrimp.providers.json_spans import (
    Splice,
    add_member,
    locate,
    set_field,
    span_in_field,
    span_in_message,
    splice,
    to_json,
)

MAX_MARKS = 4
SHORT, LONG = "5m", "1h"
_UNMARKABLE = ("thinking", "redacted_thinking")


def marks_of(conversation: Conversation) -> list[str]:
    """The lifetime of each of the client's marks, in the prompt's order. The automatic one counts too."""
    preamble = conversation.preamble
    marks = [*_field_marks(preamble.tools), *_field_marks(preamble.system)]
    marks += [
        mark for message in conversation.messages if message.cache_marks for mark in message.cache_marks
    ]
    automatic = as_dict(field_value(conversation.fields, "cache_control"))
    return [*marks, automatic.get("ttl", SHORT)] if automatic else marks


def asks_for_long(conversation: Conversation) -> bool:
    """For the history, whatever it asks for the system prompt."""
    last = next((message for message in reversed(conversation.messages[-8:]) if message.cache_marks), None)
    if automatic := as_dict(field_value(conversation.fields, "cache_control")):
        return automatic.get("ttl") == LONG
    return last.cache_marks[-1] == LONG if last else conversation.preamble.long_cache


@lru_cache(maxsize=16)
def _field_marks(field: Field | None) -> tuple[str, ...]:
    marks = (as_dict(block.get("cache_control")) for block in as_dicts(field.value if field else None))
    return tuple(mark.get("ttl", SHORT) for mark in marks if mark)


def nearest_markable(conversation: Conversation, index: int) -> int | None:
    """The last message up to `index` that may carry a mark."""
    backwards = range(index, -1, -1)
    return next((at for at in backwards if _takes_mark(json.loads(conversation.messages[at].raw))), None)


def mark_message(conversation: Conversation, index: int, ttl: str = SHORT) -> list[Splice]:
    """Nothing where the message cannot take a mark, or has one."""
    message = conversation.messages[index]
    if message.cache_marks or not _takes_mark(item := json.loads(message.raw)):
        return []
    if isinstance(item["content"], str):
        return _as_marked_block(span_in_message(conversation, index, ("content",)), ttl)
    start, _ = span_in_message(conversation, index, ("content", len(item["content"]) - 1))
    return [add_member(conversation.body, start, "cache_control", _mark(ttl))]


def mark_system(conversation: Conversation) -> list[Splice]:
    system = field_value(conversation.fields, "system")
    if not _can_be_marked(system):
        return []
    if isinstance(system, str):
        return _as_marked_block(span_in_field(conversation, "system"), SHORT)
    start, _ = span_in_field(conversation, "system", (len(system) - 1,))
    return [add_member(conversation.body, start, "cache_control", _mark(SHORT))]


def marks_history(conversation: Conversation, among_last: int = 8) -> bool:
    latest = conversation.messages[-among_last:]
    return "cache_control" in conversation.fields or any(message.cache_marks for message in latest)


def lengthened(conversation: Conversation, splices: Sequence[Splice] = ()) -> list[Splice]:
    """Add to `splices` those that make every mark long, also within one that replaces the tools."""
    at = conversation.field_offsets.get("tools")
    tools = next((one for one in splices if one.start == at), None)
    together = [*splices, *_lengthening(conversation)]
    if tools is None:
        return together
    outside = [one for one in together if not tools.start <= one.start < tools.end]
    return [*outside, tools._replace(replacement=_tools_remarked(tools.replacement))]


def _lengthening(conversation: Conversation) -> Iterator[Splice]:
    fields, offsets = conversation.fields, conversation.field_offsets
    if (automatic := as_dict(field_value(fields, "cache_control"))) and automatic.get("ttl") != LONG:
        yield set_field(conversation, "cache_control", automatic | {"ttl": LONG})
    changed = [(offsets[key], _field_remarked(fields[key])) for key in ("tools", "system") if key in fields]
    for message, at in zip(conversation.messages, conversation.offsets, strict=True):
        if any(mark != LONG for mark in message.cache_marks):
            changed.append((at, _remarked(message.raw, json.loads(message.raw).get("content"), ("content",))))
    for at, splices in changed:
        yield from (Splice(at + start, at + end, mark) for start, end, mark in splices)


def lifetime_fitting(conversation: Conversation, index: int) -> str:
    """For a new mark on the message at `index`. No long mark may follow a short one."""
    later = (mark for message in conversation.messages[index + 1 :] for mark in message.cache_marks)
    return next(later, None) or [SHORT, *marks_of(conversation)][-1]


@lru_cache(maxsize=16)
def _tools_remarked(raw: bytes) -> bytes:
    return splice(raw, _remarked(raw, json.loads(raw), ()))


@lru_cache(maxsize=16)
def _field_remarked(field: Field) -> list[Splice]:
    return _remarked(field.raw, field.value, ())


def _remarked(raw: bytes, blocks: object, path: JsonPath) -> list[Splice]:
    splices = []
    for index, block in enumerate(as_dicts(blocks)):
        if (mark := as_dict(block.get("cache_control"))) and mark.get("ttl") != LONG:
            splices.append(
                Splice(*locate(raw, (*path, index, "cache_control")), to_json(mark | {"ttl": LONG}))
            )
        splices += _remarked(raw, block.get("content"), (*path, index, "content"))
    return splices


def _takes_mark(item: object) -> bool:
    """The provider refuses a mark on a message that it will clear after the turn."""
    message = as_dict(item)
    return message.get("clear_at") in (None, "never") and _can_be_marked(message.get("content"))


def _can_be_marked(content: object) -> bool:
    last = {"text": content} if isinstance(content, str) else [{}, *as_dicts(content)][-1]
    is_blank = "text" in last and not as_str(last["text"]).strip()
    return bool(last) and not is_blank and last.get("type") not in _UNMARKABLE and "cache_control" not in last


def _as_marked_block(span: tuple[int, int], ttl: str) -> list[Splice]:
    """To the provider a string and one text block are the same."""
    closing = b',"cache_control":' + to_json(_mark(ttl)) + b"}]"
    return [Splice(span[0], span[0], b'[{"type":"text","text":'), Splice(span[1], span[1], closing)]


def _mark(ttl: str) -> Json:
    return {"type": "ephemeral"} if ttl == SHORT else {"type": "ephemeral", "ttl": ttl}

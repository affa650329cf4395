"""Find where JSON values lie in a body, so that one can be replaced and no other byte touched."""

import codecs
import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from scrimp.core.conversation import Conversation, JsonPath, Message

DEEPEST = 200  # levels. Python's own limit moves with its version and its stack, and a pin's key must not

_SPACE = re.compile(rb"[ \t\r\n]*")
_AFTER_VALUE = re.compile(rb"[ \t\r\n]*([,\]}])[ \t\r\n]*")
_KEY = re.compile(rb'"((?:[^"\\\x00-\x1f]|\\.)*+)"[ \t\r\n]*:[ \t\r\n]*')
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_BRACKETS = re.compile(rb'(?:[^"\[\]{}]++|%b)*+(?:([\[{]++)|([\]}]++))' % _STRING.pattern, re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER_TAIL = 3  # "1e+" parses as 1, so a value this near a window's edge may be cut short
_FIRST_WINDOW = 4096
# The standard parser is the one that keeps lone surrogates and huge integers.
_parse = json.JSONDecoder().raw_decode


class NotJsonError(Exception):
    pass


class WrongShapeError(Exception):
    """The body is JSON, but not what its route takes."""


class Splice(NamedTuple):
    start: int
    end: int
    replacement: bytes


def skip_space(body: bytes, at: int) -> int:
    match = _SPACE.match(body, at)
    return match.end() if match else at


def value_at(body: bytes, start: int) -> tuple[Any, int]:
    """The value that begins at `start`, and its end. The work follows its size, not the body's."""
    window = _FIRST_WINDOW
    while True:
        text, is_all = _decoded(memoryview(body)[start : start + window], start + window >= len(body))
        try:
            value, length = _parse(text)
            if is_all or length + _NUMBER_TAIL <= len(text):
                return value, start + _byte_length(text, length)
        except json.JSONDecodeError as error:
            if is_all:
                raise NotJsonError(error.msg) from None
        except (ValueError, RecursionError) as error:
            raise NotJsonError(type(error).__name__) from None
        window *= 8


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = [one for one in level if isinstance(one, dict | list)]
        if not containers:
            return False
        level = [inner for one in containers for inner in (one.values() if isinstance(one, dict) else one)]
    return True


def end_unread(body: bytes, start: int) -> int:
    """The end of a string, array or object that `value_at` refuses, told by its quotes and brackets."""
    if match := _STRING.match(body, start):
        return match.end()
    at, depth = start, 0
    while body.startswith((b"[", b"{"), start) and (match := _BRACKETS.match(body, at)):
        at = match.end()
        depth += len(match[1] or b"") - len(match[2] or b"")
        if depth <= 0:
            return at + depth
    raise NotJsonError("expected a whole value")


def _decoded(data: memoryview, is_all: bool) -> tuple[str, bool]:
    """A byte that is no UTF-8 ends the text: it may lie beyond the value, which is then still good."""
    try:
        return codecs.utf_8_decode(data, "surrogatepass", is_all)[0], is_all
    except UnicodeDecodeError as error:
        return codecs.utf_8_decode(data[: error.start], "surrogatepass", True)[0], True


def _byte_length(text: str, length: int) -> int:
    return length if text.isascii() else len(text[:length].encode("utf-8", "surrogatepass"))


def walk_object(body: bytes, start: int, visit: Callable[[str, int], int]) -> int:
    """Call `visit(key, value's start)` for each member. It returns the value's end, and this the object's."""

    def member(at: int) -> int:
        match = _KEY.match(body, at)
        if not match:
            raise NotJsonError("expected a key")
        key = value_at(body, at)[0] if b"\\" in match[1] else match[1].decode(errors="replace")
        return visit(key, match.end())

    return _walk(body, start, b"{", b"}", member)


def walk_array(body: bytes, start: int, visit: Callable[[int], int]) -> int:
    return _walk(body, start, b"[", b"]", visit)


def _walk(body: bytes, start: int, opening: bytes, closing: bytes, visit: Callable[[int], int]) -> int:
    if not body.startswith(opening, start):
        value_at(body, start)  # tells bad JSON from good JSON of another kind
        raise WrongShapeError(f"expected {opening.decode()}")
    at = skip_space(body, start + 1)
    if body.startswith(closing, at):
        return at + 1
    while match := _AFTER_VALUE.match(body, visit(at)):
        if match[1] == closing:
            return match.end(1)
        if match[1] != b",":
            break
        at = match.end()
    raise NotJsonError(f"expected a comma or {closing.decode()}")


def locate(raw: bytes, path: JsonPath) -> tuple[int, int]:
    """The span of the value at `path`. Of duplicate keys the last counts, as it does for a parser."""
    span = 0, len(raw)
    for step in path:
        span = _members(raw, span[0])[step] if isinstance(step, str) else _items(raw, span[0])[step]
    return span


def _members(raw: bytes, start: int) -> dict[str, tuple[int, int]]:
    spans = {}

    def visit(key: str, at: int) -> int:
        spans[key] = at, value_at(raw, at)[1]
        return spans[key][1]

    walk_object(raw, start, visit)
    return spans


def _items(raw: bytes, start: int) -> list[tuple[int, int]]:
    spans = []

    def visit(at: int) -> int:
        spans.append((at, value_at(raw, at)[1]))
        return spans[-1][1]

    walk_array(raw, start, visit)
    return spans


def to_json(value: object) -> bytes:
    """Compact UTF-8, as the agents write it; only a lone surrogate needs an escape."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def splice(body: bytes, splices: Iterable[Splice]) -> bytes:
    view, at = memoryview(body), 0
    pieces: list[bytes | memoryview] = []
    for start, end, replacement in sorted(splices, key=lambda one: one[:2]):
        if start < at:
            raise ValueError("two edits overlap")
        pieces += (view[at:start], replacement)
        at = end
    return b"".join([*pieces, view[at:]]) if pieces else body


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
    start, end = conversation.messages[index].cached(_locate_in, path)
    return conversation.offsets[index] + start, conversation.offsets[index] + end


def _locate_in(message: Message, path: JsonPath) -> tuple[int, int]:
    return locate(message.raw, path)


def insert_after(conversation: Conversation, index: int, message: object) -> Splice:
    """Put a new message after the one at `index`."""
    end = conversation.offsets[index] + len(conversation.messages[index].raw)
    return Splice(end, end, b"," + to_json(message))


def span_in_field(conversation: Conversation, key: str, path: JsonPath = ()) -> tuple[int, int]:
    start, end = locate(conversation.fields[key].raw, path)
    return conversation.field_offsets[key] + start, conversation.field_offsets[key] + end

"""Large JSON: its shape and its first items stay, and so does any item that reports a failure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from scrimp.codecs.commands import Kind
from scrimp.codecs.focus import Focus
from scrimp.codecs.fold import HUGE, Fold
from scrimp.codecs.reading import Reading

_LARGE = 2000  # characters
_ITEMS_KEPT = 3
_KEYS_KEPT = 40
_FAILED_ITEMS_KEPT = 20
_MAX_STRING_LENGTH = 200
_MAX_PROSE_LENGTH = 4000
_PROSE_KEYS = ("body", "description", "message", "text")  # written to be read
_FAILED = re.compile(
    r'(?i):\s*"(error|fail(ed|ure)?|fatal|critical)\b|"(error|exception)s?":\s*(\[\s*)?("[^"]|\{\s*")'
)


class LargeJson:
    name = "json"
    largest = HUGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        is_data_file = reading.whole_file.endswith(".json") and not focus.is_about(reading.whole_file)
        if len(reading.text) < _LARGE or not (is_data_file or reading.is_only(Kind.OUTPUT, Kind.DATA)):
            return
        lines = reading.content
        for index in reading.body:
            if len(lines[index]) > _LARGE and lines[index].startswith(("{", "[")):
                yield from _sketched(index, lines[index])
        yield from _later_items(reading)


def _sketched(index: int, line: str) -> Iterator[Fold]:
    try:
        sketch = json.dumps(_abridged(json.loads(line)), ensure_ascii=False, separators=(",", ":"))
    except (ValueError, RecursionError):
        return
    if len(sketch) < len(line) * 0.7:
        yield Fold(index, index + 1, f"JSON, abridged at each …: {sketch}", doubt=0.4, quotes_failures=True)


def _abridged(value: Any, longest: int = _MAX_STRING_LENGTH) -> Any:
    match value:
        case str() if len(value) > longest:
            return f"{value[:longest]}… {len(value) - longest} more characters"
        case list() if len(value) > _ITEMS_KEPT + 1:
            rest = value[_ITEMS_KEPT:]
            failed = [item for item in rest if _FAILED.search(json.dumps(item))]
            kept = [_abridged(item) for item in value[:_ITEMS_KEPT]]
            kept.append(f"… {len(rest)} more items" + f"; {len(failed)} report a failure:" * bool(failed))
            return kept + [_abridged(item) for item in failed[:_FAILED_ITEMS_KEPT]]
        case list():
            return [_abridged(item) for item in value]
        case dict():
            pairs = list(value.items())
            failing = [pair for pair in pairs[_KEYS_KEPT:] if _FAILED.search(json.dumps(dict([pair])))]
            shown = pairs[:_KEYS_KEPT] + failing[:_FAILED_ITEMS_KEPT]
            members = {key: _abridged(item, _longest(key)) for key, item in shown}
            more = len(value) - len(members)
            return members | {"…": f"{more} more keys"} if more else members
    return value


def _longest(key: str) -> int:
    return _MAX_PROSE_LENGTH if key in _PROSE_KEYS else _MAX_STRING_LENGTH


def _later_items(reading: Reading) -> Iterator[Fold]:
    """In indented JSON, an array's items are the blocks at the indent of its first."""
    lines, index = reading.content, reading.body.start
    while index + 1 < reading.body.stop:
        items = _items(lines, index + 1, reading.body.stop) if lines[index].rstrip().endswith("[") else []
        if len(items) <= _ITEMS_KEPT + 2:
            index += 1
            continue
        for start, stop in items[_ITEMS_KEPT:]:
            if not _FAILED.search("\n".join(lines[start:stop])):
                yield Fold(start, stop, "more items of this array", doubt=0.4)
        index = items[-1][1]


def _items(lines: list[str], first: int, end: int) -> list[tuple[int, int]]:
    indent = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
    starts, at = [], first
    while indent and at < end and lines[at].startswith(indent):
        if lines[at][len(indent) : len(indent) + 1] not in " \t]}":
            starts.append(at)
        at += 1
    return list(zip(starts, [*starts[1:], at], strict=False))

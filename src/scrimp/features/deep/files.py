"""Bold cuts of whole files, diffs and JSON. A ranged read is never outlined."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import msgspec

from scrimp.codecs.focus import Focus, base_name
from scrimp.codecs.fold import HUGE, LARGE, Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading
from scrimp.syntax.source import Definition, definitions, language_of

_MIN_FILE_LINES = 80
_MIN_BODY_LINES = 5
_HAS_BODY = ("function", "method", "constant")
_CLOSES = re.compile(r"\s*[)\]}]+[;,]?\s*")
_DOCSTRING = re.compile(r'\s*[rR]?("""|\'\'\')')
_TO_BE_FOLLOWED = re.compile(
    r"plan|spec|task|todo|prompt|instruction|requirement|contributing", re.IGNORECASE
)

_GENERATED = re.compile(
    r"(\.lock|-lock\.(json|yaml)|\.lockb|go\.sum|\.min\.(js|css)|\.map|\.snap|\.svg|\.pb\.go|_pb2\.pyi?"
    r"|[._](gen|generated)\.\w+)$|/(dist|vendor|node_modules|generated|__generated__)/"
)
_SAYS_GENERATED = re.compile(r"@generated|Code generated .*DO NOT EDIT")
_MIN_HUNK_LINES = 8
_MIN_DIFF_RUN = 7
_LARGE_DIFF = 4000  # characters

_ENCODER = msgspec.json.Encoder()
_LARGE_JSON = 2000  # characters
_ITEMS_KEPT = 3
_KEYS_KEPT = 40
_FAILED_ITEMS_KEPT = 20
_MAX_STRING_LENGTH = 200
_MAX_PROSE_LENGTH = 4000
_PROSE_KEYS = ("body", "description", "message", "text")  # written to be read
_FAILED_ITEM = re.compile(
    r'(?i):\s*"(error|fail(ed|ure)?|fatal|critical)\b|"(error|exception)s?":\s*(\[\s*)?("[^"]|\{\s*")'
    r'|"(ok|success|passed|healthy)":\s*false'
)


def _definitions_in(reading: Reading, language: str) -> Sequence[Definition]:
    body = reading.body
    if len(body) < _MIN_FILE_LINES:
        return ()
    return definitions("\n".join(reading.content[body.start : body.stop]), language)


class SourceOutline:
    """Keeps imports, types, comments and signatures, and every definition that the conversation names."""

    name = "outline"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        language = language_of(reading.whole_file)
        if not language or language in ("markdown", "rst"):
            return
        offset, covered = reading.body.start, 0
        for definition in _definitions_in(reading, language):
            if definition.kind not in _HAS_BODY or definition.first_line <= covered:
                continue
            covered = definition.last_line
            if focus.mentions([definition.name.rpartition("::")[2]]):
                continue
            start, stop = offset + definition.body_line, offset + definition.last_line
            if start < stop and _DOCSTRING.match(reading.content[start]):
                start += 1
            if _CLOSES.fullmatch(reading.content[stop - 1]):
                stop -= 1
            if stop - start >= _MIN_BODY_LINES:
                yield Fold(start, stop, f"in {definition.name}", 0.3 + 0.7 * focus.overlap(definition.name))


class MarkdownSections:
    """Keeps every heading, and the line under it."""

    name = "sections"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        path = reading.whole_file
        # A document that the user points at, or a plan, is read to be followed.
        if language_of(path) != "markdown" or focus.is_about(path) or _TO_BE_FOLLOWED.search(path):
            return
        headings, offset = _definitions_in(reading, "markdown"), reading.body.start
        ends = [*(offset + heading.first_line - 1 for heading in headings[1:]), reading.body.stop]
        for heading, stop in list(zip(headings, ends, strict=False))[1:]:
            filled = (at for at in range(offset + heading.body_line, stop) if reading.content[at].strip())
            lead = next(filled, stop)
            start = lead if lead < stop and reading.content[lead].startswith("```") else lead + 1
            if stop - start >= _MIN_BODY_LINES and (overlap := focus.overlap(heading.name)) < 1:
                yield Fold(start, stop, "in this section", 0.3 + 0.7 * overlap)


class GeneratedDiffs:
    """Folds the hunks of a generated or deleted file."""

    name = "generated"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        lines = reading.content
        for path, header, start, stop in _diffed_files(reading, focus):
            added, removed = (sum(line[:1] == sign for line in lines[start:stop]) for sign in "+-")
            if _GENERATED.search(path) or any(map(_SAYS_GENERATED.search, lines[start : start + 6])):
                yield Fold(start, stop, doubt=0.1, summary=f"a generated file, +{added} -{removed}")
            elif lines[header + 1].startswith("deleted file"):
                yield Fold(start, stop, doubt=0.2, summary=f"a deleted file, -{removed}")


class LargeDiff:
    """Keeps every header, and every line that was added."""

    name = "diff"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        lines = reading.content
        if any("--word-diff" in command or "--color-words" in command for command in reading.intent.commands):
            return  # there a changed line looks like an unchanged one
        for _, _, start, stop in _diffed_files(reading, focus) if len(reading.text) >= _LARGE_DIFF else ():
            labels = {" ": "unchanged", "-": "removed"}
            for sign, group in groupby(range(start, stop), lambda index: lines[index][:1]):
                run = list(group)
                if sign in labels and len(run) >= _MIN_DIFF_RUN:
                    doubt = 0.2 if sign == " " else 0.5
                    yield Fold(run[1], run[-1], labels[sign], doubt)


def _diffed_files(reading: Reading, focus: Focus) -> Iterator[tuple[str, int, int, int]]:
    """Each file's path, its header, and the start and stop of its hunks."""
    lines = reading.content
    for header in reading.body if reading.has_diff else ():
        if lines[header].startswith("diff --git "):
            start, stop = _hunks(lines, header, reading.body.stop)
            path = lines[header].rstrip().rpartition(" ")[2]
            if stop - start >= _MIN_HUNK_LINES and not focus.is_named_by_user(base_name(path)):
                yield path, header, start, stop


def _hunks(lines: list[str], header: int, end: int) -> tuple[int, int]:
    start = header + 1
    while start < end and not lines[start].startswith(("@@ ", "diff --git ")):
        start += 1
    stop = start
    while stop < end and lines[stop].startswith(("@@ ", "+", "-", " ", "\\")):
        stop += 1
    return start, stop


class LargeJson:
    """Keeps the shape of large JSON, its first items, and any item that reports a failure."""

    name = "json"
    largest = HUGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        is_data_file = reading.whole_file.endswith(".json") and not focus.is_about(reading.whole_file)
        if len(reading.text) < _LARGE_JSON or not (is_data_file or reading.is_only(Kind.OUTPUT, Kind.DATA)):
            return
        lines = reading.content
        for index in reading.body:
            if len(lines[index]) > _LARGE_JSON and lines[index].startswith(("{", "[")):
                yield from _sketched(index, lines[index])
        yield from _later_items(reading)


def _sketched(index: int, line: str) -> Iterator[Fold]:
    try:
        sketch = _ENCODER.encode(_abridged(json.loads(line, parse_float=_number, parse_int=_number))).decode()
    except (ValueError, RecursionError):
        return
    if len(sketch) < len(line) * 0.7:
        yield Fold(
            index, index + 1, doubt=0.4, summary=f"JSON, abridged at each …: {sketch}", quotes_failures=True
        )


def _number(text: str) -> msgspec.Raw:
    """Keep a number's own digits, which parsing would round."""
    return msgspec.Raw(text.encode())


def _abridged(value: Any, longest: int = _MAX_STRING_LENGTH) -> Any:
    match value:
        case str() if len(value) > longest:
            return f"{value[:longest]}… {len(value) - longest} more characters"
        case list() if len(value) > _ITEMS_KEPT + 1:
            rest = value[_ITEMS_KEPT:]
            failed = [item for item in rest if _FAILED_ITEM.search(_ENCODER.encode(item).decode())]
            kept = [_abridged(item) for item in value[:_ITEMS_KEPT]]
            kept.append(f"… {len(rest)} more items" + f"; {len(failed)} report a failure:" * bool(failed))
            return kept + [_abridged(item) for item in failed[:_FAILED_ITEMS_KEPT]]
        case list():
            return [_abridged(item) for item in value]
        case dict():
            pairs = list(value.items())
            failing = [
                pair
                for pair in pairs[_KEYS_KEPT:]
                if _FAILED_ITEM.search(_ENCODER.encode(dict([pair])).decode())
            ]
            shown = pairs[:_KEYS_KEPT] + failing[:_FAILED_ITEMS_KEPT]
            members = {key: _abridged(item, _max_length(key)) for key, item in shown}
            more = len(value) - len(members)
            return members | {"…": f"{more} more keys"} if more else members
    return value


def _max_length(key: str) -> int:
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
            if not _FAILED_ITEM.search("\n".join(lines[start:stop])):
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

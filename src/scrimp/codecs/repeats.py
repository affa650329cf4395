"""Runs of lines that the request already shows. Folding one withholds nothing.

A fold follows a line that stays, its anchor, and names its source. The reader takes the latest source of
that name that shows the anchor, finds the anchor's first place in it, and reads on from there.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from scrimp.codecs.focus import base_name
from scrimp.codecs.fold import Fold
from scrimp.codecs.intent import Intent, Kind
from scrimp.codecs.reading import Reading
from scrimp.core.conversation import ToolCall, strings_in

MIN_RUN = 10  # lines, with the anchor
_MIN_FOLD_LENGTH = 200  # characters; a marker takes about 70
_MIN_ANCHOR_LENGTH = 12  # characters; a closing brace matches anywhere
_MAX_COMMAND_LENGTH = 50
_OLD_TEXT_KEYS = re.compile(r"old|search", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Source:
    """Earlier text about the same file or command, which a new result may point at."""

    key: bytes
    name: str
    lines: Sequence[str]  # as the tool gave them
    shown: Sequence[str | None]  # None for a line that is folded there
    replaced: Sequence[str] = ()  # the texts that an edit took out
    is_usable: bool = True  # if not, it only bars the anchors that a reader would find in it first


def name_of(call: ToolCall, intent: Intent) -> str:
    """Return what a marker calls the result of a call."""
    if intent.kinds == {Kind.READ} and len(set(intent.paths)) == 1:
        return f"your earlier read of {base_name(intent.paths[0])}"
    if not intent.commands:
        return f"the earlier result of {call.name}"
    command = " ".join("; ".join(intent.commands).split())
    return (
        f"the earlier output of `{command[:_MAX_COMMAND_LENGTH]}{'…' * (len(command) > _MAX_COMMAND_LENGTH)}`"
    )


def result_source(key: bytes, name: str, reading: Reading, gaps: Iterable[tuple[int, int]]) -> Source:
    """Describe an earlier result. `gaps` count from 1, inclusive."""
    shown: list[str | None] = list(reading.content)
    for first, last in gaps:
        shown[first - 1 : last] = [None] * (last - first + 1)
    return Source(key, name, reading.content, shown)


def edit_source(call: ToolCall, intent: Intent) -> Source:
    """Describe what the model wrote in an edit or a patch."""
    written, replaced = [], []
    for is_old, text in _texts_of(call.arguments):
        lines = text.split("\n")
        if "*** Begin Patch" in text[:200]:
            written += [line[1:] for line in lines if not line.startswith("-")]
            replaced += [line[1:] for line in lines if line.startswith("-")]
        elif is_old:
            replaced.append(text)
        else:
            written += lines
    name = f"what you wrote to {', '.join(map(base_name, intent.edited_paths))}"
    return Source(call.digest, name, written, written, replaced)


def _texts_of(arguments: object) -> Iterator[tuple[bool, str]]:
    """Yield each string of a call, with whether its argument names old text."""
    if isinstance(arguments, dict):
        for name, value in arguments.items():
            if _OLD_TEXT_KEYS.match(name):
                yield from ((True, text) for text in strings_in(value))
            else:
                yield from _texts_of(value)
    elif isinstance(arguments, list):
        for item in arguments:
            yield from _texts_of(item)
    elif isinstance(arguments, str):
        yield False, arguments


def repeats(reading: Reading, sources: Sequence[Source]) -> list[Fold]:
    """Fold the runs that `sources`, newest first, or the result itself show already."""
    lines: list[str | None] = [
        line if index in reading.body and _has_next_number(reading, index) else None
        for index, line in enumerate(reading.content)
    ]
    folds: list[Fold] = []
    newer: set[str | None] = set()  # what newer sources show, by any name: a script may read a file too
    for source in sources:
        if source.is_usable:
            folds += _runs(reading, lines, source, newer)
        newer.update(source.shown)
        # An older source may match where this one differs. The reader must see that the text has gone back.
        for index in _departures(reading, source):
            lines[index] = None
    if not reading.shows_files:
        folds += [*_echoes(reading, lines), *_runs_within(reading, lines)]
    return folds


def _has_next_number(reading: Reading, index: int) -> bool:
    """Whether a reader can tell the line's number by counting, as it must for a folded line."""
    own, above = reading.numbers.get(index), reading.numbers.get(index - 1)
    return not reading.numbers or bool(own and (not above or above.number + 1 == own.number))


def _runs(
    reading: Reading, lines: list[str | None], source: Source, newer: set[str | None]
) -> Iterator[Fold]:
    """Yield the runs that a source shows. The lines of each become None in `lines`."""
    shown = source.shown
    first = {line: index for index, line in reversed(list(enumerate(shown)))}
    for at in range(len(lines) - MIN_RUN + 1):
        if (anchor := lines[at]) and anchor in first and anchor not in newer:
            length = _run_length(reading, lines, at, shown, range(first[anchor], len(shown)))
            yield from _fold(reading, lines, at, length, f"lines, the same as in {source.name}", source.key)


def _runs_within(reading: Reading, lines: list[str | None]) -> Iterator[Fold]:
    """Yield the runs that this same result shows further up."""
    first: dict[str, int] = {}
    for at, line in enumerate(reading.content):
        if (start := first.setdefault(line, at)) < at and lines[at]:
            length = _run_length(reading, lines, at, lines, range(start, at))
            for fold in _fold(reading, lines, at, length, "lines, the same as earlier in this output", b""):
                yield replace(fold, source=(start, start + length))


def _fold(
    reading: Reading, lines: list[str | None], anchor: int, length: int, what: str, key: bytes
) -> Iterator[Fold]:
    stop = anchor + length
    if length >= MIN_RUN and reading.size(anchor + 1, stop) >= _MIN_FOLD_LENGTH:
        lines[anchor:stop] = [None] * (stop - anchor)
        yield Fold(anchor + 1, stop, summary=f"{stop - anchor - 1} more {what}", withholds=False, needs=key)


def _echoes(reading: Reading, lines: list[str | None]) -> Iterator[Fold]:
    """Yield the runs of one line that is printed over and over."""
    at = 0
    for line, same in groupby(list(lines)):
        start, at = at, at + sum(1 for _ in same)
        if line and at - start > 3 and reading.size(start + 1, at) >= _MIN_FOLD_LENGTH:
            lines[start:at] = [None] * (at - start)
            yield Fold(start + 1, at, summary=f"the line above, {at - start - 1} more times", withholds=False)


def _departures(reading: Reading, source: Source) -> Iterator[int]:
    """Yield the lines at which the result parts from a source, and those that the source's edit replaced."""
    lines, pairs = reading.content, set(pairwise(source.lines))
    counts = Counter(lines)
    telling = {line for line in source.lines if counts[line] == 1 and len(line.strip()) >= _MIN_ANCHOR_LENGTH}
    for index, pair in enumerate(pairwise(lines)):
        if pair not in pairs and not telling.isdisjoint(pair):
            yield from (index, index + 1)
    text = "\n".join(lines) if source.replaced else ""
    for old in source.replaced:
        if len(old.strip()) > 2 and (at := text.find(old)) >= 0:
            start = text.count("\n", 0, at)
            yield from range(start, start + old.count("\n") + 1)


def _run_length(
    reading: Reading, lines: Sequence[str | None], anchor: int, old: Sequence[str | None], span: range
) -> int:
    """Count the lines from `anchor` on that `old` shows in `span`, up to a failure, which is shown again."""
    length = 0
    if len(reading.content[anchor].strip()) >= _MIN_ANCHOR_LENGTH:
        for at, index in zip(range(anchor, len(lines)), span, strict=False):
            if lines[at] is None or lines[at] != old[index] or at in reading.failures:
                break
            length += 1
    return length

"""Searches and listings: every file or folder stays in view, with its first few lines."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from scrimp.codecs.commands import Kind
from scrimp.codecs.focus import Focus
from scrimp.codecs.fold import LARGE, Fold
from scrimp.codecs.prefixes import hit_path
from scrimp.codecs.reading import Reading

_FEWEST_HITS = 5
_HITS_KEPT = 1
_FEWEST_ENTRIES = 30
_ENTRIES_KEPT = 4
_SHORTEST_FOLD = 2
_MAX_LANDMARKS = 20
_LONG_LINE = 500
_HUGE_LINE = 20_000  # where the line is all that there is
_PREVIEW = 160


class ManyHits:
    name = "hits"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if Kind.SEARCH not in reading.intent.kinds or len(reading.body) < _FEWEST_HITS:
            return
        for path, group in groupby(reading.body, _Paths(reading).of):
            lines = list(group)
            start, stop = lines[0] + _HITS_KEPT, lines[-1] + 1
            if path and stop - start >= _SHORTEST_FOLD:
                yield Fold(start, stop, doubt=0.7 if focus.is_about(path) else 0.4, is_divisible=True)


class _Paths:
    """Tells which file each line comes from, when asked in order. Context lines go with their hit."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._path = reading, ""
        self._beside_reads = Kind.READ in reading.intent.kinds

    def of(self, index: int) -> str:
        line = self._reading.lines[index]
        if not (self._path and (line == "--" or line.startswith((f"{self._path}:", f"{self._path}-")))):
            path = hit_path(line)
            is_sure = not self._beside_reads or line[len(path) + 1 : len(path) + 2].isdigit()
            self._path = path if is_sure else ""
        return self._path


class LongListing:
    name = "listing"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.LISTING, Kind.SEARCH) or len(reading.body) < _FEWEST_ENTRIES:
            return

        def folder(index: int) -> str:
            line = reading.lines[index]
            return "" if focus.is_about(line) else _folder(line)

        for parent, group in groupby(reading.body, folder):
            lines = list(group)
            start, stop = lines[0] + _ENTRIES_KEPT, lines[-1] + 1
            if parent and stop - start >= _SHORTEST_FOLD:
                yield Fold(start, stop, "more in this folder", doubt=0.3 + 0.7 * focus.overlap(parent))


def landmarks(reading: Reading) -> set[int]:
    """The first line of each file or folder, where they are few enough to take in."""
    if len(reading.text) > LARGE or not reading.is_only(Kind.LISTING, Kind.SEARCH):
        return set()
    firsts: dict[str, int] = {}
    for index in reading.body:
        line = reading.lines[index]
        if place := hit_path(line) or _folder(line):
            firsts.setdefault(place, index)
        if len(firsts) > _MAX_LANDMARKS:
            return set()
    return set(firsts.values())


def _folder(line: str) -> str:
    return "" if ":" in line or " " in line else line.rstrip("/").rpartition("/")[0]


class LongLines:
    """Minified code, source maps and logged payloads, which a search or a command dragged in."""

    name = "long_line"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.SEARCH, Kind.OUTPUT, Kind.LISTING) or reading.has_diff:
            return
        for index in reading.body:
            line = reading.lines[index]
            if len(line) > _LONG_LINE and (len(reading.body) > 1 or len(line) > _HUGE_LINE):
                yield Fold(
                    index, index + 1, f"{len(line)} characters, beginning {line[:_PREVIEW]}", doubt=0.2
                )

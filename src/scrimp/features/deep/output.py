"""Bold cuts of the output of commands, searches and listings."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise

from scrimp.codecs.focus import Focus
from scrimp.codecs.fold import HUGE, LARGE, Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.noise import alike_folds
from scrimp.codecs.reading import Reading, hit_path

_MIN_ALIKE = 8

_LONG_OUTPUT = 900  # characters
_HEAD, _TAIL = 150, 300  # characters that always stay; a summary comes last
_MIN_END_LINES = 2
_CHUNKS = 6

_MIN_HITS = 5
_HITS_KEPT = 1
_MIN_ENTRIES = 30
_ENTRIES_KEPT = 4
_MIN_FOLD_LINES = 2
_MAX_LANDMARKS = 20

_LONG_LINE = 500
_HUGE_LINE = 20_000  # where the line is all that there is
_PREVIEW = 160


class RepetitiveLog:
    """Folds lines that differ only in their numbers."""

    name = "alike"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.OUTPUT, Kind.DATA) or reading.shows_files or reading.has_diff:
            return
        yield from alike_folds(reading, reading.body, _MIN_ALIKE, doubt=0.1)


class LongOutput:
    """Keeps the head and the tail. The middle comes in a few folds, so that some of it can be kept."""

    name = "middle"
    largest = HUGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        body = reading.body
        # Files and diffs were asked for line by line, and have no middle that matters less.
        if reading.shows_files or reading.has_diff or reading.size(body.start, body.stop) < _LONG_OUTPUT:
            return
        start = next((at for at in body if reading.size(body.start, at + 1) > _HEAD), body.stop)
        stop = next((at for at in reversed(body) if reading.size(at, body.stop) > _TAIL), body.start) + 1
        start, stop = max(start, body.start + _MIN_END_LINES), min(stop, body.stop - _MIN_END_LINES)
        step = max(20, (stop - start) // _CHUNKS + 1)
        doubt = 0.9 if Kind.SEARCH in reading.intent.kinds else 0.6  # there it would hide whole files
        kept = _landmarks(reading)
        for first in range(start, stop, step):
            from_edge = min(first - start, max(0, stop - first - step)) / (stop - start)
            end = min(first + step, stop)
            for before, after in pairwise([first - 1, *sorted(at for at in kept if first <= at < end), end]):
                if before + 1 < after:
                    yield Fold(before + 1, after, doubt=doubt - from_edge / 2)


class ManyHits:
    """Keeps the first hit in each file of a search."""

    name = "hits"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if Kind.SEARCH not in reading.intent.kinds or len(reading.body) < _MIN_HITS:
            return
        for path, group in groupby(reading.body, _HitPaths(reading).of):
            lines = list(group)
            start, stop = lines[0] + _HITS_KEPT, lines[-1] + 1
            if path and stop - start >= _MIN_FOLD_LINES:
                yield Fold(start, stop, "more of this file", doubt=0.7 if focus.is_about(path) else 0.4)


class _HitPaths:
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
    """Keeps the first entries in each folder of a listing."""

    name = "listing"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.LISTING, Kind.SEARCH) or len(reading.body) < _MIN_ENTRIES:
            return

        def folder(index: int) -> str:
            line = reading.lines[index]
            return "" if focus.is_about(line) else _folder(line)

        for parent, group in groupby(reading.body, folder):
            lines = list(group)
            start, stop = lines[0] + _ENTRIES_KEPT, lines[-1] + 1
            if parent and stop - start >= _MIN_FOLD_LINES:
                yield Fold(start, stop, "more in this folder", doubt=0.3 + 0.7 * focus.overlap(parent))


def _landmarks(reading: Reading) -> set[int]:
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
    """Folds long lines, such as logged payloads, that a search or a command dragged in."""

    name = "long_line"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.SEARCH, Kind.OUTPUT, Kind.LISTING) or reading.has_diff:
            return
        for index in reading.body:
            line = reading.lines[index]
            if len(line) > _LONG_LINE and (len(reading.body) > 1 or len(line) > _HUGE_LINE):
                summary = f"a line of {len(line):,} characters, which begins {line[:_PREVIEW]}"
                yield Fold(index, index + 1, doubt=0.2, summary=summary)

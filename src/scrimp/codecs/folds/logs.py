"""The output of commands. Lines that report a failure are never part of a fold."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from scrimp.codecs.commands import Kind
from scrimp.codecs.failures import PASSED
from scrimp.codecs.focus import Focus
from scrimp.codecs.fold import HUGE, LARGE, Fold, runs_of
from scrimp.codecs.folds.searches import landmarks
from scrimp.codecs.reading import Reading

_FEWEST_PASSES = 3
_FEWEST_ALIKE = 8
_VARIES = re.compile(r"\b[0-9a-f]{7,}\b|[\d.]*\d|  +")
_SHAPE_WIDTH = 300

_LONG_OUTPUT = 900  # characters
_HEAD, _TAIL = 150, 300  # characters that always stay; a summary comes last
_FEWEST_END_LINES = 2
_CHUNKS = 6


class PassingTests:
    name = "passes"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.OUTPUT):
            return
        lines = reading.content
        passed = (index for index in reading.body if PASSED.fullmatch(lines[index][:_SHAPE_WIDTH]))
        for start, stop in runs_of(passed, _FEWEST_PASSES):
            yield Fold(start, stop, "passing tests or build steps", doubt=0)


class RepetitiveLog:
    """Lines that differ only in their numbers."""

    name = "alike"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.is_only(Kind.OUTPUT, Kind.DATA) or reading.shows_files or reading.has_diff:
            return
        lines = reading.content
        for shape, group in groupby(reading.body, lambda index: _VARIES.sub("", lines[index][:_SHAPE_WIDTH])):
            alike = list(group)
            # With no words in common they are a table, and its numbers are the point.
            if len(alike) >= _FEWEST_ALIKE and sum(map(str.isalpha, shape)) >= 4:
                yield Fold(alike[2], alike[-1], "like those above, but for their numbers", doubt=0.1)


class LongOutput:
    """Head and tail. The middle comes in a few parts, so that the price can keep some."""

    name = "middle"
    largest = HUGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        body = reading.body
        if not self._applies(reading) or reading.size(body.start, body.stop) < _LONG_OUTPUT:
            return
        start = next((at for at in body if reading.size(body.start, at + 1) > _HEAD), body.stop)
        stop = next((at for at in reversed(body) if reading.size(at, body.stop) > _TAIL), body.start) + 1
        start, stop = max(start, body.start + _FEWEST_END_LINES), min(stop, body.stop - _FEWEST_END_LINES)
        step = max(20, (stop - start) // _CHUNKS + 1)
        doubt = 0.9 if Kind.SEARCH in reading.intent.kinds else 0.6  # there it would hide whole files
        kept = landmarks(reading)
        for first in range(start, stop, step):
            from_edge = min(first - start, max(0, stop - first - step)) / (stop - start)
            end = min(first + step, stop)
            for before, after in pairwise([first - 1, *sorted(at for at in kept if first <= at < end), end]):
                if before + 1 < after:
                    yield Fold(before + 1, after, doubt=doubt - from_edge / 2, is_divisible=True)

    def _applies(self, reading: Reading) -> bool:
        """Files and diffs were asked for line by line, and have no middle that matters less."""
        return not reading.shows_files and not reading.has_diff

"""Diffs. Every file and hunk header stays in view, but for the hunks of a generated or deleted file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from scrimp.codecs.focus import Focus, base_name, is_test_file
from scrimp.codecs.fold import LARGE, Fold
from scrimp.codecs.reading import Reading

_GENERATED = re.compile(
    r"(\.lock|-lock\.(json|yaml)|\.lockb|go\.sum|\.min\.(js|css)|\.map|\.snap|\.svg|\.pb\.go|_pb2\.pyi?"
    r"|[._](gen|generated)\.\w+)$|/(dist|vendor|node_modules|generated|__generated__)/"
)
_SAYS_GENERATED = re.compile(r"@generated|Code generated .*DO NOT EDIT")
_SHORTEST_FOLD = 8
_SHORTEST_RUN = 7
_LARGE_DIFF = 4000  # characters


class GeneratedDiffs:
    name = "generated"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        lines = reading.content
        for path, header, start, stop in _files(reading, focus):
            added, removed = (sum(line[:1] == sign for line in lines[start:stop]) for sign in "+-")
            if _GENERATED.search(path) or any(map(_SAYS_GENERATED.search, lines[start : start + 6])):
                yield Fold(start, stop, f"generated file, +{added} -{removed}", doubt=0)
            elif lines[header + 1].startswith("deleted file"):
                yield Fold(start, stop, f"deleted file, -{removed}", doubt=0.2)


class LargeDiff:
    """Keeps what a reviewer reads first: the lines that others added to the code itself."""

    name = "diff"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        lines = reading.content
        for path, _, start, stop in _files(reading, focus) if len(reading.text) >= _LARGE_DIFF else ():
            labels = {" ": "unchanged", "-": "removed lines"}
            if base_name(path) in focus.edited_files:
                labels["+"] = "added lines, in a file that you edited"
            elif is_test_file(path):
                labels["+"] = "added test code"
            for sign, group in groupby(range(start, stop), lambda index: lines[index][:1]):
                run = list(group)
                if sign in labels and len(run) >= _SHORTEST_RUN:
                    doubt = 0.2 if sign == " " else 0.5
                    yield Fold(run[1], run[-1], labels[sign], doubt, is_divisible=True)


def _files(reading: Reading, focus: Focus) -> Iterator[tuple[str, int, int, int]]:
    """Each file's path, its header, and the start and stop of its hunks."""
    lines = reading.content
    for header in reading.body if reading.has_diff else ():
        if lines[header].startswith("diff --git "):
            start, stop = _hunks(lines, header, reading.body.stop)
            path = lines[header].rstrip().rpartition(" ")[2]
            if stop - start >= _SHORTEST_FOLD and not focus.is_named_by_user(base_name(path)):
                yield path, header, start, stop


def _hunks(lines: list[str], header: int, end: int) -> tuple[int, int]:
    start = header + 1
    while start < end and not lines[start].startswith(("@@ ", "diff --git ")):
        start += 1
    stop = start
    while stop < end and lines[stop].startswith(("@@ ", "+", "-", " ", "\\")):
        stop += 1
    return start, stop

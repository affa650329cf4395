"""Diffs: nobody reviews a lock file, a generated file, or the text of a file that was deleted."""

from __future__ import annotations

import re
from collections.abc import Iterator

from scrimp.codecs.focus import Focus, base_name
from scrimp.codecs.fold import LARGE, Fold
from scrimp.codecs.reading import Reading

_GENERATED = re.compile(
    r"(\.lock|-lock\.(json|yaml)|\.lockb|go\.sum|\.min\.(js|css)|\.map|\.snap|\.svg|\.pb\.go|_pb2\.pyi?"
    r"|[._](gen|generated)\.\w+)$|/(dist|vendor|node_modules|generated|__generated__)/"
)
_SAYS_GENERATED = re.compile(r"@generated|Code generated .*DO NOT EDIT")
_SHORTEST_FOLD = 8


class GeneratedDiffs:
    name = "diff"
    largest = LARGE

    def folds(self, reading: Reading, focus: Focus) -> Iterator[Fold]:
        if not reading.has_diff:
            return
        lines = reading.content
        for header in (index for index in reading.body if lines[index].startswith("diff --git ")):
            start, stop = _hunks(lines, header, reading.body.stop)
            path = lines[header].rstrip().rpartition(" ")[2]
            if stop - start < _SHORTEST_FOLD or focus.is_named_by_user(base_name(path)):
                continue
            added, removed = (sum(line[:1] == sign for line in lines[start:stop]) for sign in "+-")
            if _GENERATED.search(path) or any(map(_SAYS_GENERATED.search, lines[start : start + 6])):
                yield Fold(start, stop, f"generated file, +{added} -{removed}", doubt=0)
            elif lines[header + 1].startswith("deleted file"):
                yield Fold(start, stop, f"deleted file, -{removed}", doubt=0.3)


def _hunks(lines: list[str], header: int, end: int) -> tuple[int, int]:
    start = header + 1
    while start < end and not lines[start].startswith(("@@ ", "diff --git ")):
        start += 1
    stop = start
    while stop < end and lines[stop].startswith(("@@ ", "+", "-", " ", "\\")):
        stop += 1
    return start, stop

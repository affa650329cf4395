"""Runs of lines that the request already shows. Folding one withholds nothing."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from scrimp.codecs.fold import Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading

SHORTEST_RUN = 4
_MIN_FOLD_CHARS = 70  # a marker costs about 40
_SEED = 3  # lines that must match before a run is followed
_MAX_LINES_SEARCHED = 100_000
_MAX_STARTS_TRIED = 8
_TELLING_OPENING = 12  # characters; closing braces match anywhere
_HIDDEN = 0
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_HIT_PREFIX = re.compile(r"^(?:[^\s:]{1,300}?[:-])??\d+[:-]")


@dataclass(frozen=True, slots=True)
class Passage:
    """Text in the request, as one hash a line. Hashes hold within this process, and are never stored."""

    key: bytes
    label: str
    hashes: Sequence[int]


def written_passage(key: bytes, text: str) -> Passage:
    """Text that the model wrote, in an edit or a patch."""
    lines = text.split("\n")
    if "*** Begin Patch" in text[:200]:
        lines = [line[1:] for line in lines if not line.startswith("-")]
    return Passage(key, "as you wrote them above", _hashed(lines))


def said_passage(key: bytes, text: str) -> Passage:
    """Text in a message, such as a file that the user attached."""
    return Passage(key, "as in the message above", _hashed(_LINE_NUMBER.sub("", text).split("\n")))


def shown_passages(key: bytes, reading: Reading, gaps: Iterable[tuple[int, int]]) -> list[Passage]:
    """What a result shows. `gaps` count from 1, inclusive."""
    hashes = _hashed(reading.content)
    for first, last in gaps:
        hashes[first - 1 : last] = array("q", [_HIDDEN]) * (last - first + 1)
    passages = [Passage(key, "as shown above", hashes)]
    if reading.has_diff:  # it shows the new side of a file too
        pairs = zip(reading.content, hashes, strict=False)
        new_side = (shown and _hash(line[1:]) for line, shown in pairs if not line.startswith("-"))
        passages.append(Passage(key, "as in the diff above", array("q", new_side)))
    if Kind.SEARCH in reading.intent.kinds:  # with context, it shows runs of a file's lines
        pairs = zip(reading.content, hashes, strict=False)
        quoted = (shown and _hash(_HIT_PREFIX.sub("", line, count=1)) for line, shown in pairs)
        passages.append(Passage(key, "as in the search above", array("q", quoted)))
    return passages


def repeats(reading: Reading, earlier: Sequence[Passage], last_read: Reading | None = None) -> list[Fold]:
    """Fold the runs that are shown already. Each keeps its first line, by which the model finds the rest."""
    taken = bytearray(len(reading.lines))
    frame = (*range(reading.body.start), *range(reading.body.stop, len(taken)))
    for index in (*frame, *reading.failures, *(_changed_lines(reading, last_read) if last_read else ())):
        taken[index] = 1
    hashes = _hashed(reading.content)
    folds = list(_runs_in(hashes, earlier, reading, taken))
    if reading.has_diff:
        for sign in "+- ":
            signed = array(
                "q", (_hash(line[1:]) if line[:1] == sign else _HIDDEN for line in reading.content)
            )
            folds += _runs_in(signed, earlier, reading, taken)
    return [*folds, *_runs_within(hashes, reading, taken)]


def _changed_lines(reading: Reading, last_read: Reading) -> Iterator[int]:
    """Where a file differs from its last read. After a revert, an older copy above would hide the change."""
    old, new = last_read.content, reading.content
    onward = set(zip(old, old[1:], old[2:], old[3:], strict=False))
    openings = {lines[:-1] for lines in onward}
    for at, lines in enumerate(zip(new, new[1:], new[2:], new[3:], strict=False), _SEED):
        if lines not in onward and lines[:-1] in openings and sum(map(len, lines[:-1])) >= _TELLING_OPENING:
            yield at


def _runs_within(hashes: array[int], reading: Reading, taken: bytearray) -> Iterator[Fold]:
    """Runs that this same result shows further up."""
    shown = array("q", (_HIDDEN if is_taken else line for line, is_taken in zip(hashes, taken, strict=True)))
    starts: dict[tuple[int, ...], int] = {}
    at = 0
    while at < len(shown):
        start = starts.setdefault(tuple(shown[at : at + _SEED]), at)
        length = min(at - start, _common_length(shown, at, shown, start, taken)) if start < at else 0
        if fold := _folded(reading, at, length, Passage(b"", "as shown above", ())):
            yield replace(fold, source=(start, start + length))
            shown[at : at + length] = array("q", [_HIDDEN]) * length
        at += length if fold else 1


def _folded(reading: Reading, at: int, length: int, source: Passage) -> Fold | None:
    first, stop = at, at + length
    while first < stop and len(reading.content[first].strip()) < 4:  # a brace anchors nothing
        first += 1
    if stop - first < SHORTEST_RUN or reading.size(first + 1, stop) < _MIN_FOLD_CHARS:
        return None
    return Fold(first + 1, stop, source.label, withholds=False, needs=source.key)


def echoes(reading: Reading) -> Iterator[Fold]:
    """Fold one line that is printed over and over."""
    index = reading.body.start
    for _, same in groupby(reading.content[reading.body.start : reading.body.stop]):
        stop = index + sum(1 for _ in same)
        if stop - index > 3 and reading.size(index + 1, stop) >= _MIN_FOLD_CHARS:
            yield Fold(index + 1, stop, "the same as the line above", withholds=False)
        index = stop


def _runs_in(
    hashes: Sequence[int], earlier: Sequence[Passage], reading: Reading, taken: bytearray
) -> Iterator[Fold]:
    starts = _index(hashes, earlier)
    at = 0
    while starts and at < len(hashes):
        candidates = starts.get(tuple(hashes[at : at + _SEED]), ())
        lengths = [
            (_common_length(hashes, at, source.hashes, start, taken), source) for source, start in candidates
        ]
        length, source = max(lengths, key=lambda found: found[0], default=(0, None))
        if source and (fold := _folded(reading, at, length, source)):
            taken[fold.start - 1 : fold.stop] = b"\1" * (fold.stop - fold.start + 1)
            yield fold
            at += length
        else:
            at += 1


def _index(
    hashes: Sequence[int], earlier: Sequence[Passage]
) -> dict[tuple[int, ...], list[tuple[Passage, int]]]:
    """Where each seed of these lines occurs, newest passage first."""
    lines = set(hashes) - {_HIDDEN}
    seeds = set(zip(hashes, hashes[1:], hashes[2:], strict=False))
    starts: dict[tuple[int, ...], list[tuple[Passage, int]]] = {}
    searched = 0
    for passage in reversed(earlier):
        old = passage.hashes
        searched += len(old)
        if searched > _MAX_LINES_SEARCHED:
            break
        if len(lines.intersection(old)) < SHORTEST_RUN - 1:
            continue
        for start, seed in enumerate(zip(old, old[1:], old[2:], strict=False)):
            if seed in seeds and len(places := starts.setdefault(seed, [])) < _MAX_STARTS_TRIED:
                places.append((passage, start))
    return starts


def _common_length(new: Sequence[int], at: int, old: Sequence[int], start: int, taken: bytearray) -> int:
    length, longest = 0, min(len(new) - at, len(old) - start)
    while length < longest and _HIDDEN != new[at + length] == old[start + length] and not taken[at + length]:
        length += 1
    return length


def _hash(line: str) -> int:
    return hash(line) or 1  # the empty line hashes to 0


def _hashed(lines: Iterable[str]) -> array[int]:
    return array("q", [hash(line) or 1 for line in lines])

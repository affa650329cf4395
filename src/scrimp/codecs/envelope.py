"""Render a result with some of its lines folded, so that a model new to the form can read it.

Prefixes that say the same on line after line are shortened too: a file's line numbers, a search hit's path.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from scrimp.codecs.fold import Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.reading import Reading, hit_path, inside_frame
from scrimp.core.features import Recovery
from scrimp.core.references import split_lines

_OPENING = "[scrimp: "

_NUMBER_EVERY = 20
_CONTEXT_NUMBER = re.compile(r"-\d+-")
_NUMBERED_CONTEXT = re.compile(r"(\d{1,7})-")
_NUMBERED_HIT = re.compile(r"(\d{1,7})[-:]")
_LOOKS_NUMBERED = re.compile(r"\s*\d+(?:[\t→:|]|$)")


@dataclass(frozen=True, slots=True)
class RecoveryMethod:
    """How this request's model can get an original back."""

    recovery: Recovery = Recovery.NONE
    tool: str = ""
    options: str = ""

    def instruction(self, ref: str) -> str:
        return f"{'run' if self.recovery is Recovery.SHELL else 'call'} {self.to_original(ref)}"

    def to_original(self, ref: str) -> str:
        if self.recovery is Recovery.SHELL:
            return f"`{' '.join(filter(None, ('scrimp expand', ref, self.options)))}`"
        return f"{self.tool} with ref {ref}"


@dataclass(frozen=True, slots=True)
class Envelope:
    """A rendered result: a header, then its lines with a marker in place of each fold."""

    text: str
    folds: Sequence[Fold]

    @property
    def withholds(self) -> bool:
        return any(fold.withholds for fold in self.folds)


def is_envelope(text: str) -> bool:
    return _OPENING in text[:2000]


def render(
    reading: Reading,
    folds: Iterable[Fold],
    headings: dict[int, Heading],
    method: RecoveryMethod,
    ref: str,
    keeps_places: bool = False,
) -> Envelope:
    """Render the result. `keeps_places` leaves a blank for each folded line, so that none moves."""
    writer = _Writer(reading, headings)
    merged, at = _merged(folds), reading.body.start
    for fold in merged:
        writer.write(at, fold.start)
        writer.lines.append(_marker(reading, fold, ref))
        if keeps_places:
            writer.leave_blank(fold.start + 1, fold.stop)
        at = fold.stop
    writer.write(at, reading.body.stop)
    notes = writer.notes
    if any(not fold.withholds for fold in merged):
        notes.append("repeats folded")
    header = _header(notes, sum(fold.stop - fold.start for fold in merged if fold.withholds), method, ref)
    lines = [*reading.lines[: reading.body.start], header, *writer.lines, *reading.lines[reading.body.stop :]]
    return Envelope("\n".join(lines) + ("\n" if reading.text.endswith("\n") else ""), merged)


def stub_for(text: str, method: RecoveryMethod, ref: str) -> str:
    """What replaces an old result: its frame, and how to get the rest back."""
    lines = split_lines(text)
    body = inside_frame(lines)
    notice = f"{_OPENING}old result hidden, {len(body)} lines. If you need it, {method.instruction(ref)}]"
    return "\n".join([*lines[: body.start], notice, *lines[body.stop :]])


def _header(notes: list[str], hidden: int, method: RecoveryMethod, ref: str) -> str:
    if hidden:
        summary = "; ".join([f"{hidden} line{'s' * (hidden > 1)} hidden", *notes])
        return (
            f"{_OPENING}{summary}. If needed, {method.instruction(ref)}; add :A-B to the ref for lines A-B]"
        )
    summary = "; ".join(notes) or "colour and redrawn progress removed"
    if method.recovery is Recovery.NONE:
        return f"{_OPENING}{summary}]"
    return f"{_OPENING}{summary}. Original: {method.to_original(ref)}]"


def _marker(reading: Reading, fold: Fold, ref: str) -> str:
    own = _span(fold.start + 1, fold.stop)
    first, last = reading.file_line(fold.start), reading.file_line(fold.stop - 1)
    in_file = _span(first, last) if first and last and last - first == fold.stop - 1 - fold.start else own
    lines = "line" if fold.stop - fold.start == 1 else "lines"
    place = f"{lines} {own}" if in_file == own else f"file {lines} {in_file}"
    if not first and (reading.numbers or Kind.SEARCH in reading.intent.kinds):
        place = f"output {place}"  # the numbers on the lines around it count something else
    if not fold.withholds:
        return f"[… {place} {fold.label}]"
    where = "" if in_file == own else f" ({ref}:{own})"
    return f"[… {place} hidden{where}{': ' if fold.label else ''}{fold.label}]"


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"


def _merged(folds: Iterable[Fold]) -> list[Fold]:
    """Overlapping folds become one gap. It withholds if any of them does."""
    merged: list[Fold] = []
    for fold in sorted(folds, key=lambda fold: (fold.start, -fold.stop)):
        last = merged[-1] if merged else None
        if last and fold.stop <= last.stop:
            continue
        if (
            last
            and fold.start <= last.stop
            and (fold.withholds or last.withholds)
            and not _must_stay_apart(last, fold)
        ):
            hiding = [one for one in (last, fold) if one.withholds]
            label = hiding[0].label if len({one.label for one in hiding}) == 1 else ""
            merged[-1] = Fold(last.start, fold.stop, label)
        else:
            merged.append(replace(fold, start=max(fold.start, last.stop)) if last else fold)
    return merged


def _must_stay_apart(earlier: Fold, later: Fold) -> bool:
    """Whether neighbours must stay apart, since a label shows some of its text."""
    return earlier.stop == later.start and (earlier.is_quoting or later.is_quoting)


class _Writer:
    """Copies the lines that stay, shortens their prefixes, and notes for the header what it did."""

    def __init__(self, reading: Reading, headings: dict[int, Heading]) -> None:
        self._reading, self._headings = reading, headings
        self._drops_numbers = bool(reading.numbers) and not reading.edits_by_number
        self._drops_context_numbers = reading.has_search_context and not reading.edits_by_number
        self._heading: Heading | None = None
        self.lines: list[str] = []
        self.notes: list[str] = []

    def write(self, start: int, stop: int) -> None:
        reading = self._reading
        if not self._drops_numbers and not self._headings and not self._drops_context_numbers:
            self.lines += reading.lines[start:stop]
            return
        previous = ""
        for index in range(start, stop):
            line, heading = reading.lines[index], self._headings.get(index)
            if heading:
                if heading != self._heading:
                    self._note("hits grouped by file")
                    self.lines.append(heading.text)
                    previous = ""
                line = line[heading.width :]
            elif self._drops_numbers and _can_drop_number(reading, index, follows_previous=index > start):
                self._note(f"every {_NUMBER_EVERY}th line numbered")
                line = reading.content[index]
            if line != "--":
                self._heading = heading
            width = _context_number_width(line, previous) if self._drops_context_numbers else 0
            if width:
                self._note("context lines unnumbered")
            previous = line
            self.lines.append(line[width:])

    def leave_blank(self, start: int, stop: int) -> None:
        self._note("hidden lines are shown blank")
        self.lines += [f"{index + 1}\t" for index in range(start, stop)]

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


class Heading(NamedTuple):
    """A prefix that is shown once, above the lines that share it."""

    text: str
    width: int  # of the prefix that each line loses


def _can_drop_number(reading: Reading, index: int, follows_previous: bool) -> bool:
    """Whether the line can go without its number: it is counted from the one above."""
    own, previous = reading.numbers.get(index), reading.numbers.get(index - 1)
    return bool(
        own
        and previous
        and follows_previous
        and previous.number + 1 == own.number
        and own.number % _NUMBER_EVERY
        and index + 1 in reading.numbers
        and not _LOOKS_NUMBERED.match(reading.content[index])  # its text would pass for a number
    )


def _context_number_width(line: str, previous: str) -> int:
    """The width of a context line's number if it follows from the line above, or else 0."""
    own, above = _NUMBERED_CONTEXT.match(line), _NUMBERED_HIT.match(previous)
    if not own or not above or int(own[1]) != int(above[1]) + 1 or not int(own[1]) % _NUMBER_EVERY:
        return 0
    rest = line[own.end() :]
    is_ambiguous = rest == "--" or _NUMBERED_HIT.match(rest) or _LOOKS_NUMBERED.match(rest) or hit_path(rest)
    return 0 if is_ambiguous else own.end()


def headings(reading: Reading) -> dict[int, Heading]:
    """The heading of each search hit that shares its path with a neighbour."""
    if Kind.SEARCH not in reading.intent.kinds:
        return {}
    found, shared = _hit_headings(reading), {}
    indexes = (index for index, line in enumerate(reading.lines) if line != "--")
    for heading, group in groupby(indexes, found.get):
        if heading and len(members := list(group)) > 1:
            shared.update(dict.fromkeys(members, heading))
    return shared


def _hit_headings(reading: Reading) -> dict[int, Heading]:
    lines, found = reading.lines, {}
    beside_reads = Kind.READ in reading.intent.kinds  # then only `path:12:` is sure to be a hit
    for indexes in (reading.body, reversed(reading.body)):  # context lines stand on both sides of a hit
        path = ""
        for index in indexes:
            line = lines[index]
            if path and line.startswith(path) and _CONTEXT_NUMBER.match(line, len(path)):
                found[index] = Heading(path, len(path) + 1)
            elif index not in reading.numbers and (own := hit_path(line)):
                path = own
                if re.match(r"\d+:", line[len(path) + 1 : len(path) + 12]):
                    found[index] = Heading(path, len(path) + 1)
                elif not beside_reads:
                    found[index] = Heading(path, len(path))  # no number, so the colon marks the hit
    return found

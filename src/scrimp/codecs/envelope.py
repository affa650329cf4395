"""Write out a result with some of its lines folded, so that a model new to the form can read it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from scrimp.codecs.commands import Kind
from scrimp.codecs.fold import Fold
from scrimp.codecs.frames import inside_frame
from scrimp.codecs.prefixes import NUMBER_EVERY, Heading, context_number_width, is_thinned
from scrimp.codecs.reading import Reading
from scrimp.core.features import Recovery
from scrimp.core.references import split_lines

OPENING = "[scrimp: "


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
    text: str
    folds: Sequence[Fold]

    @property
    def withholds(self) -> bool:
        return any(fold.withholds for fold in self.folds)


def is_envelope(text: str) -> bool:
    return OPENING in text[:2000]


def render(
    reading: Reading,
    folds: Iterable[Fold],
    headings: dict[int, Heading],
    route: RecoveryMethod,
    ref: str,
    keeps_places: bool = False,
) -> Envelope:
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
    header = _header(notes, sum(fold.stop - fold.start for fold in merged if fold.withholds), route, ref)
    lines = [*reading.lines[: reading.body.start], header, *writer.lines, *reading.lines[reading.body.stop :]]
    return Envelope("\n".join(lines) + ("\n" if reading.text.endswith("\n") else ""), merged)


def stub_for(text: str, route: RecoveryMethod, ref: str) -> str:
    """All that stays of an old result: its frame, and the way to the rest."""
    lines = split_lines(text)
    body = inside_frame(lines)
    notice = f"{OPENING}old result hidden, {len(body)} lines. If you need it, {route.instruction(ref)}]"
    return "\n".join([*lines[: body.start], notice, *lines[body.stop :]])


def _header(notes: list[str], hidden: int, route: RecoveryMethod, ref: str) -> str:
    if hidden:
        summary = "; ".join([f"{hidden} line{'s' * (hidden > 1)} hidden", *notes])
        return f"{OPENING}{summary}. If needed, {route.instruction(ref)}; add :A-B to the ref for lines A-B]"
    summary = "; ".join(notes) or "colour and redrawn progress removed"
    if route.recovery is Recovery.NONE:
        return f"{OPENING}{summary}]"
    return f"{OPENING}{summary}. Original: {route.to_original(ref)}]"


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
        if last and fold.start <= last.stop and (fold.withholds or last.withholds) and not _quote(last, fold):
            hiding = [one for one in (last, fold) if one.withholds]
            label = hiding[0].label if len({one.label for one in hiding}) == 1 else ""
            merged[-1] = Fold(last.start, fold.stop, label)
        else:
            merged.append(replace(fold, start=max(fold.start, last.stop)) if last else fold)
    return merged


def _quote(earlier: Fold, later: Fold) -> bool:
    """Whether neighbours must stay apart, since a label shows some of its text."""
    return earlier.stop == later.start and (earlier.is_quoting or later.is_quoting)


class _Writer:
    def __init__(self, reading: Reading, headings: dict[int, Heading]) -> None:
        self._reading, self._headings = reading, headings
        self._thins = bool(reading.numbers) and not reading.edits_by_number
        self._thins_context = reading.has_search_context and not reading.edits_by_number
        self._heading: Heading | None = None
        self.lines: list[str] = []
        self.notes: list[str] = []

    def write(self, start: int, stop: int) -> None:
        reading = self._reading
        if not self._thins and not self._headings and not self._thins_context:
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
            elif self._thins and is_thinned(reading, index, follows_previous=index > start):
                self._note(f"every {NUMBER_EVERY}th line numbered")
                line = reading.content[index]
            if line != "--":
                self._heading = heading
            width = context_number_width(line, previous) if self._thins_context else 0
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

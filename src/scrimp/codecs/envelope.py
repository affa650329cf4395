"""Render a result with some of its lines folded, so that a model new to the form can read it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from scrimp.codecs.fold import Fold
from scrimp.codecs.intent import Kind
from scrimp.codecs.prefixes import shortened
from scrimp.codecs.reading import Reading, hit_path, inside_frame
from scrimp.core.features import Recovery
from scrimp.core.references import split_lines

_OPENING = "[scrimp: "
_OUR_LINES = re.compile(r"\[(?:… |in \S|end\]$)")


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


def can_be_rendered(reading: Reading) -> bool:
    """False where the result has lines that would pass for ours, as when it quotes a shortened result."""
    return not any(map(_OUR_LINES.match, reading.content))


def render(
    reading: Reading,
    folds: Sequence[Fold],
    method: RecoveryMethod,
    ref: str,
    *,
    thins_numbers: bool = False,
    keeps_places: bool = False,
) -> Envelope:
    """Render the result. No two folds may overlap. `keeps_places` leaves a blank for each folded line."""
    merged, at, notes = merge_neighbours(folds), reading.body.start, dict[str, None]()
    lines: list[str] = []
    in_view = (
        _files_in_view(reading, merged) if any(fold.withholds and fold.doubt for fold in merged) else set()
    )
    for fold in (*merged, None):
        shown, note = shortened(reading, range(at, fold.start if fold else reading.body.stop), thins_numbers)
        lines += shown
        notes[note] = None
        if fold:
            lines.append(_marker(reading, fold, ref, in_view))
            lines += [f"{index + 1}\t" for index in range(fold.start + 1, fold.stop) if keeps_places]
            notes["" if fold.withholds else "repeats folded"] = None
            notes["hidden lines are shown blank" * keeps_places] = None
            at = fold.stop
    header = _header(list(filter(None, notes)), merged, method, ref)
    lines = [*reading.lines[: reading.body.start], header, *lines, *reading.lines[reading.body.stop :]]
    return Envelope("\n".join(lines) + ("\n" if reading.text.endswith("\n") else ""), merged)


def stub_for(text: str, method: RecoveryMethod, ref: str) -> str:
    """What replaces an old result: its frame, and how to get the rest back."""
    lines = split_lines(text)
    body = inside_frame(lines)
    notice = f"{_OPENING}old result hidden, {len(body)} lines. If you need it, {method.instruction(ref)}]"
    return "\n".join([*lines[: body.start], notice, *lines[body.stop :]])


def _header(notes: list[str], folds: Sequence[Fold], method: RecoveryMethod, ref: str) -> str:
    if hidden := sum(fold.stop - fold.start for fold in folds if fold.withholds):
        notes = [f"{_lines(hidden)} hidden", *notes]
    summary = "; ".join(notes) or "colour and redrawn progress removed"
    if method.recovery is Recovery.NONE:
        return f"{_OPENING}{summary}]"
    if any(fold.withholds and fold.doubt for fold in folds):
        return (
            f"{_OPENING}{summary}. If needed, {method.instruction(ref)}; add :A-B to the ref for lines A-B]"
        )
    return f"{_OPENING}{summary}. Original: {method.to_original(ref)}]"


def _marker(reading: Reading, fold: Fold, ref: str, files_in_view: set[str]) -> str:
    """Say what went and how much. A fold that may be wanted back also gives its own ref."""
    text = fold.summary or _lines(fold.stop - fold.start) + (f": {fold.label}" if fold.label else "")
    if not fold.withholds or not fold.doubt:
        return f"[… {text}]"
    first, last = reading.file_line(fold.start), reading.file_line(fold.stop - 1)
    if first and last and last - first == fold.stop - 1 - fold.start:
        text += f", file lines {first}-{last}"
    if count := len(_files_hit(reading, range(fold.start, fold.stop)) - files_in_view):
        text += f", with every hit in {count} more file{'s' * (count > 1)}"
    return f"[… {text} ({ref}:{fold.start + 1}-{fold.stop})]"


def _lines(count: int) -> str:
    return f"{count} line{'s' * (count > 1)}"


def _files_hit(reading: Reading, indexes: Iterable[int]) -> set[str]:
    is_search = Kind.SEARCH in reading.intent.kinds
    return {hit_path(reading.lines[index]) for index in indexes if is_search} - {""}


def _files_in_view(reading: Reading, folds: Sequence[Fold]) -> set[str]:
    return _files_hit(
        reading, set(reading.body).difference(*(range(fold.start, fold.stop) for fold in folds))
    )


def merge_neighbours(folds: Iterable[Fold]) -> list[Fold]:
    """Put neighbours under one marker, unless that would lose what either says."""
    merged: list[Fold] = []
    for fold in sorted(folds, key=lambda fold: fold.start):
        last = merged[-1] if merged else None
        if (
            last
            and last.stop == fold.start
            and not (last.summary or fold.summary)
            and last.label == fold.label
        ):
            merged[-1] = replace(last, stop=fold.stop, doubt=max(last.doubt, fold.doubt))
        else:
            merged.append(fold)
    return merged

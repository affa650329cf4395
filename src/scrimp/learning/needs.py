"""Labels: whether a model went on to use text that only one result would have shown it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from scrimp.codecs.reading import unwrap
from scrimp.core.references import split_lines
from scrimp.engine.history import ResultEntry
from scrimp.learning.evidence import Use

Gaps = Sequence[tuple[int, int]]


class Needs:
    def __init__(self, uses: Iterable[Use]) -> None:
        self._uses: dict[ResultEntry, list[Use]] = defaultdict(list)
        self._shown: dict[ResultEntry, str] = {}
        for use in uses:
            for entry in use.sources:
                self._uses[entry].append(use)

    def within(self, entry: ResultEntry, gaps: Gaps) -> bool:
        """Whether hiding these lines of a fresh result would have cost a recovery."""
        own = [use for use in self._uses[entry] if not self._others(use, entry)]
        kept = without(entry, gaps) if own else ""
        return any(use.text not in kept for use in own)

    def names(self, entry: ResultEntry) -> set[str]:
        """All that was used, and that no other result showed."""
        return {use.text for use in self._uses[entry] if not self._others(use, entry)}

    def from_step(self, entry: ResultEntry, step: int) -> bool:
        """The same, for a stub from that step on. Older results go first, so only a newer one counts."""
        later = (use for use in self._uses[entry] if use.step >= step and use.text in self._as_sent(entry))
        return any(all(other.index < entry.index for other in self._others(use, entry)) for use in later)

    def _others(self, use: Use, entry: ResultEntry) -> list[ResultEntry]:
        return [other for other in use.sources if other is not entry and use.text in self._as_sent(other)]

    def _as_sent(self, entry: ResultEntry) -> str:
        if entry not in self._shown:
            self._shown[entry] = without(entry, entry.pin.gaps if entry.pin else ())
        return self._shown[entry]


def without(entry: ResultEntry, gaps: Gaps) -> str:
    text = unwrap(entry.result.text).text
    if not gaps:
        return text
    lines = split_lines(text)
    for first, last in sorted(gaps, reverse=True):
        del lines[first - 1 : last]
    return "\n".join(lines)

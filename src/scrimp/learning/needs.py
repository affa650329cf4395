"""Labels: whether a model went on to use text that only one result would have shown it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from scrimp.codecs.frames import unwrap
from scrimp.core.references import split_lines
from scrimp.engine.history import Site
from scrimp.learning.evidence import Use

Gaps = Sequence[tuple[int, int]]


class Needs:
    def __init__(self, uses: Iterable[Use]) -> None:
        self._uses: dict[Site, list[Use]] = defaultdict(list)
        self._shown: dict[Site, str] = {}
        for use in uses:
            for site in use.sources:
                self._uses[site].append(use)

    def within(self, site: Site, gaps: Gaps) -> bool:
        """Whether hiding these lines of a fresh result would have cost a recovery."""
        own = [use for use in self._uses[site] if not self._others(use, site)]
        kept = without(site, gaps) if own else ""
        return any(use.text not in kept for use in own)

    def names(self, site: Site) -> set[str]:
        """All that was used, and that no other result showed."""
        return {use.text for use in self._uses[site] if not self._others(use, site)}

    def from_step(self, site: Site, step: int) -> bool:
        """The same, for a stub from that step on. Older results go first, so only a newer one counts."""
        later = (use for use in self._uses[site] if use.step >= step and use.text in self._as_sent(site))
        return any(all(other.index < site.index for other in self._others(use, site)) for use in later)

    def _others(self, use: Use, site: Site) -> list[Site]:
        return [other for other in use.sources if other is not site and use.text in self._as_sent(other)]

    def _as_sent(self, site: Site) -> str:
        if site not in self._shown:
            self._shown[site] = without(site, site.pin.gaps if site.pin else ())
        return self._shown[site]


def without(site: Site, gaps: Gaps) -> str:
    text = unwrap(site.result.text).text
    if not gaps:
        return text
    lines = split_lines(text)
    for first, last in sorted(gaps, reverse=True):
        del lines[first - 1 : last]
    return "\n".join(lines)

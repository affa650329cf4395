"""How good a backend's answers are, on labelled examples."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scrimp.core.examples import NEEDED, Example, Scores, Stake

Shares = Sequence[float]  # by label

_BINS = 10
_LEAST_SHARE = 1e-4
# In standard errors. Few conversations say little of how much conversations differ.
_CLEAR_LEAD, _CLEAR_LEAD_OF_FEW, _FEW = 1.0, 3.0, 10


@dataclass(frozen=True)
class Answered:
    examples: Sequence[Example]
    labels: Sequence[str]
    shares: Sequence[Shares]

    @property
    def has_stakes(self) -> bool:
        return all(one.stake for one in self.examples)

    def scores(self, gate: float) -> Scores:
        weights, right = [one.weight for one in self.examples], self._right()
        if self.has_stakes:
            acts = [one.label != NEEDED for one, _ in self._withheld()]
        else:
            acts = [hit for hit, shares in zip(right, self.shares, strict=True) if max(shares) >= gate]
        return Scores(
            rows=len(weights),
            accuracy=round(fmean(right, weights), 4),
            log_loss=round(sum(self.losses()) / sum(weights), 4),
            ece=round(self._ece(right), 4),
            acted=len(acts),
            precision=round(fmean(acts), 4) if acts else None,
            net_usd=round(sum(self.dollars()), 6) if self.has_stakes else None,
        )

    def losses(self) -> list[float]:
        """Each example's weighted log loss."""
        return [
            -one.weight * math.log(max(shares[self.labels.index(one.label)], _LEAST_SHARE))
            for one, shares in zip(self.examples, self.shares, strict=True)
        ]

    def dollars(self) -> list[float]:
        """What a slot with these answers would have saved in each conversation, net of recoveries."""
        net = dict.fromkeys((one.conversation for one in self.examples), 0.0)
        for one, stake in self._withheld():
            net[one.conversation] += stake.saved - stake.recovery * (one.label == NEEDED)
        return list(net.values())

    def is_clearly_better(self, rival: Answered, times: float = 1) -> bool:
        """In log loss. A conversation counts once, since its rows stand or fall together."""
        own, theirs = self._losses_by_conversation(), rival._losses_by_conversation()
        return lead(theirs, own) >= times * (_CLEAR_LEAD_OF_FEW if len(own) < _FEW else _CLEAR_LEAD)

    def by_base_rate(self) -> Answered:
        """The answers of one who knows only how common each label is."""
        whole = sum(one.weight for one in self.examples)
        rates = [
            sum(one.weight for one in self.examples if one.label == name) / whole for name in self.labels
        ]
        return Answered(self.examples, self.labels, [rates] * len(self.examples))

    def _losses_by_conversation(self) -> list[float]:
        sums: dict[str, float] = defaultdict(float)
        for one, loss in zip(self.examples, self.losses(), strict=True):
            sums[one.conversation] += loss
        return list(sums.values())

    def _withheld(self) -> Iterable[tuple[Example, Stake]]:
        """As the compiler chooses: of each text's alternatives the most valuable, if it pays."""
        best: dict[str, tuple[float, Example, Stake]] = {}
        for one, (_, risk) in zip(self.examples, self.shares, strict=True):
            if one.stake:
                value = one.stake.gain - risk * one.stake.loss
                if value > (best[one.subject][0] if one.subject in best else 0):
                    best[one.subject] = value, one, one.stake
        return [(one, stake) for _, one, stake in best.values()]

    def _right(self) -> list[bool]:
        pairs = zip(self.examples, self.shares, strict=True)
        return [self.labels[shares.index(max(shares))] == one.label for one, shares in pairs]

    def _ece(self, right: Sequence[bool]) -> float:
        gaps: dict[int, float] = defaultdict(float)
        for one, shares, hit in zip(self.examples, self.shares, right, strict=True):
            gaps[min(int(max(shares) * _BINS), _BINS - 1)] += one.weight * (max(shares) - hit)
        return sum(map(abs, gaps.values())) / sum(one.weight for one in self.examples)


def lead(higher: Sequence[float], lower: Sequence[float]) -> float:
    """By how many standard errors the first is above the second, pair by pair."""
    gaps = [one - other for one, other in zip(higher, lower, strict=True)]
    return fmean(gaps) * math.sqrt(len(gaps)) / (stdev(gaps) + 1e-9)

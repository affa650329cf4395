"""Score a backend's answers on labelled examples, and split examples so that the scores are fair."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from scrimp.core.examples import NEEDED, Example, Scores, Stake
from scrimp.core.text import digest

Shares = Sequence[float]  # a probability for each label

FOLDS = 5

_BINS = 10
_MIN_SHARE = 1e-4
# In standard errors. Few conversations say little of how much conversations differ.
_CLEAR_LEAD, _CLEAR_LEAD_OF_FEW, _FEW = 1.0, 3.0, 10


@dataclass(frozen=True)
class Evaluation:
    """Labelled examples, with one backend's answer to each."""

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
        """Return each example's weighted log loss."""
        return [
            -one.weight * math.log(max(shares[self.labels.index(one.label)], _MIN_SHARE))
            for one, shares in zip(self.examples, self.shares, strict=True)
        ]

    def dollars(self) -> list[float]:
        """Return what acting on these answers would have saved in each conversation, net of recoveries."""
        net = dict.fromkeys((one.conversation for one in self.examples), 0.0)
        for one, stake in self._withheld():
            net[one.conversation] += stake.saved - stake.recovery * (one.label == NEEDED)
        return list(net.values())

    def is_clearly_better(self, rival: Evaluation, times: float = 1) -> bool:
        """Compare log losses. A conversation counts once, since its rows stand or fall together."""
        own, theirs = self._losses_by_conversation(), rival._losses_by_conversation()
        return lead(theirs, own) >= times * (_CLEAR_LEAD_OF_FEW if len(own) < _FEW else _CLEAR_LEAD)

    def by_base_rate(self) -> Evaluation:
        """Evaluate a guess that knows only how common each label is."""
        whole = sum(one.weight for one in self.examples)
        rates = [
            sum(one.weight for one in self.examples if one.label == name) / whole for name in self.labels
        ]
        return Evaluation(self.examples, self.labels, [rates] * len(self.examples))

    def _losses_by_conversation(self) -> list[float]:
        sums: dict[str, float] = defaultdict(float)
        for one, loss in zip(self.examples, self.losses(), strict=True):
            sums[one.conversation] += loss
        return list(sums.values())

    def _withheld(self) -> Iterable[tuple[Example, Stake]]:
        """Choose as the planner does: the most valuable of each text's alternatives, if it pays."""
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
    """Return by how many standard errors the first is above the second, pair by pair."""
    gaps = [one - other for one, other in zip(higher, lower, strict=True)]
    return fmean(gaps) * math.sqrt(len(gaps)) / (stdev(gaps) + 1e-9)


def distinct(examples: Iterable[Example]) -> list[Example]:
    """Keep the first example of each key."""
    first: dict[str, Example] = {}
    for example in examples:
        first.setdefault(example.key, example)
    return list(first.values())


def folds_of(examples: Sequence[Example], seed: int = 0, count: int = FOLDS) -> list[int]:
    """Give each example a fold, by whole conversations. Folds are about even, whatever the order."""
    sizes, dealt, fold = Counter(one.conversation for one in examples), [0] * count, {}
    for conversation in sorted(sizes, key=lambda name: digest(str(seed), name)):
        fold[conversation] = dealt.index(min(dealt))
        dealt[fold[conversation]] += sizes[conversation]
    return [fold[one.conversation] for one in examples]


def split(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Return the examples to train on, and those to test on, which are the first fold."""
    folds = folds_of(examples, seed)
    return (
        [one for one, fold in zip(examples, folds, strict=True) if fold],
        [one for one, fold in zip(examples, folds, strict=True) if not fold],
    )

"""How long an agent's pauses last, and whether it comes back: a shipped prior, then this user's own."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec

from scrimp.core.pauses import SHORTEST_PAUSE, Pause

# Upper ends, in seconds. One more bin after them holds the pauses that never ended.
BINS = (300, 420, 600, 900, 1320, 1800, 2700, 3600, 5400, 7200, 10_800, 14_400, 21_600, 43_200)
_PRIOR_WEIGHT = 30  # of the user's own pauses


class Prior(msgspec.Struct, frozen=True):
    """Counts by bin. `bench/fit_pauses.py` rebuilds it."""

    steps: int
    for_tool: Sequence[float]
    for_user: Sequence[float]


@cache
def shipped() -> Prior:
    return msgspec.json.decode((files(__package__) / "pauses.json").read_bytes(), type=Prior)


def bin_of(seconds: float | None) -> int:
    return len(BINS) if seconds is None else bisect_left(BINS, seconds)


@dataclass(frozen=True, slots=True)
class Waiting:
    """Of the pauses that have lasted `SHORTEST_PAUSE`, in one state."""

    shares: Sequence[float]

    @classmethod
    def estimated(cls, prior: Prior, own: Iterable[Pause], awaits_tool: bool, now: float) -> Waiting:
        counts = prior.for_tool if awaits_tool else prior.for_user
        weights = [_PRIOR_WEIGHT * count / sum(counts) for count in counts]
        for pause in own:
            has_ended = pause.seconds is not None or now - pause.at > BINS[-1]
            if pause.awaits_tool == awaits_tool and has_ended:
                weights[bin_of(pause.seconds)] += 1
        return cls([weight / sum(weights) for weight in weights])

    def outlasts(self, seconds: float) -> float:
        """The chance that the pause is still on by then."""
        if seconds >= BINS[-1]:
            return self.shares[-1]
        at = bin_of(seconds)
        low, high = BINS[at - 1] if at else SHORTEST_PAUSE, BINS[at]
        through = math.log(max(seconds, low) / low) / math.log(high / low)
        return sum(self.shares[at + 1 :]) + self.shares[at] * (1 - through)


def chance_per_step(prior: Prior, shortest: float, longest: float) -> float:
    """That the pause after any one step ends within that span."""
    span = slice(bin_of(shortest) + 1, bin_of(longest) + 1)
    return (sum(prior.for_tool[span]) + sum(prior.for_user[span])) / prior.steps

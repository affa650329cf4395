"""Refresh a waiting thread's cache while the chance of a return, times a rewrite, beats the price."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec

from scrimp.core.pauses import SHORTEST_PAUSE, Pause
from scrimp.core.usage import Rates
from scrimp.engine.cache import CacheState
from scrimp.engine.costs import OVERDRAFT
from scrimp.engine.savings import ThreadTotals
from scrimp.providers.dialect import LONG_LIFETIME, SHORT_LIFETIME

_TRANSIT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Renewable:
    """A cache entry that a refresh would renew."""

    expires: float
    lifetime: float
    price: float  # of one refresh, in dollars
    stake: float  # what its expiry would add to the next request
    is_long: bool = False  # the refresh must ask for the long lifetime, which the request did not

    @property
    def margin(self) -> float:
        return max(45, self.lifetime / 20)

    def is_missed(self, now: float) -> bool:
        """Whether a refresh could no longer be sure to arrive in time."""
        return now > self.expires - _TRANSIT_SECONDS


class Refresh(NamedTuple):
    at: float
    entry: Renewable
    value: float  # of this one and those that should follow it, in expected dollars


def credit(totals: ThreadTotals, awaits_tool: bool) -> float:
    """Return what a pause's refreshes may cost. A tool ends, but a user may never come back."""
    return math.inf if awaits_tool else totals.saved_usd + OVERDRAFT * totals.spent_usd


def entries(sent: CacheState, rates: Rates, scale: float) -> list[Renewable]:
    """The one that expires first comes first."""
    tokens, long_entry = sent.billed_tokens, sent.long_entry
    loss = (
        rates.cache_write_long if sent.lifetime >= LONG_LIFETIME else rates.cache_write_short
    ) - rates.cache_read
    if long_entry is None or long_entry.expires <= sent.expires:
        return [Renewable(sent.expires, sent.lifetime, tokens * rates.cache_read, tokens * loss)]
    # Past the short entry, the provider falls back on the long one, and only the tail is written again.
    lasting = sent.lasting_tokens(scale)
    premium = (tokens - lasting) * rates.cache_write_long
    return [
        Renewable(sent.expires, sent.lifetime, tokens * rates.cache_read, (tokens - lasting) * loss),
        Renewable(
            long_entry.expires,
            LONG_LIFETIME,
            lasting * rates.cache_read + premium,
            tokens * loss,
            is_long=True,
        ),
    ]


def next_refresh(
    kept: list[Renewable], waiting: Waiting, since: float, now: float, credit: float
) -> Refresh | None:
    """Plan the next refresh of a pause that began at `since`, with `credit` dollars left to spend on it."""
    for entry in kept:
        due = entry.expires - entry.margin
        if not entry.is_missed(now) and (value := _best_value(entry, waiting, due - since, credit)) > 0:
            return Refresh(due, entry, value)
    return None


def _best_value(entry: Renewable, waiting: Waiting, first: float, credit: float) -> float:
    """Over every number of refreshes that can be afforded, given that the pause lasts until the first."""
    best = value = 0.0
    at, expires = first, first + entry.margin
    while at < BINS[-1] and (credit := credit - entry.price) >= 0:
        renewed = at + entry.lifetime
        value += entry.stake * (waiting.outlasts(expires) - waiting.outlasts(renewed))
        value -= entry.price * waiting.outlasts(at)
        best, at, expires = max(best, value), renewed - entry.margin, renewed
    return best / max(waiting.outlasts(first), 1e-9)


def potential(
    last: CacheState, returned: float, did_expire: bool, rates: Rates, scale: float, credit: float
) -> float:
    """What refreshes would have saved over a pause, less its share of those that no return ever repays."""
    entry = entries(last, rates, scale)[0]
    if returned < entry.expires - entry.margin:
        return 0.0
    waiting = Waiting.estimated(shipped(), (), last.awaits_tool, returned)
    spent, is_kept = _played(entry, waiting, last.at, returned, credit)
    wasted, _ = _played(entry, waiting, last.at, math.inf, credit)
    never = waiting.shares[-1] / waiting.outlasts(entry.lifetime - entry.margin)
    return entry.stake * (is_kept and did_expire) - spent - wasted * never / max(1 - never, 0.5)


def _played(
    entry: Renewable, waiting: Waiting, since: float, returned: float, credit: float
) -> tuple[float, bool]:
    spent = 0.0
    while (refresh := next_refresh([entry], waiting, since, since, credit - spent)) and refresh.at < returned:
        spent += entry.price
        entry = replace(entry, expires=refresh.at + entry.lifetime)
    return spent, returned <= entry.expires


# Upper ends, in seconds. One more bin after them holds the pauses that never ended.
BINS = (300, 420, 600, 900, 1320, 1800, 2700, 3600, 5400, 7200, 10_800, 14_400, 21_600, 43_200)
_PRIOR_WEIGHT = 30  # of the user's own pauses
_PRIOR_STEPS = 500  # the same, in steps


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


def chance_per_step(prior: Prior, own: Iterable[Pause] = (), steps: int = 0) -> float:
    """Return the chance that the pause after a step outlasts the short lifetime, and not the long one.

    `own` are the user's pauses over their last `steps` steps.
    """
    span = slice(bin_of(SHORT_LIFETIME) + 1, bin_of(LONG_LIFETIME) + 1)
    usual = (sum(prior.for_tool[span]) + sum(prior.for_user[span])) / prior.steps
    seen = sum(SHORT_LIFETIME < (pause.seconds or 0) <= LONG_LIFETIME for pause in own)
    return (usual * _PRIOR_STEPS + seen) / (_PRIOR_STEPS + steps)

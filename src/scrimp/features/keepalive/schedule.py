"""Refresh a waiting thread's cache while the chance of a return, times a rewrite, beats the price."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from scrimp.core.usage import Rates
from scrimp.engine.cache import CacheState
from scrimp.features.keepalive.pauses import BINS, Waiting, shipped

# The thread may never come back. Past the first, refreshes may be expected to waste no more than what
# it has saved, and this share of its bill.
OVERDRAFT = 0.015
_LONG_LIFE = 3600


@dataclass(frozen=True, slots=True)
class Entry:
    """A cache entry that a refresh would renew."""

    expires: float
    lifetime: float
    price: float  # of one refresh, in dollars
    stake: float  # what its expiry would add to the next request
    is_long: bool = False  # the refresh must ask for the long lifetime, which the request did not

    @property
    def margin(self) -> float:
        return min(60 + self.lifetime / 30, self.lifetime / 5)


class Refresh(NamedTuple):
    at: float
    entry: Entry
    value: float  # of this one and those that should follow it, in expected dollars


def entries(sent: CacheState, rates: Rates, scale: float) -> list[Entry]:
    """The one that expires first comes first."""
    tokens, anchor = sent.billed_tokens, sent.anchor
    loss = (
        rates.cache_write_long if sent.lifetime >= _LONG_LIFE else rates.cache_write_short
    ) - rates.cache_read
    if anchor is None or anchor.expires <= sent.expires:
        return [Entry(sent.expires, sent.lifetime, tokens * rates.cache_read, tokens * loss)]
    # Past the short entry, the provider falls back on the long one, and only the tail is written again.
    anchored = sent.anchored(scale)
    premium = (tokens - anchored) * rates.cache_write_long
    return [
        Entry(sent.expires, sent.lifetime, tokens * rates.cache_read, (tokens - anchored) * loss),
        Entry(anchor.expires, _LONG_LIFE, anchored * rates.cache_read + premium, tokens * loss, is_long=True),
    ]


def next_refresh(
    kept: list[Entry], waiting: Waiting, since: float, now: float, credit: float, spent: float = 0
) -> Refresh | None:
    """`since` is when the pause began, `credit` what the thread had then, and `spent` its cost so far."""
    for entry in kept:
        due = entry.expires - entry.margin
        if (
            due >= now - entry.margin / 2
            and (value := _best_value(entry, waiting, due - since, credit, spent)) > 0
        ):
            return Refresh(due, entry, value)
    return None


def _best_value(entry: Entry, waiting: Waiting, first: float, credit: float, spent: float) -> float:
    """Over every number of refreshes that can be afforded, given that the pause lasts until the first."""
    best = value = 0.0
    at, expires = first, first + entry.margin
    never_returns = waiting.shares[-1] / waiting.outlasts(first)
    credit = max(credit / never_returns, entry.price) - spent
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
    entry: Entry, waiting: Waiting, since: float, returned: float, credit: float
) -> tuple[float, bool]:
    spent = 0.0
    while (refresh := next_refresh([entry], waiting, since, since, credit, spent)) and refresh.at < returned:
        spent += entry.price
        entry = replace(entry, expires=refresh.at + entry.lifetime)
    return spent, returned <= entry.expires

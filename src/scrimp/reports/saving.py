"""The estimated saving, as a band."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from scrimp.core.features import SAFE, Feature
from scrimp.reports.model import Band, FeatureSaving, Saving
from scrimp.store.tallies import Sums

TOKEN_ERROR = 0.15  # how far our count of the removed tokens may be from the provider's
RECOVERY_RISK = 0.5  # the most of a saving from withheld text that fetching it back is taken to cost
WITHHOLDING = (Feature.CODEC, Feature.COMPACT, Feature.TOOL_GATE)
OVERLAPPING = (Feature.CODEC, Feature.COMPACT)

Dollars = Callable[[float], float | None]


class _Range(NamedTuple):
    middle: float = 0.0
    low: float = 0.0
    high: float = 0.0


def estimate_saving(sums: Sums, dollars: Dollars) -> Saving:
    saved, potential = sums.family("saved_usd"), sums.family("potential_usd")
    names = sorted(saved.keys() | potential.keys(), key=lambda n: -saved.get(n, 0) - potential.get(n, 0))
    gross = {name: _around(saved.get(name, 0)) for name in names}
    net = {name: _less(gross[name], sums["recovery_usd"] * _blame(name, saved)) for name in names}
    open_ = {name: _at_risk(name, potential.get(name, 0)) for name in names}
    bill = sums["cost_usd"]
    bill_without_us = bill + sum(saved.values()) - sums["recovery_usd"]

    def band(amounts: _Range, whole: float) -> Band:
        middle, low, high = (round(amount / whole, 6) if whole > 0 else 0.0 for amount in amounts)
        return Band(dollars(amounts.middle), middle, dollars(amounts.low), low, dollars(amounts.high), high)

    return Saving(
        before_recoveries=band(_total(gross), bill_without_us),
        recoveries=round(sums["recoveries"]),
        recovery_usd=dollars(sums["recovery_usd"]),
        delivered=band(_less(_total(gross), sums["recovery_usd"]), bill_without_us),
        potential=band(_total(_attainable(open_)), bill),
        features=[
            FeatureSaving(name, band(net[name], bill_without_us), band(open_[name], bill), _command(name))
            for name in names
        ],
    )


def _around(amount: float) -> _Range:
    return _Range(amount, amount - abs(amount) * TOKEN_ERROR, amount + abs(amount) * TOKEN_ERROR)


def _less(amounts: _Range, cost: float) -> _Range:
    return _Range(*(amount - cost for amount in amounts))


def _at_risk(feature: str, amount: float) -> _Range:
    """What was only observed has met no recovery yet."""
    amounts = _around(amount)
    if feature not in WITHHOLDING or amount <= 0:
        return amounts
    return _Range(amount * (1 - RECOVERY_RISK / 2), amounts.low * (1 - RECOVERY_RISK), amounts.high)


def _attainable(ranges: dict[str, _Range]) -> dict[str, _Range]:
    """Nobody would turn on a loss. Two that overlap are each priced as if the other were off."""
    gains = {name: amounts for name, amounts in ranges.items() if amounts.middle > 0}
    if all(feature in gains for feature in OVERLAPPING):
        del gains[min(OVERLAPPING, key=gains.__getitem__)]
    return gains


def _blame(feature: str, saved: dict[str, float]) -> float:
    """A feature's share of the recoveries is its share of what withholding saved."""
    withheld = {name: max(0.0, amount) for name, amount in saved.items() if name in WITHHOLDING}
    return withheld.get(feature, 0) / whole if (whole := sum(withheld.values())) else 0.0


def _total(ranges: dict[str, _Range]) -> _Range:
    return _Range(*map(sum, zip(*ranges.values(), strict=True)))


def _command(feature: str) -> str:
    return "scrimp run AGENT" if feature in SAFE else f"scrimp run AGENT --apply safe,{feature}"

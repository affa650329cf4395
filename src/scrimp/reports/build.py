"""From sums to a report."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple

from scrimp.core.features import Feature
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import sanitize
from scrimp.providers.prices import PriceBook
from scrimp.reports.holdout import measure
from scrimp.reports.model import Coverage, Group, HookDecisions, Latency, Part, Report, Totals
from scrimp.reports.saving import estimate_saving
from scrimp.reports.versions import versions_in
from scrimp.store.history import decisions_outside_requests
from scrimp.store.ledger import Period
from scrimp.store.store import Store
from scrimp.store.tallies import LATENCY_BANDS_PER_DOUBLING, Cell, Sums, Tallies, date_of
from scrimp.transcripts.files import project_name

MAX_UNPRICED = 0.25
_KINDS = ("uncached_input", "cache_read", "cache_write", "output")


def traffic_report(store: Store, users: Sequence[str], period: Period, prices: PriceBook) -> Report:
    """Of what went through the proxy and the hooks."""
    tallies, totals = Tallies(), {}
    for user in users:
        if own := store.ledger.tallies(user, period):
            totals[user] = own.total()
        for cell, sums in own.items():
            tallies[cell].add(sums.items())
    builder = _Builder(tallies)
    report = builder.report(prices)
    report.by_user = builder.ranked(totals) if totals.keys() - {LOCAL_USER} else []
    report.holdout = measure([one for user in users for one in store.ledger.drawn_threads(user, period)])
    if report.coverage.dollars_withheld and report.holdout and report.holdout.cost:
        report.holdout.cost.edited = report.holdout.cost.held_out = None
    report.versions = versions_in(store, users, period)
    if LOCAL_USER in users:  # a gateway serves no hooks
        outside = decisions_outside_requests(store.database, LOCAL_USER, period)
        # The proxy decides on refreshes between requests, and the ledger has their price.
        report.hooks = [HookDecisions(*row) for row in outside if row.kind != Feature.KEEPALIVE]
    return report


def build_report(tallies: Tallies, prices: PriceBook) -> Report:
    return _Builder(tallies).report(prices)


class _Builder:
    def __init__(self, tallies: Tallies) -> None:
        self._tallies = tallies
        self._total = tallies.total()
        self._unpriced_share = _share(self._total["unpriced_tokens"], _tokens(self._total))
        self._withheld = self._unpriced_share > MAX_UNPRICED

    def report(self, prices: PriceBook) -> Report:
        total = self._total
        return Report(
            totals=Totals(*_counts(total), self._cost(total)),
            coverage=Coverage(
                unpriced_requests=round(total["unpriced"]),
                unpriced_share=self._unpriced_share,
                dollars_withheld=self._withheld,
                partial_requests=round(total["partial"]),
                subscription_requests=round(total["subscription"]),
            ),
            spend=self._spend(prices),
            by_project=self._by(lambda cell: project_name(cell.project)),
            by_model=self._by(lambda cell: cell.model),
            by_agent=self._by(lambda cell: cell.agent),
            by_day=sorted(self._by(lambda cell: date_of(cell.day).isoformat()), key=lambda day: day.name),
            sources=_parts(total.family("sources")),
            misses=self._misses(),
            faults=_parts(total.family("faults")),
            saving=estimate_saving(total, self._dollars),
            latency=_latency(total.family("latency")),
        )

    def _dollars(self, amount: float) -> float | None:
        return None if self._withheld else round(amount, 9)

    def _cost(self, sums: Sums) -> float | None:
        return None if sums["unpriced"] and not sums["cost_usd"] else self._dollars(sums["cost_usd"])

    def _weight(self, sums: Sums) -> float:
        return _tokens(sums) if self._withheld else sums["cost_usd"]

    def _by(self, name_of: Callable[[Cell], str]) -> list[Group]:
        groups: defaultdict[str, Sums] = defaultdict(Sums)
        for cell, sums in self._tallies.items():
            groups[sanitize(name_of(cell))].add(sums.items())
        return self.ranked(groups)

    def ranked(self, groups: Mapping[str, Sums]) -> list[Group]:
        whole = self._weight(self._total)
        found = [
            Group(
                *_counts(sums),
                cost_usd=self._cost(sums),
                name=name,
                share=_share(self._weight(sums), whole),
                saved_usd=self._dollars(sums.total("saved_usd") - sums["recovery_usd"]),
            )
            for name, sums in groups.items()
        ]
        return sorted(found, key=lambda group: (-group.share, group.name))

    def _spend(self, prices: PriceBook) -> list[Part]:
        costs = [0.0] * len(_KINDS)
        for cell, sums in self._tallies.items():
            for index, cost in enumerate(_split_cost(cell, sums, prices)):
                costs[index] += cost
        tokens = _counts(self._total)[1:]
        weights = tokens if self._withheld else costs
        return [
            Part(name, count, _share(weight, sum(weights)), self._dollars(cost))
            for name, count, weight, cost in zip(_KINDS, tokens, weights, costs, strict=True)
        ]

    def _misses(self) -> list[Part]:
        costs, bill = self._total.family("miss_usd"), self._total["cost_usd"]
        found = [
            Part(cause, round(count), _share(costs.get(cause, 0), bill), self._dollars(costs.get(cause, 0)))
            for cause, count in self._total.family("misses").items()
        ]
        return sorted(found, key=lambda part: (-part.share, part.name))


def _split_cost(cell: Cell, sums: Sums, prices: PriceBook) -> list[float]:
    """The billed sum, divided as the model's base rates would divide it."""
    usage = sums.usage
    weights: tuple[float, ...] = _counts(sums)[1:]
    if sums["cost_usd"] and (rates := prices.rates(cell.model, cell.day + 12 * 3600)):
        uncached, read, short, long, output = (
            n * r for n, r in zip(astuple(usage), astuple(rates), strict=True)
        )
        weights = (uncached, read, short + long, output)
    return [sums["cost_usd"] * weight / (sum(weights) or 1) for weight in weights]


def _counts(sums: Sums) -> tuple[int, int, int, int, int]:
    usage = sums.usage
    return round(sums["requests"]), usage.uncached, usage.cache_read, usage.cache_write, usage.output


def _tokens(sums: Sums) -> int:
    return sum(_counts(sums)[1:])


def _share(part: float, whole: float) -> float:
    return round(part / whole, 6) if whole else 0.0


def _parts(counts: Mapping[str, float]) -> list[Part]:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return [Part(name, round(count), _share(count, sum(counts.values()))) for name, count in ranked]


def _latency(bands: Mapping[str, float]) -> Latency | None:
    def quantile(share: float) -> float:
        left = share * sum(bands.values())
        for band in sorted(map(int, bands)):
            if (left := left - bands[str(band)]) <= 0:
                break
        return math.ceil(10 * 2 ** (band / LATENCY_BANDS_PER_DOUBLING)) / 10

    return Latency(quantile(0.5), quantile(0.99)) if bands else None

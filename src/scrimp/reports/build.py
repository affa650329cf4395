"""Build a report from daily sums."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple

from scrimp.core.decisions import Outcome
from scrimp.core.examples import Grade
from scrimp.core.features import Feature
from scrimp.core.runs import LOCAL_USER
from scrimp.core.text import sanitize
from scrimp.providers.prices import PriceBook
from scrimp.reports.model import (
    Coverage,
    HookDecisions,
    Latency,
    Report,
    ReportGroup,
    ReportPart,
    StoppedCut,
    Totals,
    VersionCounts,
)
from scrimp.reports.saving import estimate_saving, measure_holdout
from scrimp.store.ledger import LATENCY_BANDS_PER_DOUBLING, DailySums, Period, SumKey, Sums, date_of
from scrimp.store.store import Store
from scrimp.transcripts.files import project_name

MAX_UNPRICED = 0.25
_KINDS = ("uncached_input", "cache_read", "cache_write", "output")


def traffic_report(store: Store, users: Sequence[str], period: Period, prices: PriceBook) -> Report:
    """Report on what went through the proxy and the hooks."""
    daily, totals = DailySums(), {}
    for user in users:
        if own := store.ledger.daily_sums(user, period):
            totals[user] = own.total()
        for key, sums in own.items():
            daily[key].add(sums.items())
    builder = _Builder(daily)
    report = builder.report(prices)
    report.by_user = builder.ranked(totals) if totals.keys() - {LOCAL_USER} else []
    report.holdout = measure_holdout(
        [one for user in users for one in store.ledger.holdout_threads(user, period)]
    )
    if report.coverage.dollars_withheld and report.holdout and report.holdout.cost:
        report.holdout.cost.edited = report.holdout.cost.held_out = None
    report.stopped_cuts = [
        StoppedCut(kind.name, round(kind.cuts), round(kind.fetches))
        for user in users
        for kind in store.feedback.losing_cuts(user)
    ]
    report.versions = _versions(store, users, period)
    if LOCAL_USER in users:  # a gateway serves no hooks
        outside = store.decisions.outside_requests(LOCAL_USER, period)
        # The proxy decides on refreshes between requests, and the ledger has their price.
        report.hooks = [HookDecisions(*row) for row in outside if row.kind != Feature.KEEPALIVE]
    return report


def build_report(daily: DailySums, prices: PriceBook) -> Report:
    return _Builder(daily).report(prices)


class _Builder:
    def __init__(self, daily: DailySums) -> None:
        self._daily = daily
        self._total = daily.total()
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
            by_project=self._by(lambda key: project_name(key.project)),
            by_model=self._by(lambda key: key.model),
            by_agent=self._by(lambda key: key.agent),
            by_day=sorted(self._by(lambda key: date_of(key.day).isoformat()), key=lambda day: day.name),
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

    def _by(self, name_of: Callable[[SumKey], str]) -> list[ReportGroup]:
        groups: defaultdict[str, Sums] = defaultdict(Sums)
        for key, sums in self._daily.items():
            groups[sanitize(name_of(key))].add(sums.items())
        return self.ranked(groups)

    def ranked(self, groups: Mapping[str, Sums]) -> list[ReportGroup]:
        whole = self._weight(self._total)
        found = [
            ReportGroup(
                *_counts(sums),
                cost_usd=self._cost(sums),
                name=name,
                share=_share(self._weight(sums), whole),
                saved_usd=self._dollars(sums.net_saving()),
            )
            for name, sums in groups.items()
        ]
        return sorted(found, key=lambda group: (-group.share, group.name))

    def _spend(self, prices: PriceBook) -> list[ReportPart]:
        costs = [0.0] * len(_KINDS)
        for key, sums in self._daily.items():
            for index, cost in enumerate(_split_cost(key, sums, prices)):
                costs[index] += cost
        tokens = _counts(self._total)[1:]
        weights = tokens if self._withheld else costs
        return [
            ReportPart(name, count, _share(weight, sum(weights)), self._dollars(cost))
            for name, count, weight, cost in zip(_KINDS, tokens, weights, costs, strict=True)
        ]

    def _misses(self) -> list[ReportPart]:
        costs, bill = self._total.family("miss_usd"), self._total["cost_usd"]
        found = [
            ReportPart(
                cause, round(count), _share(costs.get(cause, 0), bill), self._dollars(costs.get(cause, 0))
            )
            for cause, count in self._total.family("misses").items()
        ]
        return sorted(found, key=lambda part: (-part.share, part.name))


def _split_cost(key: SumKey, sums: Sums, prices: PriceBook) -> list[float]:
    """The billed sum, divided as the model's base rates would divide it."""
    usage = sums.usage
    weights: tuple[float, ...] = _counts(sums)[1:]
    if sums["cost_usd"] and (rates := prices.rates(key.model, key.day + 12 * 3600)):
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


def _parts(counts: Mapping[str, float]) -> list[ReportPart]:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return [ReportPart(name, round(count), _share(count, sum(counts.values()))) for name, count in ranked]


def _latency(bands: Mapping[str, float]) -> Latency | None:
    def quantile(share: float) -> float:
        left = share * sum(bands.values())
        for band in sorted(map(int, bands)):
            if (left := left - bands[str(band)]) <= 0:
                break
        return math.ceil(10 * 2 ** (band / LATENCY_BANDS_PER_DOUBLING)) / 10

    return Latency(quantile(0.5), quantile(0.99)) if bands else None


def _versions(store: Store, users: Sequence[str], period: Period) -> list[VersionCounts]:
    return [
        VersionCounts(
            kind,
            name,
            of["decisions"],
            of[Outcome.APPLIED] + of[Outcome.OBSERVED],
            of[Grade.GOOD],
            of[Grade.BAD],
        )
        for (kind, name), of in store.decisions.counts_by_version(users, period).items()
    ]

"""Exchanges as sums: the one form that every report reads, from the store or from transcripts."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from functools import lru_cache
from typing import NamedTuple

from scrimp.core.exchanges import Exchange, Metering
from scrimp.core.usage import Usage

MAX_DAY_LENGTH = 25 * 3600
LATENCY_BANDS_PER_DOUBLING = 2
_SHORTEST_LATENCY_MS = 0.25
_QUARTER_HOUR = 900  # every time zone's midnight falls on one


class Cell(NamedTuple):
    day: int  # when it began
    model: str
    agent: str
    project: str


class Sums(defaultdict[str, float]):
    """Amounts by measure. A family of measures shares a prefix, as in `saved_usd.codec`."""

    def __init__(self) -> None:
        super().__init__(float)

    def add(self, amounts: Iterable[tuple[str, float]]) -> None:
        for measure, amount in amounts:
            self[measure] += amount

    def family(self, name: str) -> dict[str, float]:
        prefix = name + "."
        return {key.removeprefix(prefix): amount for key, amount in self.items() if key.startswith(prefix)}

    def total(self, name: str) -> float:
        return sum(self.family(name).values())

    @property
    def usage(self) -> Usage:
        return Usage(*(round(self[f"tokens.{name}"]) for name in Usage.__dataclass_fields__))


class Tallies(defaultdict[Cell, Sums]):
    def __init__(self, exchanges: Iterable[Exchange] = ()) -> None:
        super().__init__(Sums)
        for exchange in exchanges:
            self.add(exchange)

    def add(self, exchange: Exchange) -> None:
        cell = Cell(day_start(exchange.at), exchange.model, exchange.agent, exchange.project)
        self[cell].add(pair for pair in measures_of(exchange) if pair[1])

    def total(self) -> Sums:
        total = Sums()
        for sums in self.values():
            total.add(sums.items())
        return total


def measures_of(exchange: Exchange) -> Iterator[tuple[str, float]]:
    """These names are stored, so none can change."""
    usage = exchange.usage
    yield "requests", 1
    yield "partial", exchange.metering is Metering.PARTIAL
    yield "subscription", exchange.subscription
    for name in Usage.__dataclass_fields__:
        yield f"tokens.{name}", getattr(usage, name)
    if exchange.cost_usd is not None:
        yield "cost_usd", exchange.cost_usd
    elif is_unpriced(exchange):
        yield "unpriced", 1
        yield "unpriced_tokens", usage.prompt + usage.output
    yield "assumed_usd", exchange.assumed_usd
    if exchange.fault:
        yield f"faults.{exchange.fault}", 1
    if exchange.miss:
        yield f"misses.{exchange.miss}", 1
        yield f"miss_usd.{exchange.miss}", exchange.miss_usd
    if exchange.engine_ms:
        yield f"latency.{_latency_band(exchange.engine_ms)}", 1
    for family in ("sources", "saved_usd", "potential_usd"):
        yield from ((f"{family}.{name}", amount) for name, amount in getattr(exchange, family).items())
    yield "saved_tokens", exchange.saved_tokens
    yield "recoveries", exchange.recoveries
    yield "recovery_usd", exchange.recovery_usd


def is_unpriced(exchange: Exchange) -> bool:
    """Whether it was billed for, at a price that we do not know."""
    return exchange.cost_usd is None and exchange.usage.prompt + exchange.usage.output > 0


def day_start(at: float) -> int:
    return _midnight_before(int(at // _QUARTER_HOUR))


def date_of(day: int) -> date:
    return date.fromtimestamp(day + 12 * 3600)  # noon, in case the clock's zone has changed since


@lru_cache(maxsize=4096)
def _midnight_before(quarter: int) -> int:
    return int(datetime.combine(date.fromtimestamp(quarter * _QUARTER_HOUR), time()).timestamp())


def _latency_band(milliseconds: float) -> int:
    return math.ceil(LATENCY_BANDS_PER_DOUBLING * math.log2(max(milliseconds, _SHORTEST_LATENCY_MS)))

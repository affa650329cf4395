"""The price of a model's tokens, offline: genai-prices, and our own table for what it lacks."""

from __future__ import annotations

import re
import tomllib
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from scrimp.core.settings.pricing import PricingSettings
from scrimp.core.usage import Rates

_PER_MILLION = 1e-6
_DAY = 86400
_STANDARD_TIERS = ("", "auto", "default", "standard")
_DECORATION = re.compile(r"^(anthropic|openai|google|models)/|-\d{8}$|\[1m\]$")


class _Listed(msgspec.Struct, frozen=True):
    checked: date
    input: float
    cache_read: float
    cache_write: float
    cache_write_long: float
    output: float


class _Table(msgspec.Struct, frozen=True):
    models: dict[str, _Listed]
    long_write: dict[str, float]
    tiers: dict[str, dict[str, float]]


class _Schedule(NamedTuple):
    provider: str
    steps: list[tuple[int, Rates]]  # the rates for a prompt longer than each size, longest first


class PriceBook:
    def __init__(self, home: Path | None = None, settings: PricingSettings | None = None) -> None:
        self._home = home
        self._settings = settings

    def rates(self, model: str, at: float, prompt_tokens: int = 0, tier: str = "") -> Rates | None:
        """None where the price is unknown: it is never guessed."""
        schedule = _schedule(model, int(at // _DAY))
        if schedule is None:
            return None
        rates = next(rates for above, rates in schedule.steps if prompt_tokens > above)
        if tier in _STANDARD_TIERS:
            return rates
        factor = _table().tiers.get(schedule.provider, {}).get(tier)
        return None if factor is None else rates.times(factor)


@cache
def _table() -> _Table:
    return msgspec.convert(tomllib.loads((files(__package__) / "prices.toml").read_text()), _Table)


@lru_cache(maxsize=4096)
def _schedule(model: str, day: int) -> _Schedule | None:
    name = _DECORATION.sub("", model.lower())
    if listed := _table().models.get(name):
        rates = Rates(
            listed.input, listed.cache_read, listed.cache_write, listed.cache_write_long, listed.output
        )
        return _Schedule("anthropic", [(-1, rates.times(_PER_MILLION))])
    from genai_prices.data_snapshot import get_snapshot  # its data takes a while to import

    for candidate in (model, name) if model else ():
        try:
            provider, info = get_snapshot().find_provider_model(candidate, None, None, None)
        except LookupError:
            continue
        return _from_library(provider.id, vars(info.get_prices(datetime.fromtimestamp(day * _DAY, UTC))))
    return None


def _from_library(provider: str, prices: dict[str, Any]) -> _Schedule | None:
    if prices.get("input_mtok") is None:
        return None
    sizes = {-1, *(tier.start for price in prices.values() for tier in getattr(price, "tiers", ()))}
    return _Schedule(provider, [(size, _rates_above(size, provider, prices)) for size in sorted(sizes)[::-1]])


def _rates_above(size: int, provider: str, prices: dict[str, Any]) -> Rates:
    def price(key: str, otherwise: float) -> float:
        listed = prices.get(key)
        if listed is None:
            return otherwise
        reached = [tier.price for tier in getattr(listed, "tiers", ()) if tier.start <= size]
        return float(reached[-1] if reached else getattr(listed, "base", listed))

    uncached = price("input_mtok", 0)
    write = price("cache_write_mtok", uncached)
    long_write = uncached * _table().long_write.get(provider, 1) if write > uncached else write
    return Rates(
        uncached=uncached,
        cache_read=price("cache_read_mtok", uncached),
        cache_write_short=write,
        cache_write_long=price("cache_write_1h_mtok", long_write),
        output=price("output_mtok", 0),
    ).times(_PER_MILLION)

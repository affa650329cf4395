"""The price of a model's tokens, offline: the user's own, then our table, then genai-prices."""

from __future__ import annotations

import tomllib
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from scrimp.core.settings import ModelPrice, PricingSettings
from scrimp.core.usage import Rates
from scrimp.providers.models import plain_name
from scrimp.providers.price_feed import bundled_feed, downloaded_feed

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

_PER_MILLION = 1e-6
_DAY = 86400
_STANDARD_TIERS = ("", "auto", "default", "standard")
_TIER_KEYS = ("service_tier", "speed", "processing")  # what the feed calls a tier, by provider


class _Listed(ModelPrice, frozen=True, kw_only=True):
    provider: str
    checked: date


class _Table(msgspec.Struct, frozen=True):
    models: dict[str, _Listed]
    long_write: dict[str, float]
    tiers: dict[str, dict[str, float]]


class Schedule(NamedTuple):
    origin: str  # where the prices come from, in words
    provider: str
    steps: list[tuple[int, Rates]]  # the rates for a prompt longer than each size, longest first
    is_for_tier: bool = False  # the rates are those of the service tier that was asked about


class PriceBook:
    def __init__(self, home: Path | None = None, settings: PricingSettings | None = None) -> None:
        self._home = home
        self._own = {name.lower(): price for name, price in (settings or PricingSettings()).models.items()}
        self._on_day = lru_cache(maxsize=4096)(self._look_up)

    def rates(self, model: str, at: float, prompt_tokens: int = 0, tier: str = "") -> Rates | None:
        """None where the price is unknown: it is never guessed."""
        schedule = self._on_day(model, int(at // _DAY), tier)
        if schedule is None:
            return None
        rates = next(rates for above, rates in schedule.steps if prompt_tokens > above)
        if tier in _STANDARD_TIERS or schedule.is_for_tier or not schedule.provider:
            return rates
        factor = _table().tiers.get(schedule.provider, {}).get(tier)
        return None if factor is None else rates.times(factor)

    def schedule(self, model: str, at: float) -> Schedule | None:
        return self._on_day(model, int(at // _DAY), "")

    @cached_property
    def _downloaded(self) -> DataSnapshot | None:
        return downloaded_feed(self._home) if self._home else None

    def _look_up(self, model: str, day: int, tier: str) -> Schedule | None:
        name = plain_name(model)
        if own := next(filter(None, map(self._own.get, (model.lower(), *_names_of(model)))), None):
            return _flat("your settings", "", own)  # whatever the tier
        listed = _table().models.get(name)
        # The feed matches by prefix, which would give a model that it lacks the price of an older one.
        newer = self._downloaded and _find(
            "downloaded", self._downloaded, model, day, tier, exactly=bool(listed)
        )
        if newer:
            return newer
        if listed:
            return _flat(f"built in, checked {listed.checked}", listed.provider, listed)
        return _find("built in", bundled_feed(), model, day, tier, exactly=False) if model else None


@cache
def _table() -> _Table:
    return msgspec.convert(tomllib.loads((files(__package__) / "prices.toml").read_text()), _Table)


def _flat(origin: str, provider: str, price: ModelPrice) -> Schedule:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    long_write = write if price.cache_write_long is None else price.cache_write_long
    rates = Rates(price.input, read, write, long_write, price.output)
    return Schedule(origin, provider, [(-1, rates.times(_PER_MILLION))])


def _names_of(model: str) -> tuple[str, str]:
    """A snapshot or a preview can have a price of its own, so its name comes before the plain one."""
    return model.lower().rpartition("/")[2], plain_name(model)


def _find(
    origin: str, feed: DataSnapshot, model: str, day: int, tier: str, *, exactly: bool
) -> Schedule | None:
    names, matches = _names_of(model), []
    for name in names:
        with suppress(LookupError):
            matches.append(feed.find_provider_model(name, None, None, None))
    exact = [(provider, info) for provider, info in matches if info.id in names]
    if not (found := exact if exactly else exact or matches):
        return None
    (provider, info), when = found[0], datetime.fromtimestamp(day * _DAY, UTC)
    standard = vars(info.get_prices(when))
    prices = vars(info.get_prices(when, dict.fromkeys(_TIER_KEYS, tier)))
    if prices.get("input_mtok") is None:
        return None
    sizes = {-1, *(step.start for price in prices.values() for step in getattr(price, "tiers", ()))}
    steps = [(size, _rates_above(size, provider.id, prices)) for size in sorted(sizes, reverse=True)]
    return Schedule(origin, provider.id, steps, is_for_tier=prices != standard)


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

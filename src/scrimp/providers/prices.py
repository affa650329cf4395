"""What a model costs. A price comes from the user's settings, a downloaded list, or what ships with scrimp.

The lists are those of genai-prices, and `prices.toml` adds the models that its pinned version lacks.
"""

from __future__ import annotations

import json
import tomllib
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from scrimp.core.exchanges import Exchange, Metering
from scrimp.core.settings import ModelPrice, PricingSettings
from scrimp.core.usage import Rates, Usage
from scrimp.providers.models import plain_name

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

FEED_FILE = "prices.json"  # in the home

_PER_MILLION = 1e-6
_DAY = 86400
_STANDARD_TIERS = ("", "auto", "default", "standard")
_TIER_KEYS = ("service_tier", "speed", "processing")  # what the feed calls a tier, by provider

# What a budget assumes where usage or a price is unknown.
_UNKNOWN_MODEL = Rates(10, 1, 12.5, 20, 50).times(_PER_MILLION)  # the dearest current model in the catalogue
_UNKNOWN_TIER = 2.5  # times the list price, as the dearest priority tier is
_OUTPUT_TOKENS = 2000  # of a reply that did not state its length
_BYTES_PER_TOKEN = 4
_MAY_BE_BILLED = (200, 499)  # a provider also bills a request whose client has left


class _Listed(ModelPrice, frozen=True, kw_only=True):
    provider: str
    checked: date


class _Table(msgspec.Struct, frozen=True):
    models: dict[str, _Listed]
    long_write: dict[str, float]
    tiers: dict[str, dict[str, float]]


class Schedule(NamedTuple):
    """One model's prices on one day."""

    origin: str  # where the prices come from, in words
    provider: str
    steps: list[tuple[int, Rates]]  # the rates for a prompt longer than each size, longest first
    is_for_tier: bool = False  # the rates are those of the service tier that was asked about


class PriceBook:
    """Looks up prices under any spelling of a model's name."""

    def __init__(self, home: Path | None = None, settings: PricingSettings | None = None) -> None:
        self._home = home
        self._own = {name.lower(): price for name, price in (settings or PricingSettings()).models.items()}
        self._on_day = lru_cache(maxsize=4096)(self._look_up)

    def rates(self, model: str, at: float, prompt_tokens: int = 0, tier: str = "") -> Rates | None:
        """Return the dollars per token, or None where the price is unknown: it is never guessed."""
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
        return _find("built in", _bundled_feed(), model, day, tier, exactly=False) if model else None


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
    """List the names to look up. A snapshot or a preview can have its own price, so its name is first."""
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


def _bundled_feed() -> DataSnapshot:
    from genai_prices.data_snapshot import get_snapshot  # its data takes a while to import

    return get_snapshot()


def downloaded_feed(home: Path) -> DataSnapshot | None:
    """Load the user's download. A damaged one counts as none, since a price must not stop a request."""
    try:
        return parse_feed((home / FEED_FILE).read_bytes())
    except (OSError, ValueError):
        return None


def parse_feed(data: bytes) -> DataSnapshot:
    """Parse a genai-prices list, which the library does only as it fetches one. Raises `ValueError`."""
    from genai_prices import types
    from genai_prices.data_snapshot import DataSnapshot
    from pydantic import ConfigDict, TypeAdapter

    amounts = TypeAdapter(dict[str, Decimal | types.TieredPrices | None])
    providers = TypeAdapter(list[types.Provider], config=ConfigDict(arbitrary_types_allowed=True))

    def read_object(fields: dict[str, Any]) -> dict[str, Any]:
        fields.pop("extractors", None)  # they read usage, and may name units that this version lacks
        if isinstance(fields.get("prices"), dict):
            fields["prices"] = types.ModelPrice(**amounts.validate_python(fields["prices"]))
        return fields

    try:
        match json.loads(data, object_hook=read_object):
            case {"providers": [_, *_] as listed} | ([_, *_] as listed):
                return DataSnapshot(providers.validate_python(listed), from_auto_update=True)
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError("malformed prices") from error
    raise ValueError("no prices")


def assumed_cost(prices: PriceBook, exchange: Exchange, tier: str, request_bytes: int) -> float:
    """Return what a budget counts on top of `exchange.cost_usd`, where usage or the price is unknown.

    It errs on the high side, so reports never show it as billed.
    """
    usage = exchange.usage
    if exchange.metering is not Metering.COMPLETE:
        if exchange.status not in _MAY_BE_BILLED:
            return 0.0
        if not usage.prompt:
            usage = Usage(uncached=sum(exchange.sources.values()) or request_bytes // _BYTES_PER_TOKEN)
        usage = replace(usage, output=max(usage.output, _OUTPUT_TOKENS))
    elif exchange.cost_usd is not None:
        return 0.0
    rates = prices.rates(exchange.model, exchange.at, usage.prompt, tier)
    if rates is None:
        listed = prices.rates(exchange.model, exchange.at, usage.prompt)
        rates = listed.times(_UNKNOWN_TIER) if listed else _UNKNOWN_MODEL
    return max(0.0, rates.cost(usage) - (exchange.cost_usd or 0))

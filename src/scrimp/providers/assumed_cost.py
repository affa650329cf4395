"""What a budget counts for a request whose usage or price is unknown. Reports never show it as billed."""

from __future__ import annotations

from dataclasses import replace

from scrimp.core.exchanges import Exchange, Metering
from scrimp.core.usage import Rates, Usage
from scrimp.providers.prices import PriceBook

_UNKNOWN_MODEL = Rates(10, 1, 12.5, 20, 50).times(1e-6)  # the dearest current model that the catalogue has
_UNKNOWN_TIER = 2.5  # times the list price, as the dearest priority tier is
_OUTPUT_TOKENS = 2000  # of a reply that did not state its length
_BYTES_PER_TOKEN = 4
_MAY_BE_BILLED = (200, 499)  # a provider also bills a request whose client has left


def assumed_cost(prices: PriceBook, exchange: Exchange, tier: str, request_bytes: int) -> float:
    """The dollars to count on top of `exchange.cost_usd`. It errs on the high side."""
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

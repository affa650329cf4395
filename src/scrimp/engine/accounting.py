"""Turn the tokens that a request saved into dollars, by what the provider then read and wrote.

The provider's own cache discount is never our saving: a token that we left out counts at the price
that it would have had, and a rewrite that we caused counts against us.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from scrimp.core.exchanges import Exchange, Miss
from scrimp.core.features import Feature
from scrimp.core.usage import Rates, Usage
from scrimp.engine.cache import CacheState, Suspect, missed_tokens

CLIENTS_OWN_CHANGES = (Miss.TOOLS_CHANGED, Miss.SYSTEM_CHANGED, Miss.HISTORY_EDITED)
_SHORT_LIFE = 300
_TELLING_TOKENS = 10_000
_SCALE_RANGE = (0.6, 1.8)  # beyond it, the difference is media or reasoning, not the vocabulary


@dataclass(slots=True)
class Tokens:
    """Estimated, by feature."""

    old: Counter[str] = field(default_factory=Counter)  # left out of text that was sent before
    new: Counter[str] = field(default_factory=Counter)
    rewritten: int = 0  # by a compaction in this request


@dataclass(kw_only=True, slots=True)
class SavingsBasis:
    """What is known of a request before its reply."""

    sent: CacheState
    last: CacheState | None
    suspect: Suspect
    prompt_tokens: int  # estimated, as sent; 0 where the provider holds part of it
    fixed_tokens: int
    shared_tokens: int  # of the prompt, in common with the last request
    saved: Tokens
    potential: Tokens
    newly_stubbed: int = 0
    recovered_old: int = 0
    recovered_new: int = 0
    recoveries: int = 0
    is_only_recovery: bool = False  # the step did nothing but fetch text back
    added_marks: bool = False  # the client set none
    chose_lifetime: bool = False
    client_asks_long: bool = False
    client_lifetime: float = 0.0


def scale_of(books: SavingsBasis, usage: Usage) -> float | None:
    if not books.prompt_tokens or not usage.prompt:
        return None
    return min(max(usage.prompt / books.prompt_tokens, _SCALE_RANGE[0]), _SCALE_RANGE[1])


def name_miss(exchange: Exchange, books: SavingsBasis, stated: Miss | None, rates: Rates | None) -> None:
    missed = missed_tokens(books.last.billed_tokens, exchange.usage) if books.last else 0
    if missed:
        cause, exchange.miss_place = books.suspect
        exchange.miss = stated if stated and cause is Miss.UNEXPLAINED else cause
        exchange.miss_usd = missed * (_unread_price(exchange.usage, rates) - rates.cache_read) if rates else 0


def book_tokens(exchange: Exchange, books: SavingsBasis, scale: float) -> None:
    exchange.saved_tokens = round(scale * (books.saved.old.total() + books.saved.new.total()))
    exchange.sources = {source: round(scale * tokens) for source, tokens in exchange.sources.items()}
    exchange.recoveries = books.recoveries


def book_savings(exchange: Exchange, books: SavingsBasis, rates: Rates, scale: float) -> None:
    usage = _without_keepalive(exchange.usage, books)
    if usage is not exchange.usage:
        _add(exchange.saved_usd, Feature.KEEPALIVE, rates.cost(usage) - rates.cost(exchange.usage))
    new = _unread_price(usage, rates)
    unwitnessed = 0 if books.last else books.saved.rewritten  # as after a restart: only its estimate is known
    was_warm = exchange.miss is Miss.COMPACTED or unwitnessed
    old = rates.cache_read if was_warm else _price_of_history(usage, books, rates, scale)
    for tokens, dollars in ((books.saved, exchange.saved_usd), (books.potential, exchange.potential_usd)):
        for feature in tokens.old.keys() | tokens.new.keys():
            if amount := scale * (tokens.old[feature] * old + tokens.new[feature] * new):
                dollars[feature] = amount
    if exchange.miss is Miss.COMPACTED and books.last:
        rewritten = (
            min(books.last.billed_tokens - scale * books.newly_stubbed, usage.prompt) - usage.cache_read
        )
        _add(exchange.saved_usd, Feature.COMPACT, -max(0, rewritten) * (new - old))
    if unwitnessed:
        _add(exchange.saved_usd, Feature.COMPACT, -scale * unwitnessed * (new - old))
    if books.potential.rewritten:
        _add(exchange.potential_usd, Feature.COMPACT, -scale * books.potential.rewritten * (new - old))
    _book_marks(exchange, books, rates, scale)
    exchange.recovery_usd = scale * (books.recovered_old * old + books.recovered_new * new)
    if books.is_only_recovery:
        exchange.recovery_usd += rates.cache_read * usage.cache_read


def lost_anchor(books: SavingsBasis, usage: Usage, scale: float) -> bool:
    last = books.last
    if last is None or last.anchor is None or books.suspect.cause not in (Miss.EXPIRED, Miss.UNEXPLAINED):
        return False
    was_relied_on = last.at + _SHORT_LIFE < books.sent.at < last.anchor.expires - _SHORT_LIFE
    in_history = last.anchored(scale) - books.fixed_tokens * scale
    return (
        was_relied_on
        and in_history > _TELLING_TOKENS
        and usage.cache_read < last.anchored(scale) - in_history * 0.8
    )


def _without_keepalive(usage: Usage, books: SavingsBasis) -> Usage:
    """With the client's own lifetime, and no refreshes. Those are booked as they are sent."""
    last = books.last
    if not books.chose_lifetime and not (last and last.refreshed_at):
        return usage
    read = usage.cache_read
    if last and books.sent.at > last.at + books.client_lifetime:
        read = 0 if last.is_lifetime_sure else read
    elif last and books.suspect.cause is Miss.EXPIRED:
        read = max(read, min(last.billed_tokens, usage.prompt - usage.uncached))
    written = usage.cache_read + usage.cache_write - read
    short, long = (0, written) if books.client_asks_long else (written, 0)
    return Usage(usage.uncached, read, short, long, usage.output)


def _unread_price(usage: Usage, rates: Rates) -> float:
    """What this request paid for each token that was not in the cache."""
    unread = usage.uncached + usage.cache_write
    paid = rates.uncached * usage.uncached + rates.cache_write_cost(usage)
    return paid / unread if unread else rates.cache_read


def _price_of_history(usage: Usage, books: SavingsBasis, rates: Rates, scale: float) -> float:
    """What a token among the earlier messages would have cost in this request."""
    fixed = books.fixed_tokens * scale
    if books.last and books.last.billed_tokens:
        missed = missed_tokens(books.last.billed_tokens, usage)
        unread_share = min(1, missed / max(1, books.last.billed_tokens - fixed))
    else:
        unread_share = float(usage.cache_read <= fixed * 1.1)
    return rates.cache_read + unread_share * (_unread_price(usage, rates) - rates.cache_read)


def _book_marks(exchange: Exchange, books: SavingsBasis, rates: Rates, scale: float) -> None:
    usage = exchange.usage
    if books.added_marks:
        uncached = Usage(uncached=usage.prompt, output=usage.output)
        _add(exchange.saved_usd, Feature.CACHE, rates.cost(uncached) - rates.cost(usage))
    elif exchange.miss is Miss.NO_MARKERS:
        shared = min(usage.uncached, books.shared_tokens * scale)
        premium = (usage.uncached - shared) * (rates.cache_write_short - rates.uncached)
        _add(exchange.potential_usd, Feature.CACHE, shared * (rates.uncached - rates.cache_read) - premium)


def _add(dollars: dict[str, float], feature: Feature, amount: float) -> None:
    dollars[feature] = dollars.get(feature, 0.0) + amount

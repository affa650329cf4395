"""One conversation, as it stands now."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from msgspec import Struct

from scrimp.core.exchanges import Exchange, RequestKind
from scrimp.providers import caching
from scrimp.providers.dialect import Dialect
from scrimp.providers.models import profile_of
from scrimp.reports.build import MAX_UNPRICED
from scrimp.store.history import Recorded, newest_decisions
from scrimp.store.store import Store
from scrimp.store.tallies import Tallies

_DECISIONS = 5
_RECENT_REQUESTS = 50
_WARMING = (RequestKind.TURN, RequestKind.CONTINUATION, RequestKind.KEEPALIVE)


class Meter(Struct):
    agent: str
    model: str
    last_request: str
    requests: int
    cost_usd: float | None  # None where too much of it has no price
    subscription: bool
    saved_usd: float  # this and the next are estimates
    potential_usd: float
    prompt_tokens: int  # of the last request, as is the next
    cached_share: float
    warm_seconds: float | None  # left; None where no cache is in use
    decisions: list[Recorded]


def read_meter(store: Store, user: str, dialects: Mapping[str, Dialect], session: str = "") -> Meter | None:
    """Of `session`, or else of the conversation that was last heard from."""
    newest = store.ledger.latest(user, **({"session": session} if session else {}))
    if newest is None:
        return None
    belonging = next(
        ({name: key} for name in ("session", "run", "thread") if (key := getattr(newest, name))),
        {"id": newest.id},
    )
    exchanges = list(store.ledger.exchanges(user, **belonging))
    last = next((one for one in reversed(exchanges) if one.kind in _WARMING and one.usage.prompt), newest)
    sums = Tallies(exchanges).total()
    is_priced = sums["unpriced_tokens"] <= MAX_UNPRICED * sums.total("tokens")
    recent = [one.id for one in exchanges[-_RECENT_REQUESTS:]]
    return Meter(
        agent=last.agent,
        model=last.model,
        last_request=last.id,
        requests=len(exchanges),
        cost_usd=sums["cost_usd"] if is_priced else None,
        subscription=bool(sums["subscription"]),
        saved_usd=sums.total("saved_usd") - sums["recovery_usd"],
        potential_usd=sums.total("potential_usd"),
        prompt_tokens=last.usage.prompt,
        cached_share=last.usage.cache_read / (last.usage.prompt or 1),
        warm_seconds=_warmth(
            last, [one for one in exchanges if one.thread == last.thread], dialects.get(last.dialect)
        ),
        decisions=newest_decisions(store.database, user, _DECISIONS, exchange=recent),
    )


def _warmth(last: Exchange, thread: Sequence[Exchange], dialect: Dialect | None) -> float | None:
    if dialect is None or not any(one.usage.cache_read or one.usage.cache_write for one in thread):
        return None
    written = next((one.usage for one in reversed(thread) if one.usage.cache_write), last.usage)
    is_long = written.cache_write_long > written.cache_write_short
    lifetime = caching.lifetime(dialect, profile_of(last.model).takes_cache_options, is_long)
    return max(0.0, round(lifetime - max(0.0, time.time() - last.at)))

"""Learn from each answer what `keepalive` has cost or saved, and whether a long entry has lasted."""

from functools import partial
from http import HTTPStatus

from scrimp.core.beliefs import Belief, Scope
from scrimp.core.exchanges import Exchange
from scrimp.core.features import Feature
from scrimp.engine.cache import CacheState, LongCacheEntry
from scrimp.engine.engine import Engine, PreparedRequest
from scrimp.features.keepalive.trial import finding
from scrimp.providers.dialect import LONG_LIFETIME, Reply
from scrimp.providers.endpoints import belief_scope

NO_ANSWER = 502
_MAY_BE_BILLED = (HTTPStatus.OK, 499, NO_ANSWER)  # though no usage came back


def note_answer(engine: Engine, prepared: PreparedRequest, reply: Reply) -> None:
    """Learn from one of the client's own requests. It does not block."""
    if (edited := prepared.edited) is None:
        return
    exchange, basis = prepared.exchange, edited.basis
    sent, last = basis.sent, basis.last
    is_lengthened = basis.chose_lifetime and sent.lifetime >= LONG_LIFETIME
    if is_lengthened or edited.is_plain or Feature.KEEPALIVE in exchange.saved_usd:
        settle(engine, prepared.inbound.run.user, exchange)
    if not last or not reply.usage:
        return
    scale, entry = edited.thread.scale, sent.long_entry
    has_read_history = reply.usage.cache_read > (basis.fixed_tokens * scale + last.billed_tokens) / 2
    if sent.relies_on:
        note_read(engine, scope_of(prepared), sent.relies_on, last, exchange, basis.fixed_tokens, scale)
    elif is_lengthened and entry and has_read_history and sent.at > last.cold_at:
        sent.long_entry = entry._replace(rests_on_short=True)  # a short entry has outlived its promise


def settle(engine: Engine, user: str, exchange: Exchange) -> None:
    """Book an exchange against the limit on losses. One whose cost is unknown keeps its reservation."""
    if exchange.cost_usd is not None or exchange.status not in _MAY_BE_BILLED:
        usd = -exchange.saved_usd.get(Feature.KEEPALIVE, 0.0)
        engine.recorder.later(partial(engine.store.reservations.settle, user, exchange.id, exchange.at, usd))


def note_read(
    engine: Engine,
    scope: Scope,
    entry: LongCacheEntry,
    last: CacheState,
    exchange: Exchange,
    fixed_tokens: int,
    scale: float,
) -> None:
    """Record what a request that needed `entry` shows of the provider."""
    holds = finding(entry, last, exchange.at, exchange.usage.cache_read, fixed_tokens, scale)
    if holds is not None:
        engine.recorder.later(partial(_record, engine, scope, holds, exchange.at))


def scope_of(prepared: PreparedRequest) -> Scope:
    inbound = prepared.inbound
    model = prepared.edited.basis.sent.model if prepared.edited else prepared.exchange.model
    return belief_scope(inbound.run, inbound.path, inbound.headers, model)


def _record(engine: Engine, scope: Scope, holds: bool, at: float) -> None:
    beliefs, belief = engine.store.beliefs, Belief.LONG_MARK_KEEPS_PREFIX
    if beliefs.holds(scope, belief) is not False:  # another thread's lucky read must not undo a miss
        beliefs.record(scope, belief, holds, at)

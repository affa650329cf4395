"""Choose each request's cache lifetime. Only `keepalive` may change one.

The long lifetime costs more, but only on the tokens that a request writes. So a request that adds much
is written short, and one that adds little is written long: that entry, the anchor, is what a pause of up
to an hour falls back on.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable

from scrimp.core.exchanges import RequestKind
from scrimp.core.features import Feature
from scrimp.engine.cache import LongCacheEntry
from scrimp.engine.context import RequestContext
from scrimp.engine.planner import Proposal
from scrimp.engine.slot import Changes
from scrimp.features.keepalive import pauses
from scrimp.providers import caching

log = logging.getLogger(__name__)

_SHORT_LIFE, _LONG_LIFE = 300, 3600
_BLOCKS_IN_REACH = 10  # the provider looks back 20 from a mark, and the next step adds its own
_STALE_SECONDS = 900  # an anchor older than this would not outlast many pauses


class LifetimeSlot:
    feature = Feature.KEEPALIVE

    def __init__(self) -> None:
        self._lost_by: set[str] = (
            set()
        )  # users whose long entry was dropped; each has an account of their own

    def propose(self, context: RequestContext) -> Iterable[Proposal]:
        return ()  # marks are no part of the prefix, so there is nothing to pin

    def replay(self, context: RequestContext, changes: Changes) -> None:
        if not self._may_choose(context):
            return
        costs, tokens = context.costs, context.costs.prompt_tokens
        anchor = _anchor_in_reach(context)
        new = tokens - _cached_tokens(context, anchor)
        at_stake = tokens - (anchor.tokens if anchor else 0)
        if not context.conversation.answered and caching.asks_for_long(context.conversation):
            new = at_stake = tokens - context.conversation.fixed_tokens  # those marks stay long in any case
        chance = pauses.chance_per_step(pauses.shipped(), _SHORT_LIFE, _LONG_LIFE)
        is_long = new * costs.long_premium < chance * at_stake * (costs.write - costs.read)
        changes.lifetime = caching.LONG if is_long else caching.SHORT
        changes.anchor = (
            LongCacheEntry(context.at + _LONG_LIFE, tokens, len(context.conversation.messages))
            if is_long
            else anchor
        )
        changes.splices = caching.with_lifetime(context.conversation, changes.splices, changes.lifetime)

    def _may_choose(self, context: RequestContext) -> bool:
        if context.last and context.last.lost_anchor and context.run.user not in self._lost_by:
            log.warning("the provider dropped a long cache entry early; lifetimes stay as clients ask")
            self._lost_by.add(context.run.user)
        settings = context.settings.keepalive
        return (
            self.feature in context.applied
            and context.run.user not in self._lost_by
            and settings.choose_lifetime
            and (settings.on_subscription or not context.client.subscription)
            and context.kind is not RequestKind.AUXILIARY
            and not context.conversation.preamble.is_thread  # its first request fixes its caching
            and caching.needs_marks(context.dialect)
            and caching.marks_history(context.conversation)
        )


def _anchor_in_reach(context: RequestContext) -> LongCacheEntry | None:
    last = context.last
    anchor = last.anchor if last and last.model == context.profile.name else None
    if anchor is None or context.shared_messages < anchor.messages or context.is_compacting:
        return None
    since = context.conversation.messages[anchor.messages :]
    blocks = sum(len(one.texts) + len(one.calls) + len(one.results) + one.has_reasoning for one in since)
    return (
        anchor
        if blocks <= _BLOCKS_IN_REACH and anchor.expires - context.at > _LONG_LIFE - _STALE_SECONDS
        else None
    )


def _cached_tokens(context: RequestContext, anchor: LongCacheEntry | None) -> int:
    conversation, last = context.conversation, context.last
    if not conversation.answered or context.is_cold or context.is_compacting:
        return 0
    if last and context.at > last.expires:
        return last.anchor.tokens if last.anchor else 0
    shared = min(context.shared_messages, conversation.answered - 1)
    latest = context.history.entries_from(shared)
    cut = sum(entry.pin.saved.get(Feature.CODEC, 0) for entry in latest if entry.pin)
    return (
        context.costs.prompt_tokens - sum(message.tokens for message in conversation.messages[shared:]) + cut
    )

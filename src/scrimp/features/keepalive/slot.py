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
from scrimp.engine.cache import Anchor
from scrimp.engine.context import View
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

    def propose(self, view: View) -> Iterable[Proposal]:
        return ()  # marks are no part of the prefix, so there is nothing to pin

    def replay(self, view: View, changes: Changes) -> None:
        if not self._may_choose(view):
            return
        economics, tokens = view.economics, view.economics.prompt_tokens
        anchor = _anchor_in_reach(view)
        new = tokens - _cached_tokens(view, anchor)
        at_stake = tokens - (anchor.tokens if anchor else 0)
        if not view.conversation.answered and caching.asks_for_long(view.conversation):
            new = at_stake = tokens - view.conversation.fixed_tokens  # those marks stay long in any case
        chance = pauses.chance_per_step(pauses.shipped(), _SHORT_LIFE, _LONG_LIFE)
        is_long = new * economics.long_premium < chance * at_stake * (economics.write - economics.read)
        changes.lifetime = caching.LONG if is_long else caching.SHORT
        changes.anchor = (
            Anchor(view.at + _LONG_LIFE, tokens, len(view.conversation.messages)) if is_long else anchor
        )
        changes.splices = caching.with_lifetime(view.conversation, changes.splices, changes.lifetime)

    def _may_choose(self, view: View) -> bool:
        if view.last and view.last.lost_anchor and view.run.user not in self._lost_by:
            log.warning("the provider dropped a long cache entry early; lifetimes stay as clients ask")
            self._lost_by.add(view.run.user)
        settings = view.settings.keepalive
        return (
            self.feature in view.applied
            and view.run.user not in self._lost_by
            and settings.choose_lifetime
            and (settings.on_subscription or not view.client.subscription)
            and view.kind is not RequestKind.AUXILIARY
            and not view.conversation.preamble.is_thread  # its first request fixes its caching
            and caching.needs_marks(view.dialect)
            and caching.marks_history(view.conversation)
        )


def _anchor_in_reach(view: View) -> Anchor | None:
    last = view.last
    anchor = last.anchor if last and last.model == view.profile.name else None
    if anchor is None or view.shared_messages < anchor.messages or view.is_compacting:
        return None
    since = view.conversation.messages[anchor.messages :]
    blocks = sum(len(one.texts) + len(one.calls) + len(one.results) + one.has_reasoning for one in since)
    return (
        anchor
        if blocks <= _BLOCKS_IN_REACH and anchor.expires - view.at > _LONG_LIFE - _STALE_SECONDS
        else None
    )


def _cached_tokens(view: View, anchor: Anchor | None) -> int:
    conversation, last = view.conversation, view.last
    if not conversation.answered or view.is_cold or view.is_compacting:
        return 0
    if last and view.at > last.expires:
        return last.anchor.tokens if last.anchor else 0
    shared = min(view.shared_messages, conversation.answered - 1)
    latest = view.history.places_from(shared)
    cut = sum(place.pin.saved.get(Feature.CODEC, 0) for place in latest if place.pin)
    return (
        view.economics.prompt_tokens - sum(message.tokens for message in conversation.messages[shared:]) + cut
    )

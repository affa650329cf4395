"""`keepalive`: choose each request's cache lifetime, and account for the pauses that the cache outlasted.

The long lifetime costs more, but only on the tokens that a request writes. So a request that adds much
is written short, and one that adds little is written long. That long entry is what a pause of up
to an hour falls back on. The refreshes that are sent during a pause are in refresh.py.
"""

import logging
from dataclasses import replace

from scrimp.core.exchanges import Miss
from scrimp.core.features import Feature
from scrimp.core.usage import Usage
from scrimp.engine.cache import LongCacheEntry
from scrimp.engine.context import RequestContext
from scrimp.engine.request import Changes
from scrimp.engine.savings import Bill, FeatureSaving, SavingsBasis
from scrimp.engine.slot import Slot
from scrimp.features.keepalive import schedule
from scrimp.features.keepalive import schedule as pauses
from scrimp.features.services import Services
from scrimp.providers import cache_marks
from scrimp.providers.dialect import LONG_LIFETIME, SHORT_LIFETIME

log = logging.getLogger(__name__)

_BLOCKS_IN_REACH = 10  # the provider looks back 20 from a mark, and the next step adds its own
_STALE_SECONDS = 900  # a long entry older than this would not outlast many pauses


class KeepaliveSlot(Slot):
    feature = Feature.KEEPALIVE
    marks_cache = True

    def __init__(self) -> None:
        self._lost_by: set[str] = set()  # users whose long entry was dropped; each has their own account

    def apply_pins(self, context: RequestContext, changes: Changes) -> Changes:
        if not self._may_choose(context):
            return changes
        costs, tokens = context.costs, context.costs.prompt_tokens
        long_entry = _long_entry_in_reach(context)
        new = tokens - _cached_tokens(context, long_entry)
        at_stake = tokens - (long_entry.tokens if long_entry else 0)
        if not context.conversation.answered and cache_marks.asks_for_long(context.conversation):
            new = at_stake = tokens - context.conversation.fixed_tokens  # those marks stay long in any case
        chance = pauses.chance_per_step(pauses.shipped(), SHORT_LIFETIME, LONG_LIFETIME)
        is_long = new * costs.long_premium < chance * at_stake * (costs.write - costs.read)
        lifetime = cache_marks.LONG if is_long else cache_marks.SHORT
        if is_long:
            long_entry = LongCacheEntry(
                context.at + LONG_LIFETIME, tokens, len(context.conversation.messages)
            )
        splices = cache_marks.with_lifetime(context.conversation, changes.splices, lifetime)
        return replace(changes, splices=tuple(splices), lifetime=lifetime, long_entry=long_entry)

    def usage_without(self, usage: Usage, basis: SavingsBasis) -> Usage:
        """Return the usage with the client's own lifetime and no refreshes, which are booked as they go."""
        last = basis.last
        if not basis.chose_lifetime and not (last and last.refreshed_at):
            return usage
        read = usage.cache_read
        if last and basis.sent.at > last.at + basis.client_lifetime:
            read = 0 if last.is_lifetime_sure else read
        elif last and basis.suspect.cause is Miss.EXPIRED:
            read = max(read, min(last.billed_tokens, usage.prompt - usage.uncached))
        written = usage.cache_read + usage.cache_write - read
        short, long = (0, written) if basis.client_asks_long else (written, 0)
        return Usage(usage.uncached, read, short, long, usage.output)

    def account(self, bill: Bill) -> FeatureSaving:
        """Where it is not applied, say what refreshes would have saved over the pause before this request."""
        last = bill.basis.last
        if not last or not last.is_lifetime_sure or self.feature in bill.basis.applied:
            return FeatureSaving()
        credit, did_expire = (
            schedule.credit(bill.totals) + bill.totals.potential_usd,
            bill.miss is Miss.EXPIRED,
        )
        return FeatureSaving(
            potential=schedule.potential(last, bill.basis.sent.at, did_expire, bill.rates, bill.scale, credit)
        )

    def _may_choose(self, context: RequestContext) -> bool:
        if context.last and context.last.lost_long_entry and context.run.user not in self._lost_by:
            log.warning("the provider dropped a long cache entry early; lifetimes stay as clients ask")
            self._lost_by.add(context.run.user)
        settings = context.settings.keepalive
        return (
            self.feature in context.applied
            and context.run.user not in self._lost_by
            and settings.choose_lifetime
            and (settings.on_subscription or not context.client.subscription)
            and not context.is_side_call
            and not context.conversation.preamble.is_thread  # its first request fixes its caching
            and context.dialect.needs_cache_marks
            and cache_marks.marks_history(context.conversation)
        )


def build(services: Services) -> Slot:
    return services.shared(KeepaliveSlot)


def _long_entry_in_reach(context: RequestContext) -> LongCacheEntry | None:
    last = context.last
    long_entry = last.long_entry if last and last.model == context.profile.name else None
    if long_entry is None or context.shared_messages < long_entry.messages or context.has_new_stubs:
        return None
    since = context.conversation.messages[long_entry.messages :]
    blocks = sum(len(one.texts) + len(one.calls) + len(one.results) + one.has_reasoning for one in since)
    return (
        long_entry
        if blocks <= _BLOCKS_IN_REACH and long_entry.expires - context.at > LONG_LIFETIME - _STALE_SECONDS
        else None
    )


def _cached_tokens(context: RequestContext, long_entry: LongCacheEntry | None) -> int:
    conversation, last = context.conversation, context.last
    if not conversation.answered or context.is_cold or context.has_new_stubs:
        return 0
    if last and context.at > last.expires:
        return last.long_entry.tokens if last.long_entry else 0
    shared = min(context.shared_messages, conversation.answered - 1)
    latest = context.history.entries_from(shared)
    cut = sum(entry.pin.result_tokens_saved for entry in latest if entry.pin)
    return (
        context.costs.prompt_tokens - sum(message.tokens for message in conversation.messages[shared:]) + cut
    )

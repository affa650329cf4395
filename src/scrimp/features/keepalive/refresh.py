"""Keep one waiting thread's cache warm: plan each refresh, write its body, and book its price."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, replace
from enum import StrEnum

from scrimp.core.decisions import Decision, Outcome
from scrimp.core.exchanges import Exchange, Metering, RequestKind
from scrimp.core.features import Feature
from scrimp.core.pauses import Pause
from scrimp.core.settings import KeepaliveSettings
from scrimp.core.usage import Rates
from scrimp.engine.cache import CacheState, LongCacheEntry
from scrimp.engine.engine import Engine
from scrimp.engine.request import PreparedRequest
from scrimp.engine.threads import Thread
from scrimp.features.keepalive import pauses, schedule
from scrimp.features.keepalive.schedule import Refresh
from scrimp.providers import caching
from scrimp.providers.dialect import Reply
from scrimp.providers.json_spans import set_field, splice
from scrimp.providers.parser import RequestParser

NO_ANSWER = 502
_READ_SHARE = 0.5  # a refresh that read less of the prompt than this found no cache to keep


class RefreshReason(StrEnum):
    PAYS = "pays"
    DOES_NOT_PAY = "does_not_pay"
    WOULD_BE_REFUSED = "would_be_refused"
    SUBSCRIPTION = "subscription"
    DAILY_CAP = "daily_cap"
    MEMBER_REFUSED = "member_refused"  # a gateway's member who is revoked, or whose budget is spent
    PAUSED = "paused"
    WOKE_LATE = "woke_late"
    REFUSED = "refused"
    CACHE_WAS_GONE = "cache_was_gone"


@dataclass(kw_only=True)
class CacheRefresher:
    """From `begin` on, all but `book` may block on the store, and raise `StoreError`."""

    engine: Engine
    prepared: PreparedRequest  # the thread's last request
    thread: Thread
    sent: CacheState
    rates: Rates
    pause: Pause
    credit: float
    spent: float = 0.0
    waiting: pauses.Waiting | None = None
    reserved_for: str = ""  # the id of the refresh that may be sent next

    @classmethod
    def of(cls, engine: Engine, prepared: PreparedRequest, reply: Reply) -> CacheRefresher | None:
        """None where nothing is cached, or nobody could come back to it."""
        exchange, thread, books = prepared.exchange, prepared.thread, prepared.books
        has_ended = prepared.client.is_subagent and not reply.awaits_tools
        if not thread or not books or exchange.kind is RequestKind.AUXILIARY or has_ended:
            return None
        is_cached = exchange.usage.cache_read or exchange.usage.cache_write
        rates = engine.parts_for(prepared.inbound.run).prices.rates(
            exchange.model, exchange.at, exchange.usage.prompt, reply.tier
        )
        if rates is None or not is_cached or exchange.metering is not Metering.COMPLETE:
            return None
        if Feature.KEEPALIVE not in prepared.applied:  # then its text and its key need not be held
            prepared = prepared.without_content()
        pause = Pause(exchange.thread, exchange.at, reply.awaits_tools)
        return cls(
            engine=engine,
            prepared=prepared,
            thread=thread,
            sent=books.sent,
            rates=rates,
            pause=pause,
            credit=thread.credit,
        )

    @property
    def user(self) -> str:
        return self.prepared.inbound.run.user

    @property
    def _settings(self) -> KeepaliveSettings:
        return self.engine.settings_for(self.prepared.inbound.run).keepalive

    def begin(self, now: float) -> None:
        """The pause has lasted long enough to count."""
        kept = self.engine.store.pauses
        self.waiting = pauses.Waiting.estimated(
            pauses.shipped(), kept.latest(self.user), self.pause.awaits_tool, now
        )
        kept.add(self.user, self.pause)

    def end(self, at: float) -> None:
        self.pause.seconds = at - self.pause.at
        self.engine.store.pauses.add(self.user, self.pause)

    def plan(self, now: float) -> Refresh | None:
        if self.waiting is None or Feature.KEEPALIVE not in self.prepared.applied:
            return None
        kept = schedule.entries(self.sent, self.rates, self.thread.scale)
        refresh = schedule.next_refresh(kept, self.waiting, self.pause.at, now, self.credit, self.spent)
        if why := self._reason_against(refresh):
            self.stop(why)
        return None if why else refresh

    def body_for(self, refresh: Refresh) -> bytes | None:
        """The last request as it was sent, but for the members that keep the model from answering."""
        inbound = self.prepared.inbound
        conversation = RequestParser().read(inbound.dialect, inbound.path, self.prepared.outbound.body)
        profile = self.engine.parts_for(inbound.run).profile_of(conversation.preamble.model)
        fields = caching.refresh_fields(inbound.dialect, conversation, profile.takes_cache_options)
        # The provider refuses one beside `compaction`, and a repeated request would add to a message thread.
        if fields is None or "compaction" in conversation.fields or conversation.preamble.is_thread:
            self.stop(RefreshReason.WOULD_BE_REFUSED)
            return None
        splices = [set_field(conversation, key, value) for key, value in fields.items()]
        if refresh.entry.is_long:
            splices += caching.set_lifetime(conversation, caching.LONG)
        self.prepared.outbound = replace(self.prepared.outbound, body=splice(conversation.body, splices))
        return self.prepared.outbound.body

    def may_send(self, refresh: Refresh, now: float) -> bool:
        """Whether the refresh is still wanted and within the daily cap. If so, its price is now reserved."""
        # The worker that saw a thread's last request is the only one to refresh it.
        if ended := self.engine.store.pauses.ended_at(self.user, self.pause):
            self.end(ended)
            return False
        if self.engine.store.runs.has_ended(self.user, self.prepared.exchange.run):
            return False
        is_late = now > refresh.entry.expires - refresh.entry.margin / 4
        if (
            why := RefreshReason.WOKE_LATE
            if is_late
            else RefreshReason.PAUSED
            if self.engine.parts.is_paused()
            else None
        ):
            self.stop(why)
            return False
        self.reserved_for, cap = secrets.token_hex(6), self._settings.daily_usd
        if not self.engine.store.reservations.reserve(
            self.user, self.reserved_for, now, refresh.entry.price, cap
        ):
            self.stop(RefreshReason.DAILY_CAP)
            return False
        return True

    def book(self, refresh: Refresh, at: float, status: int, reply: Reply) -> bool:
        """Whether to go on. It does not block."""
        last, usage = self.prepared.exchange, reply.usage
        exchange = Exchange(
            **{name: getattr(last, name) for name in _INHERITED},
            id=self.reserved_for,
            at=at,
            kind=RequestKind.KEEPALIVE,
            status=status,
        )
        if usage:
            exchange.usage, exchange.metering = usage, Metering.COMPLETE
            exchange.cost_usd = cost = self.rates.cost(usage)
            exchange.saved_usd[Feature.KEEPALIVE] = -cost
            self.thread.saved_usd -= cost
            self.spent += cost
        elif status in (200, NO_ANSWER):  # it may have been billed, so its reservation stays
            exchange.assumed_usd = refresh.entry.price
        else:
            exchange.cost_usd = 0.0
        self.engine.recorder.add(self.user, exchange)
        if status != 200 or usage is None:
            why = RefreshReason.REFUSED
        else:
            why = (
                RefreshReason.PAYS
                if usage.cache_read >= _READ_SHARE * self.sent.anchored(self.thread.scale)
                else RefreshReason.CACHE_WAS_GONE
            )
            self.sent.refreshed_at, self.sent.lifetime = at, refresh.entry.lifetime
            if refresh.entry.is_long:
                self.sent.anchor = LongCacheEntry(
                    self.sent.expires, round(usage.prompt / self.thread.scale), self.sent.messages
                )
        if self.engine.handover:
            self.engine.handover.update(self.user, self.thread)
        self._record(
            why, "refresh", Outcome.APPLIED if why is RefreshReason.PAYS else Outcome.FELL_BACK, refresh.value
        )
        return why is RefreshReason.PAYS

    def stop(self, why: RefreshReason) -> None:
        self._record(why, "let expire", Outcome.DECLINED, None)

    def _reason_against(self, refresh: Refresh | None) -> RefreshReason | None:
        if self.prepared.client.subscription and not self._settings.on_subscription:
            return RefreshReason.SUBSCRIPTION
        return RefreshReason.DOES_NOT_PAY if refresh is None else None

    def _record(self, why: RefreshReason, choice: str, outcome: Outcome, value: float | None) -> None:
        exchange = self.prepared.exchange
        decision = Decision(
            kind=Feature.KEEPALIVE.value,
            choice=choice,
            outcome=outcome,
            reason=why,
            decider="pauses",
            agent=exchange.agent,
            thread=exchange.thread,
            subject=exchange.id,
            features={"cached_tokens": self.sent.billed_tokens, "awaits_tool": float(self.pause.awaits_tool)},
            expected_usd=value,
        )
        self.engine.recorder.later(lambda: self.engine.store.decisions.add(self.user, [decision]))


_INHERITED = (
    "agent",
    "dialect",
    "run",
    "project",
    "session",
    "thread",
    "family",
    "step",
    "arm",
    "model",
    "subscription",
)

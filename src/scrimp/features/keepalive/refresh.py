"""Keep one waiting thread's cache warm: plan each refresh, write its body, and book its price."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, replace
from enum import StrEnum

from scrimp.core.decisions import Decision, Outcome
from scrimp.core.exchanges import Exchange, Metering, RequestKind
from scrimp.core.features import Feature
from scrimp.core.pauses import Pause
from scrimp.core.usage import Rates
from scrimp.engine.cache import CacheState, LongCacheEntry
from scrimp.engine.engine import Engine, PreparedRequest
from scrimp.engine.request import Inbound
from scrimp.engine.slot import EngineDeps
from scrimp.engine.threads import Thread
from scrimp.features.keepalive import schedule
from scrimp.features.keepalive import schedule as pauses
from scrimp.features.keepalive.schedule import Refresh
from scrimp.providers import cache_marks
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
    """Looks after one pause. From `begin` on, all but `record_refresh` may block and raise `StoreError`."""

    engine: Engine
    inbound: Inbound  # the thread's last request, without its body and headers
    exchange: Exchange
    body: bytes  # as it was sent; empty where no refresh will be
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
        exchange, edited, inbound = prepared.exchange, prepared.edited, prepared.inbound
        if not edited or exchange.kind is RequestKind.AUXILIARY:
            return None
        has_ended = edited.request.client.is_subagent and not reply.awaits_tools
        is_cached = exchange.usage.cache_read or exchange.usage.cache_write
        prices = engine.deps.for_run(inbound.run).prices
        rates = prices.rates(exchange.model, exchange.at, exchange.usage.prompt, reply.tier)
        if has_ended or rates is None or not is_cached or exchange.metering is not Metering.COMPLETE:
            return None
        return cls(
            engine=engine,
            inbound=replace(inbound, body=b"", headers={}),
            exchange=exchange,
            body=prepared.outbound.body if Feature.KEEPALIVE in edited.applied else b"",
            thread=edited.thread,
            sent=edited.basis.sent,
            rates=rates,
            pause=Pause(exchange.thread, exchange.at, reply.awaits_tools),
            credit=schedule.credit(edited.thread.totals),
        )

    @property
    def user(self) -> str:
        return self.inbound.run.user

    @property
    def _deps(self) -> EngineDeps:
        return self.engine.deps.for_run(self.inbound.run)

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
        if self.waiting is None or not self.body:
            return None
        kept = schedule.entries(self.sent, self.rates, self.thread.scale)
        refresh = schedule.next_refresh(kept, self.waiting, self.pause.at, now, self.credit, self.spent)
        if why := self._reason_against(refresh):
            self.stop(why)
        return None if why else refresh

    def body_for(self, refresh: Refresh) -> bytes | None:
        """The last request as it was sent, but for the members that keep the model from answering."""
        dialect = self.inbound.dialect
        conversation = RequestParser().read(dialect, self.inbound.path, self.body)
        preamble = conversation.preamble
        fields = dialect.refresh_fields(conversation, self._deps.profile_of(preamble.model))
        # Where the provider holds the history, a repeated request would add to it.
        if fields is None or preamble.previous_response or preamble.is_thread:
            self.stop(RefreshReason.WOULD_BE_REFUSED)
            return None
        splices = [set_field(conversation, key, value) for key, value in fields.items()]
        if refresh.entry.is_long:
            splices += cache_marks.set_lifetime(conversation, cache_marks.LONG)
        self.body = splice(conversation.body, splices)
        return self.body

    def may_send(self, refresh: Refresh, now: float) -> bool:
        """Whether the refresh is still wanted and within the daily cap. If so, its price is now reserved."""
        # The worker that saw a thread's last request is the only one to refresh it.
        if ended := self.engine.store.pauses.ended_at(self.user, self.pause):
            self.end(ended)
            return False
        if self.engine.store.runs.has_ended(self.user, self.exchange.run):
            return False
        is_late = now > refresh.entry.expires - refresh.entry.margin / 4
        if (
            why := RefreshReason.WOKE_LATE
            if is_late
            else RefreshReason.PAUSED
            if self._deps.is_paused()
            else None
        ):
            self.stop(why)
            return False
        self.reserved_for, cap = secrets.token_hex(6), self._deps.settings.keepalive.daily_usd
        if not self.engine.store.reservations.reserve(
            self.user, self.reserved_for, now, refresh.entry.price, cap
        ):
            self.stop(RefreshReason.DAILY_CAP)
            return False
        return True

    def record_refresh(self, refresh: Refresh, at: float, status: int, reply: Reply) -> bool:
        """Whether to go on. It does not block."""
        last, usage = self.exchange, reply.usage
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
            self.thread.totals.saved_usd -= cost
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
                if usage.cache_read >= _READ_SHARE * self.sent.lasting_tokens(self.thread.scale)
                else RefreshReason.CACHE_WAS_GONE
            )
            self.sent.refreshed_at, self.sent.lifetime = at, refresh.entry.lifetime
            if refresh.entry.is_long:
                self.sent.long_entry = LongCacheEntry(
                    self.sent.expires, round(usage.prompt / self.thread.scale), self.sent.messages
                )
        self.engine.threads.share(self.user, self.thread)
        self._record(
            why, "refresh", Outcome.APPLIED if why is RefreshReason.PAYS else Outcome.FELL_BACK, refresh.value
        )
        return why is RefreshReason.PAYS

    def stop(self, why: RefreshReason) -> None:
        self._record(why, "let expire", Outcome.DECLINED, None)

    def _reason_against(self, refresh: Refresh | None) -> RefreshReason | None:
        if self.exchange.subscription and not self._deps.settings.keepalive.on_subscription:
            return RefreshReason.SUBSCRIPTION
        return RefreshReason.DOES_NOT_PAY if refresh is None else None

    def _record(self, why: RefreshReason, choice: str, outcome: Outcome, value: float | None) -> None:
        exchange = self.exchange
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

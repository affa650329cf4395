"""The one engine behind the proxy, the hooks, the audit and the library."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus

import msgspec

from scrimp.core.agents import identify
from scrimp.core.conversation import Conversation
from scrimp.core.exchanges import Arm, Exchange, Fault, Metering, Miss, RequestKind
from scrimp.core.features import Feature, Recovery
from scrimp.core.logs import without_text
from scrimp.core.runs import Run
from scrimp.core.settings import Settings
from scrimp.core.text import digest, sanitize
from scrimp.core.usage import Rates
from scrimp.engine import accounting, pins, viewing
from scrimp.engine.accounting import SavingsBasis
from scrimp.engine.context import RequestContext
from scrimp.engine.costs import TokenCosts
from scrimp.engine.detour import Detour, Steering
from scrimp.engine.handover import Handover
from scrimp.engine.held import HeldConversations
from scrimp.engine.history import ServerSideHistory
from scrimp.engine.recovery import route_for
from scrimp.engine.request import Inbound, Outbound, PinsUnreadableError, PreparedRequest
from scrimp.engine.slot import Changes, Slot
from scrimp.engine.threads import Thread, Threads
from scrimp.features.codec.runner import Codecs
from scrimp.features.keepalive import schedule
from scrimp.providers import caching
from scrimp.providers.dialect import Endpoint, Reply
from scrimp.providers.json_spans import NotJsonError, WrongShapeError, splice
from scrimp.providers.models import Profile
from scrimp.providers.parser import RequestParser, TooManyMessagesError
from scrimp.providers.prices import PriceBook, assumed_cost
from scrimp.store.errors import StoreError
from scrimp.store.recorder import Recorder
from scrimp.store.store import Store

log = logging.getLogger(__name__)

# Bytes of other threads' latest requests that stay parsed and indexed, which takes about six times as much.
_REMEMBERED, _REMEMBERED_BY_GATEWAY = 4 * 2**20, 12 * 2**20
_MARKING = frozenset({Feature.CACHE, Feature.KEEPALIVE})


@dataclass(frozen=True, kw_only=True)
class EngineDeps:
    """What an engine is made of. `runtime.build` gathers them."""

    store: Store
    settings: Settings
    prices: PriceBook
    profile_of: Callable[[str], Profile]
    codecs: Codecs
    slots: Sequence[Slot]
    is_paused: Callable[[], bool] = lambda: False
    steering: Steering | None = None
    likely_files: Callable[[RequestContext], Sequence[str]] = lambda context: ()
    for_launch: Callable[[Run], EngineDeps] | None = None

    def under(self, run: Run) -> EngineDeps:
        """The same parts, as a launch's own settings make them."""
        return self.for_launch(run) if run.settings and self.for_launch else self


class Engine:
    """Safe to call from many threads. `prepare` blocks on the store; `finish` does not."""

    def __init__(self, parts: EngineDeps) -> None:
        self.parts, self.store = parts, parts.store
        self.handover = Handover(parts.store.handovers) if parts.settings.is_store_shared else None
        self.recorder = Recorder(parts.store, self.handover.write if self.handover else lambda: None)
        room = _REMEMBERED_BY_GATEWAY if parts.settings.is_gateway else _REMEMBERED
        self._reader, self._threads = RequestParser(is_lenient=True, remembered_bytes=room), Threads(room)
        self._held = HeldConversations(parts.store.pins)
        self._sent_unpinned: set[bytes] = set()  # keys that went during a fault, and must stay as they went

    def prepare(self, inbound: Inbound) -> PreparedRequest:
        """Raises only `PinsUnreadableError`, and has then recorded the request."""
        started = time.perf_counter()
        prepared = self.untouched(inbound)
        try:
            prepared.conversation, prepared.exchange.fault = self._read(inbound)
            if prepared.conversation:
                self._prepare_or_replay(prepared, prepared.conversation)
        except PinsUnreadableError:
            self.finish(prepared, 503, Reply())
            raise
        except Exception as error:  # noqa: BLE001 - fail open
            self._survive(prepared, error)
        prepared.exchange.engine_ms = 1000 * (time.perf_counter() - started)
        return prepared

    def settings_for(self, run: Run) -> Settings:
        """One proxy serves many launches, each under the settings that it started with."""
        return run.settings or self.parts.settings

    def parts_for(self, run: Run) -> EngineDeps:
        return self.parts.under(run)

    def untouched(self, inbound: Inbound, fault: Fault | None = None) -> PreparedRequest:
        client = identify(inbound.headers, inbound.path)
        exchange = Exchange(
            id=secrets.token_hex(6),
            at=inbound.at,
            agent=inbound.run.agent or client.agent,
            dialect=inbound.dialect.name,
            run=inbound.run.id,
            project=inbound.run.project,
            session=client.session,
            subscription=client.subscription,
            fault=fault,
        )
        is_billed = inbound.dialect.endpoint(inbound.path) is not Endpoint.COUNT
        client = replace(client, agent=exchange.agent)
        outbound = Outbound(inbound.body)
        return PreparedRequest(
            inbound=inbound, client=client, exchange=exchange, outbound=outbound, is_billed=is_billed
        )

    def fall_back(self, prepared: PreparedRequest, status: int) -> bool:
        """After a refusal, take the router's model out of `prepared.outbound`, or else our new edits.

        False where nothing new is left to take out. The cause is not known yet, so nothing is learnt.
        """
        exchange, conversation, thread = prepared.exchange, prepared.conversation, prepared.thread
        if conversation is None or thread is None:
            return False
        if prepared.detour and prepared.fallback:
            prepared.refused_detour = prepared.detour, status
            prepared.outbound, prepared.detour, prepared.fallback = prepared.fallback, None, None
            exchange.model = sanitize(conversation.preamble.model)
            exchange.saved_usd.pop(Feature.ROUTE, None)
            if prepared.books:
                prepared.books.sent.model = (
                    self.parts_for(prepared.inbound.run).profile_of(exchange.model).name
                )
            return True
        if prepared.is_plain or prepared.outbound.body is prepared.inbound.body or not prepared.books:
            return False
        plain = replace(prepared, applied=frozenset(), exchange=replace(exchange), is_plain=True)
        scratch, (_, held) = replace(thread, history=None), self._anchor(plain.inbound.run.user, conversation)
        self._write(plain, self._context(plain, conversation, scratch, held)[0], scratch)
        if plain.outbound == prepared.outbound or not plain.books:
            return False
        prepared.outbound, prepared.applied, prepared.is_plain = plain.outbound, plain.applied, True
        prepared.books = replace(plain.books, suspect=prepared.books.suspect)
        exchange.sources = plain.exchange.sources
        return True

    def confirm_fallback(self, prepared: PreparedRequest) -> None:
        """The provider took the request after `fall_back`, so later ones must go the same way.

        Call it before any of the reply is relayed. It may raise `PinsUnreadableError`.
        """
        exchange, run, thread = prepared.exchange, prepared.inbound.run, prepared.thread
        if prepared.is_plain and thread:
            exchange.fault = Fault.EDIT_REFUSED
            log.warning("the provider refused a new change to thread %s, which went without it", thread.id)
            with thread.lock:
                thread.history = None
                thread.refuses_marks |= not prepared.new_edits
                pins.withdraw(self.store, run.user, exchange, prepared.new_edits)
        elif prepared.refused_detour and (steering := self.parts_for(run).steering):
            steering.refused(run.user, exchange, *prepared.refused_detour)

    def finish(self, prepared: PreparedRequest, status: int, reply: Reply) -> Exchange:
        """Call once for every prepared request, however it ended."""
        exchange, run = prepared.exchange, prepared.inbound.run
        exchange.status, exchange.model = status, sanitize(reply.model) or exchange.model
        if prepared.thread and prepared.new_edits:
            if status == HTTPStatus.OK:
                prepared.thread.accepted = frozenset(prepared.new_edits)
            else:  # another worker may get the retry, and withdraw them
                prepared.thread.history = None
        if reply.usage is not None:
            self._meter(prepared, reply)
        if reply.says_prefix_changed and prepared.outbound.body is not prepared.inbound.body:
            self._report_broken_prefix(prepared)
        if prepared.is_billed:
            prices, size = self.parts_for(run).prices, len(prepared.outbound.body)
            exchange.assumed_usd = assumed_cost(prices, exchange, reply.tier, size)
            self.recorder.add(run.user, exchange)
        if prepared.is_billed and run.store_bodies:
            bodies = prepared.inbound.body, prepared.outbound.body
            keep = partial(self.store.bodies.add, run.user, exchange.id, *bodies)
            self.recorder.later(keep, size=sum(map(len, bodies)))
        if reply.id and prepared.thread and prepared.conversation and prepared.conversation.preamble.is_kept:
            state = self._held.note(run.user, reply, prepared.thread.anchor, exchange.step + 1)
            add = self.store.pins.add_continuation
            self.recorder.later(partial(add, run.user, sanitize(reply.id), state, exchange.at))
        return exchange

    def close(self) -> None:
        self.recorder.close()
        self.store.close()

    def _read(self, inbound: Inbound) -> tuple[Conversation | None, Fault | None]:
        try:
            conversation = self._reader.read(inbound.dialect, inbound.path, inbound.body)
        except NotJsonError:
            return None, Fault.UNPARSEABLE
        except TooManyMessagesError:
            return None, Fault.TOO_LARGE
        except WrongShapeError:
            return None, Fault.WRONG_SHAPE
        return conversation, conversation.fault

    def _prepare_or_replay(self, prepared: PreparedRequest, conversation: Conversation) -> None:
        try:
            self._prepare(prepared, conversation, may_decide=True)
        except PinsUnreadableError:
            raise
        except Exception as error:  # noqa: BLE001 - fail open
            _start_over(prepared, error)
            self._prepare(prepared, conversation, may_decide=False)

    def _prepare(self, prepared: PreparedRequest, conversation: Conversation, *, may_decide: bool) -> None:
        exchange, client, run = prepared.exchange, prepared.client, prepared.inbound.run
        exchange.model = sanitize(conversation.preamble.model)
        exchange.kind = viewing.kind_of(conversation, client) if prepared.is_billed else RequestKind.AUXILIARY
        anchor, held = self._anchor(run.user, conversation)
        exchange.thread = digest(anchor, client.session, client.branch).hex()[:12]
        exchange.family = anchor.hex()[:12]
        # Side calls share a thread's pins, but must not disturb what is known of its cache.
        name = f"{run.user} {exchange.thread}" + "+" * (exchange.kind is RequestKind.AUXILIARY)
        thread = prepared.thread = self._threads.get(name, exchange.thread, anchor, len(conversation.body))
        exchange.arm = viewing.arm_of(exchange.thread, run)
        is_sound = may_decide and conversation.fault is None
        if is_sound and exchange.arm is not Arm.HELD_OUT and not self.parts.is_paused():
            prepared.applied = run.apply - _MARKING if thread.refuses_marks else run.apply
        with thread.lock:
            context, has_store = self._context(prepared, conversation, thread, held)
            context = self._steer(prepared, context) if may_decide else replace(context, new_entries=[])
            if prepared.is_billed and has_store:
                draft = pins.decide(self.parts_for(run).slots, context, exchange, context.settings.budget)
                if bypassed := viewing.first_bypassed(context, self._sent_unpinned):
                    draft.fields.setdefault(bypassed.key, {})["was_bypassed"] = True
                pins.settle(self.store, run.user, context.history, exchange, draft)
            if prepared.is_billed:
                self._sent_unpinned.update(entry.key for entry in context.history.unpinned)
            prepared.was_bypassed = context.history.was_bypassed
            if exchange.kind is not RequestKind.AUXILIARY:
                prepared.new_edits = viewing.new_edits(context, thread.accepted)
            self._write(prepared, context, thread)

    def _anchor(self, user: str, conversation: Conversation) -> tuple[bytes, ServerSideHistory | None]:
        if not (response := conversation.preamble.previous_response):
            return digest(user, conversation.opening_words), None
        try:
            return self._held.find(user, response)
        except StoreError:  # all that it carries is new, so there is nothing to replay
            return digest(user, response), ServerSideHistory()

    def _context(
        self,
        prepared: PreparedRequest,
        conversation: Conversation,
        thread: Thread,
        held: ServerSideHistory | None,
    ) -> tuple[RequestContext, bool]:
        exchange, run = prepared.exchange, prepared.inbound.run
        history, shared = viewing.follow(thread, conversation, held)
        if prepared.is_plain:
            history.adopt({key: pin.without_edit() for key, pin in prepared.new_edits.items()})
        has_store = pins.load_pins(self.store, run.user, history, exchange)
        exchange.step = history.steps
        is_side_call = exchange.kind is RequestKind.AUXILIARY
        if self.handover and not is_side_call and held is None:
            shared = self.handover.take(run.user, thread, history, shared)
        tokens = (
            max(0, conversation.fixed_tokens - history.saved[Feature.TOOL_GATE]) + history.sources.total()
        )
        context = RequestContext(
            conversation=conversation,
            history=history,
            dialect=prepared.inbound.dialect,
            client=prepared.client,
            run=run,
            settings=self.settings_for(run),
            at=exchange.at,
            kind=exchange.kind,
            applied=prepared.applied,
            route=route_for(run, conversation, history),
            profile=self.parts_for(run).profile_of(exchange.model),
            costs=self._economics(prepared, exchange.model, conversation, thread, tokens),
            new_entries=[]
            if is_side_call or not has_store
            else viewing.fresh_places(history, conversation, self._sent_unpinned),
            shared_messages=shared,
            last=thread.last,
            find_files=self.parts.likely_files,
        )
        if history.routes and context.route.recovery is Recovery.NONE and not is_side_call:
            exchange.fault = Fault.RECOVERY_ROUTE_MISSING
            if not thread.is_warned:
                log.warning(
                    "thread %s has withheld text but no way to recover it; use `scrimp run`", thread.id
                )
            thread.is_warned = True
        return context, has_store

    def _economics(
        self, prepared: PreparedRequest, model: str, conversation: Conversation, thread: Thread, tokens: int
    ) -> TokenCosts:
        client, prices = prepared.client, self.parts_for(prepared.inbound.run).prices
        rates = prices.rates(model, time.time(), int(tokens * thread.scale))
        is_long = caching.asks_for_long(conversation)
        return TokenCosts.of(rates and rates.times(thread.scale), is_long, tokens, client.is_subagent)

    def _steer(self, prepared: PreparedRequest, context: RequestContext) -> RequestContext:
        parts = self.parts_for(context.run)
        if parts.steering is None or not prepared.is_billed or prepared.thread is None:
            return context
        try:
            detour = parts.steering.steer(context, prepared.exchange, prepared.inbound.headers)
        except Exception as error:  # noqa: BLE001 - fail open
            log.warning("the router failed: %s", type(error).__name__)
            prepared.exchange.fault = Fault.INTERNAL_ERROR
            return context
        if detour is None:
            return context
        prepared.detour, prepared.exchange.model = detour, sanitize(detour.model)
        tokens = context.costs.prompt_tokens
        costs = self._economics(prepared, detour.model, context.conversation, prepared.thread, tokens)
        target = parts.profile_of(detour.model)
        # The thread may go back to the model that was asked for, and must then still suit it.
        profile = msgspec.structs.replace(
            target, binds_thinking=target.binds_thinking or context.profile.binds_thinking
        )
        return replace(context, profile=profile, routed_from=context.profile, costs=costs)

    def _write(self, prepared: PreparedRequest, context: RequestContext, thread: Thread) -> None:
        changes = Changes()
        for slot in self.parts_for(context.run).slots:
            slot.replay(context, changes)
        context.history.saved[Feature.TOOL_GATE] = changes.hidden_tool_tokens
        asked = prepared.inbound.headers.get("anthropic-beta", "")
        plain = Outbound(
            splice(context.conversation.body, changes.splices), _with_betas(asked, changes.betas)
        )
        prepared.outbound = plain
        if detour := prepared.detour:
            prepared.outbound, prepared.fallback = _detoured(plain, detour, asked, changes.betas), plain
        prepared.exchange.sources = viewing.sources_of(context)
        sent = viewing.sent_as(context, prepared.exchange.at, changes)
        prepared.books = viewing.open_books(context, sent, changes, sum(prepared.exchange.sources.values()))

    def _survive(self, prepared: PreparedRequest, error: Exception) -> None:
        """Our own bug. Relay untouched, unless that could undo an earlier edit."""
        _start_over(prepared, error)
        may_hold_edits = prepared.conversation is None or prepared.conversation.answered
        if may_hold_edits and self.store.vault.was_ever_used:
            self.finish(prepared, 503, Reply())
            raise PinsUnreadableError("an internal fault kept earlier edits from being sent again") from error

    def _meter(self, prepared: PreparedRequest, reply: Reply) -> None:
        exchange, books, thread = prepared.exchange, prepared.books, prepared.thread
        exchange.usage = usage = reply.usage or exchange.usage
        exchange.metering = Metering.COMPLETE if reply.is_finished else Metering.PARTIAL
        prices = self.parts_for(prepared.inbound.run).prices
        rates = prices.rates(exchange.model, exchange.at, usage.prompt, reply.tier)
        if books and thread:
            _keep_books(prepared, books, thread, reply, rates)
        exchange.usage = usage + reply.extra_usage
        exchange.cost_usd = rates.cost(exchange.usage) if rates else None
        if thread:
            thread.spent_usd += exchange.cost_usd or 0
            thread.saved_usd += sum(exchange.saved_usd.values()) - exchange.recovery_usd
        if self.handover and thread and prepared.conversation and exchange.kind is not RequestKind.AUXILIARY:
            self.handover.leave(
                prepared.inbound.run.user, thread, exchange.step, prepared.conversation.messages
            )

    def _report_broken_prefix(self, prepared: PreparedRequest) -> None:
        cause = prepared.books.suspect.cause if prepared.books else None
        if prepared.was_bypassed:
            prepared.exchange.fault = Fault.BYPASSED
        elif cause not in accounting.CLIENTS_OWN_CHANGES:
            prepared.exchange.fault = Fault.PREFIX_BROKEN
            log.error("the provider says that the prefix of thread %s changed", prepared.exchange.thread)


def _start_over(prepared: PreparedRequest, error: Exception) -> None:
    log.error("the engine failed: %s", without_text(error))
    prepared.exchange.fault, prepared.outbound = Fault.INTERNAL_ERROR, Outbound(prepared.inbound.body)
    prepared.detour = prepared.fallback = prepared.books = None
    prepared.applied, prepared.new_edits = frozenset(), {}
    if prepared.thread:
        prepared.thread.history = None


def _keep_books(
    prepared: PreparedRequest, books: SavingsBasis, thread: Thread, reply: Reply, rates: Rates | None
) -> None:
    exchange, sent, usage = prepared.exchange, books.sent, prepared.exchange.usage
    sent.lost_anchor = accounting.lost_anchor(books, usage, thread.scale)
    scale = thread.scale = accounting.scale_of(books, usage) or thread.scale
    accounting.name_miss(exchange, books, reply.stated_miss, rates)
    accounting.book_tokens(exchange, books, scale)
    if rates:
        accounting.book_savings(exchange, books, rates, scale)
    if rates and books.last and books.last.is_lifetime_sure and Feature.KEEPALIVE not in prepared.applied:
        did_expire = exchange.miss is Miss.EXPIRED
        credit = thread.credit + thread.potential_usd
        if amount := schedule.potential(books.last, exchange.at, did_expire, rates, scale, credit):
            exchange.potential_usd[Feature.KEEPALIVE] = amount
    thread.potential_usd += sum(exchange.potential_usd.values())
    sent.billed_tokens, sent.reply_id, sent.miss = usage.prompt, reply.id, exchange.miss
    sent.awaits_tool = reply.awaits_tools
    thread.last = sent


def _with_betas(asked: str, added: Sequence[str]) -> dict[str, str | None]:
    missing = [beta for beta in added if beta not in asked]
    return {"anthropic-beta": ",".join(filter(None, (asked, *missing)))} if missing else {}


def _detoured(plain: Outbound, detour: Detour, asked: str, betas: Sequence[str]) -> Outbound:
    fitted = detour.headers.get("anthropic-beta", asked) or ""
    return Outbound(detour.rewrite(plain.body), {**detour.headers, **_with_betas(fitted, betas)})

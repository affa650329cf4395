"""One tool result outside any request, through the same slot, compiler, pins and record as the proxy's.

The caller's conversation is out of sight. What a session has reported stands in for it, to tell what the
task is about and what the model came back for. No form points at that text: the host may have dropped it.
"""

from __future__ import annotations

import json
import math
import threading
import time
from dataclasses import dataclass, replace
from functools import lru_cache

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.core.agents import Client
from scrimp.core.conversation import Conversation, Message, Preamble, Role, ToolCall, ToolResult
from scrimp.core.decisions import Outcome
from scrimp.core.exchanges import Exchange, RequestKind
from scrimp.core.features import Feature
from scrimp.core.runs import Run
from scrimp.core.text import digest, sanitize
from scrimp.engine import pins
from scrimp.engine.context import RequestContext
from scrimp.engine.costs import TokenCosts
from scrimp.engine.engine import EngineDeps
from scrimp.engine.history import History, ResultEntry
from scrimp.engine.planner import Reason
from scrimp.engine.request import PinsUnreadableError
from scrimp.providers.anthropic.messages import AnthropicMessages

_MAX_CACHED_SESSIONS = 16
_MAX_CACHED_TOKENS = 250_000  # of one session; the model's own context holds no more of it
_UNSEEN_TOKENS = 40_000  # assumed of the prompt: instructions, tools and the model's own words
_ANY_DIALECT = AnthropicMessages()  # nothing is written into a body


@dataclass(frozen=True, kw_only=True)
class Session:
    run: Run
    id: str = ""
    subagent: str = ""
    model: str = ""

    @property
    def anchor(self) -> bytes:
        return digest("results", self.run.user, self.run.agent, self.id, self.subagent)

    @property
    def thread(self) -> str:
        """As the record of decisions names it."""
        return self.anchor.hex()[:12]


class _Memory:
    def __init__(self, anchor: bytes) -> None:
        self._anchor = anchor
        self.history = History(anchor)
        self.lock = threading.Lock()

    def add(self, *messages: Message) -> None:
        self.history.extend([*self.history.messages, *messages])

    def site_of(self, call: ToolCall, result: ToolResult) -> ResultEntry:
        """The same call with the same result is the same place, however often it is reported."""
        for entry in reversed(self.history.results):
            if entry.call and entry.call.digest == call.digest and entry.result.digest == result.digest:
                return entry
        self.add(Message(Role.ASSISTANT, calls=[call]), Message(Role.USER, results=[result]))
        return self.history.results[-1]

    def stay_small(self) -> None:
        if self.history.sources.total() + self.history.saved.total() > _MAX_CACHED_TOKENS:
            task, self.history = self.history.turns[-1:], History(self._anchor)
            self.add(*(Message(Role.USER, texts=[turn.words[:20_000]]) for turn in task))


class Results:
    """Safe to call from many threads. Its decisions belong to no exchange, since no bill reaches us."""

    def __init__(self, parts: EngineDeps) -> None:
        self._parts = parts
        self._memory_of = lru_cache(_MAX_CACHED_SESSIONS)(_Memory)

    def note_prompt(self, session: Session, words: str) -> None:
        """Held in memory only."""
        memory = self._memory_of(session.anchor)
        with memory.lock:
            memory.add(Message(Role.USER, texts=[words]))
            memory.stay_small()

    def shorten(
        self,
        session: Session,
        call: ToolCall,
        result: ToolResult,
        *,
        is_renumbered: bool = False,
        deadline: float = math.inf,
    ) -> str | None:
        """What to show in the result's place, or None to leave it. The original is durable by then.

        With `is_renumbered` the text's lines are numbered, and the form is a header and then one line
        for each of them. After `deadline`, on the wall clock, the caller is taken to have given up.
        """
        memory = self._memory_of(session.anchor)
        with memory.lock:
            entry = memory.site_of(call, replace(result, call_id=call.id, tool=call.name))
            try:
                self._pin(session, memory.history, entry, is_renumbered, deadline)
            except PinsUnreadableError:  # nothing was sent before, so the original is safe
                return None
            finally:
                memory.stay_small()
        return json.loads(entry.shown) if entry.shown else None

    def _pin(
        self, session: Session, history: History, entry: ResultEntry, is_renumbered: bool, deadline: float
    ) -> None:
        store, run = self._parts.store, session.run
        exchange = Exchange(
            id="", at=time.time(), agent=sanitize(run.agent), dialect="", thread=session.thread
        )
        if pins.load_pins(store, run.user, history, exchange) and entry.pin is None:
            context = self._context(session, history, entry, is_renumbered)
            slots = [slot for slot in self._parts.under(run).slots if slot.feature is Feature.CODEC]
            draft = pins.decide(slots, context, exchange)
            pins.settle(store, run.user, history, exchange, draft if time.time() < deadline else _late(draft))

    def _context(
        self, session: Session, history: History, entry: ResultEntry, is_renumbered: bool
    ) -> RequestContext:
        run, model = session.run, sanitize(session.model)
        parts = self._parts.under(run)
        tokens, at = _UNSEEN_TOKENS + history.sources.total(), time.time()
        preamble = Preamble(model=model, provider_may_drop_history=True)
        return RequestContext(
            conversation=Conversation(b"", preamble, history.messages, (), {}, {}),
            history=history,
            dialect=_ANY_DIALECT,
            client=Client(agent=run.agent, is_subagent=bool(session.subagent)),
            run=run,
            settings=run.settings or parts.settings,
            at=at,
            kind=RequestKind.CONTINUATION,
            applied=frozenset() if parts.is_paused() else run.apply,
            route=RecoveryMethod(run.recovery, run.expand_tool, run.expand_options),
            profile=parts.profile_of(model),
            costs=TokenCosts.of(parts.prices.rates(model, at, tokens), False, tokens, bool(session.subagent)),
            new_entries=[entry],
            is_renumbered=is_renumbered,
        )


def _late(draft: pins.Draft) -> pins.Draft:
    """The caller has used the original, so no saving may be booked."""
    lost = [
        replace(one, choice="leave", outcome=Outcome.FELL_BACK, reason=Reason.DEADLINE, expected_usd=None)
        for one in draft.decisions
    ]
    return pins.Draft(decisions=lost)

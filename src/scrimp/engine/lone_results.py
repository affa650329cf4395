"""Shorten one tool result outside any request, for the hooks and the library, by the engine's own steps.

The caller's conversation is out of sight. What a session has reported stands in for it, to tell what the
task is about and what the model came back for. No result points at that text: the host may have dropped it.
"""

import json
import math
import threading
import time
from dataclasses import dataclass, replace
from functools import lru_cache

from scrimp.codecs.envelope import RecoveryMethod
from scrimp.core.agents import Client
from scrimp.core.conversation import Message, Role, ToolCall, ToolResult
from scrimp.core.decisions import Origin, Outcome
from scrimp.core.runs import Run
from scrimp.core.text import digest, sanitize
from scrimp.engine import pins, steps
from scrimp.engine.context import Context
from scrimp.engine.costs import TokenCosts
from scrimp.engine.history import History, ResultEntry
from scrimp.engine.planner import Reason, choose
from scrimp.engine.request import PinsUnreadableError
from scrimp.engine.slot import EngineDeps

_MAX_CACHED_SESSIONS = 16
_MAX_CACHED_TOKENS = 250_000  # of one session; the model's own context holds no more of it
_UNSEEN_TOKENS = 40_000  # assumed of the prompt: instructions, tools and the model's own words


@dataclass(frozen=True, kw_only=True)
class Session:
    """One conversation of a caller."""

    run: Run
    id: str = ""
    subagent: str = ""
    model: str = ""

    @property
    def thread_key(self) -> bytes:
        return digest("results", self.run.user, self.run.agent, self.id, self.subagent)

    @property
    def thread(self) -> str:
        """As the record of decisions names it."""
        return self.thread_key.hex()[:12]


class _Memory:
    """What one session has reported."""

    def __init__(self, thread_key: bytes) -> None:
        self._thread_key = thread_key
        self.history = History(thread_key)
        self.lock = threading.Lock()

    def add(self, *messages: Message) -> None:
        self.history.extend([*self.history.messages, *messages])

    def entry_of(self, call: ToolCall, result: ToolResult) -> ResultEntry:
        """The same call with the same result is the same entry, however often it is reported."""
        for entry in reversed(self.history.results):
            if entry.call and entry.call.digest == call.digest and entry.result.digest == result.digest:
                return entry
        self.add(Message(Role.ASSISTANT, calls=[call]), Message(Role.USER, results=[result]))
        return self.history.results[-1]

    def stay_small(self) -> None:
        if self.history.sources.total() + self.history.saved.total() > _MAX_CACHED_TOKENS:
            task, self.history = self.history.turns[-1:], History(self._thread_key)
            self.add(*(Message(Role.USER, texts=[turn.words[:20_000]]) for turn in task))


class ResultShortener:
    """Shortens results, from many threads. Its decisions belong to no exchange, since no bill reaches us."""

    def __init__(self, deps: EngineDeps) -> None:
        self._deps = deps
        self._memory_of = lru_cache(_MAX_CACHED_SESSIONS)(_Memory)

    def note_prompt(self, session: Session, words: str) -> None:
        """Held in memory only."""
        memory = self._memory_of(session.thread_key)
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
        memory = self._memory_of(session.thread_key)
        with memory.lock:
            entry = memory.entry_of(call, replace(result, call_id=call.id, tool=call.name))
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
        run = session.run
        deps = self._deps.for_run(run)
        origin = Origin(user=run.user, agent=sanitize(run.agent), thread=session.thread, at=time.time())
        if not pins.load(deps.store, origin, history) or entry.pin is not None:
            return
        client = Client(agent=run.agent, is_subagent=bool(session.subagent))
        tokens = _UNSEEN_TOKENS + history.sources.total()
        rates = deps.prices.rates(sanitize(session.model), origin.at, tokens)
        context = Context(
            origin=origin,
            history=history,
            client=client,
            run=run,
            settings=deps.settings,
            applied=frozenset() if deps.is_paused() else run.apply,
            recovery=RecoveryMethod(run.recovery, run.expand_tool, run.expand_options),
            costs=TokenCosts.of(rates, False, tokens, client.is_subagent),
            new_entries=[entry],
            edits_by_number=is_renumbered or client.profile.edits_by_line_number,
            is_renumbered=is_renumbered,
        )
        steps.observe(deps, context)
        writes = pins.pending_writes(context, choose(steps.collect_proposals(deps.slots, context)))
        pins.write(deps.store, origin, history, writes if time.time() < deadline else _late(writes))


def _late(writes: pins.PendingWrites) -> pins.PendingWrites:
    """The caller has used the original, so no saving may be booked."""
    lost = [
        replace(one, choice="leave", outcome=Outcome.FELL_BACK, reason=Reason.DEADLINE, expected_usd=None)
        for one in writes.decisions
    ]
    return pins.PendingWrites(decisions=lost)

"""What the gates remember of each session, and how their decisions reach the record."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

from scrimp.core.decisions import Decision, Outcome
from scrimp.core.errors import ScrimpError
from scrimp.core.examples import Source
from scrimp.core.runs import LOCAL_USER
from scrimp.core.settings import Mode
from scrimp.core.text import sanitize
from scrimp.engine.engine import EngineDeps
from scrimp.hooks.gates.line import Said
from scrimp.hooks.gates.trail import Trail
from scrimp.hooks.occasion import Occasion
from scrimp.store.history import newest_decisions

log = logging.getLogger(__name__)

_MAX_CACHED_SESSIONS = 64
_A_WARNING = ("guard", "warn", Outcome.APPLIED)
_NEVER_PAUSED = ("guard", "health")  # a pause stops scrimp's edits, not the seat belt or the user's judge


@dataclass
class Memory:
    """Shared by a session and its sub-agents. It is never written to the disk."""

    trail: Trail = field(default_factory=Trail)
    named_notes: set[str] = field(default_factory=set)
    turn: int = 0
    made: list[Decision] = field(default_factory=list)  # this turn, and not declined
    told: int = 0  # how many of those a line has shown
    is_held: bool = False  # the turn has just been kept from ending
    judged_after: int | None = None  # the id in the record from which the judge's answers are this turn's
    lock: threading.RLock = field(default_factory=threading.RLock)

    def has_spoken(self, gate: str) -> bool:
        return any(one.kind == gate for one in self.made)


class Sessions:
    def __init__(self, parts: EngineDeps) -> None:
        self._parts = parts
        self._memory_of = lru_cache(_MAX_CACHED_SESSIONS)(lambda host, session: Memory())
        self._writer = ThreadPoolExecutor(1, "gates")  # a busy store must not make the guard late

    @contextmanager
    def memory(self, occasion: Occasion) -> Iterator[Memory]:
        memory = self._memory_of(occasion.event.host, occasion.event.session)
        with memory.lock:
            yield memory

    def settle(self, occasion: Occasion, decision: Decision) -> bool:
        """Records what a gate wants. Returns whether to do it."""
        with self.memory(occasion) as memory:
            decision = replace(
                decision,
                outcome=self._outcome(occasion, decision),
                agent=occasion.event.host,
                thread=occasion.session.thread,
                turn=memory.turn,
                subject=sanitize(occasion.event.call_id),
                latency_ms=(time.monotonic() - occasion.arrived) * 1000,
            )
            if decision.outcome is not Outcome.DECLINED:
                memory.made.append(decision)
        self._writer.submit(self._write, decision)
        return decision.outcome is Outcome.APPLIED

    def note_success(self, occasion: Occasion, memory: Memory) -> None:
        """A call that ran after its warning was waved through, which is a label."""
        call = sanitize(occasion.event.call_id)
        warned = (one for one in memory.made if (one.kind, one.choice, one.outcome) == _A_WARNING)
        if call and any(one.subject == call for one in warned):
            sign = [(call, Source.WAVED_THROUGH)]
            self._writer.submit(self._parts.store.feedback.note, LOCAL_USER, sign, time.time())

    def newest_id(self) -> int:
        return max((one.id for one in newest_decisions(self._parts.store.database, LOCAL_USER, 1)), default=0)

    def answers_after(self, last_id: int) -> list[Said]:
        rows = self._parts.store.decisions.since(LOCAL_USER, last_id, kind="judge")
        return [Said(row["features"]["key"], row["choice"], row["confidence"]) for row in rows]

    def _outcome(self, occasion: Occasion, decision: Decision) -> Outcome:
        if decision.outcome is not Outcome.APPLIED:
            return decision.outcome
        is_paused = decision.kind not in _NEVER_PAUSED and self._parts.is_paused()
        if is_paused or getattr(occasion.settings.gates, decision.kind) is not Mode.APPLY:
            return Outcome.OBSERVED
        return Outcome.FELL_BACK if occasion.is_abandoned else Outcome.APPLIED

    def _write(self, decision: Decision) -> None:
        try:
            self._parts.store.decisions.add(LOCAL_USER, [decision])
        except ScrimpError as error:
            log.warning("a gate's decision was not recorded: %s", error)

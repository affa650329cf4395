"""Remember each session between hook calls, record the gates' decisions, and sum them up for the user."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

from scrimp.core.decisions import Decision, Outcome
from scrimp.core.errors import ScrimpError
from scrimp.core.examples import LabelSource
from scrimp.core.features import Recovery, parse_features
from scrimp.core.runs import LOCAL_USER, Run
from scrimp.core.settings import Mode
from scrimp.core.text import sanitize
from scrimp.engine.lone_results import Session
from scrimp.engine.slot import EngineDeps
from scrimp.hooks.dispatch import HookContext
from scrimp.hooks.gates.activity import SessionActivity
from scrimp.hooks.gates.checks import Gate

log = logging.getLogger(__name__)

_MAX_CACHED_SESSIONS = 64
_MAX_ANSWERS_SHOWN = 3
_GUARD_WARNING = (Gate.GUARD, "warn", Outcome.APPLIED)
_NEVER_PAUSED = (Gate.GUARD, Gate.HEALTH)  # a pause stops scrimp's edits, not the guard or the user's judge
# By gate and choice. An empty choice stands for any other.
_PHRASES: dict[tuple[str, str], str] = {
    (Gate.HEALTH, "start"): "started the judge",
    (Gate.GUARD, "warn"): "questioned a command",
    (Gate.GUARD, "block"): "blocked a command",
    (Gate.DELEGATION, "cheaper"): "given a sub-task to a cheaper agent",
    (Gate.FAILURE, "raise_effort"): "flagged a loop (a higher effort may help)",
    (Gate.FAILURE, ""): "advised on a repeated error",
    (Gate.FINISH, "continue"): "sent the agent back to the tests",
    (Gate.COMPACTION, "keep"): "kept the working set",
    (Gate.NOTES, "name"): "named project notes",
    (Gate.FOCUS, "focus_first"): "asked for focused tests first",
}


@dataclass
class SessionState:
    """What the gates know of a session and its sub-agents. It is never written to the disk."""

    activity: SessionActivity = field(default_factory=SessionActivity)
    named_notes: set[str] = field(default_factory=set)
    turn: int = 0
    decisions: list[Decision] = field(default_factory=list)  # of this turn, but for those declined
    reported: int = 0  # how many of those a summary line has shown
    is_held: bool = False  # the turn has just been kept from ending
    judged_after: int | None = None  # the id in the record from which the judge's answers are this turn's
    lock: threading.RLock = field(default_factory=threading.RLock)

    def open_turn(self) -> None:
        self.activity.open_turn()
        self.turn, self.decisions, self.reported = self.turn + 1, [], 0

    def has_acted(self, gate: Gate) -> bool:
        return any(one.kind == gate for one in self.decisions)


class SessionTracker:
    """Holds the state of recent sessions, and writes their decisions to the store."""

    def __init__(self, parts: EngineDeps) -> None:
        self._parts = parts
        self._state_of = lru_cache(_MAX_CACHED_SESSIONS)(lambda host, session: SessionState())
        self._writer = ThreadPoolExecutor(1, "gates")  # a busy store must not make the guard late

    @contextmanager
    def state(self, context: HookContext) -> Iterator[SessionState]:
        state = self._state_of(context.event.host, context.event.session)
        with state.lock:
            yield state

    def record(self, context: HookContext, decision: Decision) -> bool:
        """Record what a gate wants, and return whether to do it."""
        with self.state(context) as state:
            decision = replace(
                decision,
                outcome=self._outcome(context, decision),
                agent=context.event.host,
                thread=engine_session(context).thread,
                turn=state.turn,
                subject=sanitize(context.event.call_id),
                latency_ms=(time.monotonic() - context.arrived) * 1000,
            )
            if decision.outcome is not Outcome.DECLINED:
                state.decisions.append(decision)
        self._writer.submit(self._write, decision)
        return decision.outcome is Outcome.APPLIED

    def note_success(self, context: HookContext, state: SessionState) -> None:
        """Store as feedback that the user let a call run after the guard had warned of it."""
        call = sanitize(context.event.call_id)
        warned = (one for one in state.decisions if (one.kind, one.choice, one.outcome) == _GUARD_WARNING)
        if call and any(one.subject == call for one in warned):
            sign = [(call, LabelSource.WAVED_THROUGH)]
            self._writer.submit(self._parts.store.feedback.note, LOCAL_USER, sign, time.time())

    def newest_id(self) -> int:
        return max((one.id for one in self._parts.store.decisions.newest(LOCAL_USER, 1)), default=0)

    def answers_after(self, last_id: int) -> list[str]:
        """Describe the judge's answers since that decision, but for those to the gates' own questions."""
        answers = []
        for row in self._parts.store.decisions.since(LOCAL_USER, last_id, kind="judge"):
            if (key := row["features"]["key"]) not in (Gate.NOTES, Gate.DELEGATION):
                answer = f"{row['choice']} ({row['confidence']:.2f})" if row["choice"] else "no idea"
                answers.append(f"{key}: {answer}")
        return answers

    def _outcome(self, context: HookContext, decision: Decision) -> Outcome:
        if decision.outcome is not Outcome.APPLIED:
            return decision.outcome
        is_paused = decision.kind not in _NEVER_PAUSED and self._parts.is_paused()
        if is_paused or getattr(context.settings.gates, decision.kind) is not Mode.APPLY:
            return Outcome.OBSERVED
        return Outcome.FELL_BACK if context.is_abandoned else Outcome.APPLIED

    def _write(self, decision: Decision) -> None:
        try:
            self._parts.store.decisions.add(LOCAL_USER, [decision])
        except ScrimpError as error:
            log.warning("a gate's decision was not recorded: %s", error)


def engine_session(context: HookContext) -> Session:
    """Describe the call's session as the engine takes it."""
    event, settings = context.event, context.settings
    can_recover = event.expand_tool and settings.recovery is not Recovery.NONE
    run = Run(
        agent=event.host,
        apply=parse_features(("safe",) if settings.apply is None else settings.apply),
        recovery=Recovery.MCP if can_recover else Recovery.NONE,
        expand_tool=f"the tool {event.expand_tool}",
        codec=settings.codec,
        settings=settings.for_launch(),
    )
    return Session(run=run, id=event.session, subagent=event.subagent, model=event.model)


def summary_line(decisions: Sequence[Decision], answers: Sequence[str]) -> str:
    """Say what the gates did or would have done, and what the judge answered. Empty if there is nothing."""
    more = len(answers) - _MAX_ANSWERS_SHOWN
    parts = {
        "has": _phrases(one for one in decisions if one.outcome is Outcome.APPLIED),
        "would have": _phrases(one for one in decisions if one.outcome is Outcome.OBSERVED),
        "answered": ", ".join(answers[:_MAX_ANSWERS_SHOWN]) + (f" and {more} more" if more > 0 else ""),
    }
    line = "; ".join(f"{verb} {what}" for verb, what in parts.items() if what)
    return line and f"scrimp {line}"


def _phrases(decisions: Iterable[Decision]) -> str:
    counts = Counter(_PHRASES.get((one.kind, one.choice)) or _PHRASES[one.kind, ""] for one in decisions)
    return ", ".join(
        phrase if count == 1 else f"{phrase} ({count} times)" for phrase, count in counts.items()
    )

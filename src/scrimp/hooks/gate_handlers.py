"""Give each gate its facts, and turn what it rules into a reply. The policies are in `scrimp.hooks.gates`."""

from __future__ import annotations

import time
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from scrimp.core.conversation import ToolCall
from scrimp.core.hooks import GATED_HOSTS, SHELL_TOOLS, SUBTASK_TOOLS, Event, EventKind, Reply
from scrimp.core.questions import Judge
from scrimp.core.settings import Mode
from scrimp.core.turns import abridged, typed_words
from scrimp.engine.engine import EngineDeps
from scrimp.guard.disk import place_at
from scrimp.hooks.gates import compaction, delegation, failure, finish, focus, health, notes
from scrimp.hooks.gates.line import line_of
from scrimp.hooks.gates.ruling import Ruling
from scrimp.hooks.gates.trail import run_in
from scrimp.hooks.gates_sessions import Sessions
from scrimp.hooks.guarding import guard_of, reply_to, verdict_on
from scrimp.hooks.judge_keeper import JudgeKeeper
from scrimp.hooks.occasion import Handler, Handlers, Occasion
from scrimp.hooks.project_notes import read_notes, scored
from scrimp.judge.token import read_token

_CHEAPER = {"claude": {"model": "haiku"}, "omp": {"agent": "sonic"}}


def gate_handlers(parts: EngineDeps) -> Handlers:
    """Each gate is a handler of its own, so that a fault in one leaves the others working."""
    gates = _Gates(parts)
    keep_judge = _unless_off(health.GATE, gates.keep_judge)
    after_a_tool = [_unless_off("", gates.note_result), keep_judge]
    return {
        EventKind.SESSION_START: [keep_judge],
        EventKind.PROMPT: [
            _unless_off("", gates.open_turn),
            keep_judge,
            _unless_off(notes.GATE, gates.name_notes),
            _unless_off("guard", gates.load_guard),
        ],
        EventKind.TOOL_CALL: [
            _unless_off("guard", gates.guard),
            _unless_off(delegation.GATE, gates.delegate),
            _unless_off(focus.GATE, gates.focus),
        ],
        EventKind.TOOL_RESULT: after_a_tool,
        EventKind.TOOL_FAILURE: after_a_tool,
        EventKind.COMPACTION: [_unless_off(compaction.GATE, gates.keep_facts)],
        EventKind.STOP: [_unless_off(finish.GATE, gates.finish), _unless_off("", gates.tell)],
    }


def _unless_off(gate: str, handler: Handler) -> Handler:
    def gated(occasion: Occasion) -> Reply | None:
        is_off = gate and getattr(occasion.settings.gates, gate) is Mode.OFF
        is_offered = gate == "guard" or occasion.event.host in GATED_HOSTS
        return handler(occasion) if is_offered and not is_off else None

    return gated


class _Gates:
    def __init__(self, parts: EngineDeps) -> None:
        self._sessions, self._home = Sessions(parts), parts.store.home
        self._keeper_of = lru_cache(4)(partial(JudgeKeeper, parts.store.home))

    def open_turn(self, occasion: Occasion) -> None:
        with self._sessions.memory(occasion) as memory:
            memory.trail.open_turn()
            memory.turn, memory.made, memory.told = memory.turn + 1, [], 0
            memory.judged_after = self._sessions.newest_id() if occasion.settings.gates.wants_judge else None

    def keep_judge(self, occasion: Occasion) -> Reply | None:
        event, settings = occasion.event, occasion.settings
        keeper, is_prompt = self._keeper_of(settings.judge), event.kind is EventKind.PROMPT
        if not (is_prompt or keeper.is_due):
            return None
        ruling = health.decide(keeper.look())
        if (is_prompt or ruling.acts) and self._sessions.settle(occasion, ruling.decision):
            keeper.client.start()
        if is_prompt and event.host == "omp" and settings.gates.wants_judge and settings.gates.judge_role:
            keeper.wait(occasion.deadline)
            return Reply(judge_url=keeper.url, judge_token=keeper.url and read_token(self._home / "judge"))
        return None

    def load_guard(self, occasion: Occasion) -> None:
        """Ahead of the first command, whose check must not be late."""
        guard_of(occasion.settings.guard)

    def guard(self, occasion: Occasion) -> Reply | None:
        if not (verdict := verdict_on(occasion.event, occasion.settings.guard)):
            return None
        self._sessions.settle(occasion, verdict.decision(applied=True))
        # Also past the deadline: after a jump of the clock the shim still waits, and takes silence as a pass.
        return reply_to(verdict) if occasion.settings.gates.guard is Mode.APPLY else None

    def delegate(self, occasion: Occasion) -> Reply | None:
        event = occasion.event
        if event.tool not in SUBTASK_TOOLS:
            return None

        def assigned(task: Any) -> Any:
            ruling = delegation.decide(task, self._judge(occasion))
            return task | _CHEAPER[event.host] if self._sessions.settle(occasion, ruling.decision) else task

        if isinstance(tasks := event.arguments.get("tasks"), list):
            changed = event.arguments | {"tasks": [assigned(task) for task in tasks]}
        else:
            changed = assigned(event.arguments)
        return None if changed == event.arguments else Reply(arguments=changed)

    def focus(self, occasion: Occasion) -> Reply | None:
        event = occasion.event
        if event.is_scripted or event.tool not in SHELL_TOOLS or not (run := run_in(_call_of(event))):
            return None
        with self._sessions.memory(occasion) as memory:
            ruling = focus.decide(memory.trail, run.reach, memory.has_spoken(focus.GATE))
            return Reply(block=self._words(occasion, ruling))

    def note_result(self, occasion: Occasion) -> Reply | None:
        event = occasion.event
        with self._sessions.memory(occasion) as memory:
            project = _project_of(event).as_posix()
            times = memory.trail.add(_call_of(event), event.text, event.is_error, project, event.subagent)
            if not event.is_error:
                self._sessions.note_success(occasion, memory)
        if not times or occasion.settings.gates.failure is Mode.OFF:
            return None
        return Reply(context=self._words(occasion, failure.decide(event.text, times)))

    def name_notes(self, occasion: Occasion) -> Reply | None:
        event = occasion.event
        prompt = abridged(typed_words([event.text]))
        if not (prompt and event.folder and (openings := read_notes(_project_of(event)))):
            return None
        with self._sessions.memory(occasion) as memory:
            known = memory.named_notes | memory.trail.touches.keys()
            ruling, named = notes.decide(prompt, scored(prompt, openings), known, self._judge(occasion))
            memory.named_notes.update(named)
        return Reply(context=self._words(occasion, ruling))

    def keep_facts(self, occasion: Occasion) -> Reply:
        with self._sessions.memory(occasion) as memory:
            return Reply(context=self._words(occasion, compaction.decide(memory.trail)))

    def finish(self, occasion: Occasion) -> Reply:
        event = occasion.event
        with self._sessions.memory(occasion) as memory:
            was_continued = event.is_continued or memory.has_spoken(finish.GATE)
            words = self._words(occasion, finish.decide(memory.trail, event.text, was_continued))
            memory.is_held = bool(words)
        return Reply(block=words)

    def tell(self, occasion: Occasion) -> Reply | None:
        with self._sessions.memory(occasion) as memory:
            is_held, memory.is_held = memory.is_held, False
            if is_held or not occasion.settings.gates.line:
                return None
            untold, memory.told = memory.made[memory.told :], len(memory.made)
            since, memory.judged_after = memory.judged_after, None
        answers = [] if since is None else self._sessions.answers_after(since)
        theirs = [one for one in answers if one.key not in (notes.GATE, delegation.GATE)]
        return Reply(notice=line_of(untold, theirs))

    def _words(self, occasion: Occasion, ruling: Ruling) -> str:
        return ruling.words if self._sessions.settle(occasion, ruling.decision) else ""

    def _judge(self, occasion: Occasion) -> Judge | None:
        """Only one that the user has asked for, and that is ready."""
        keeper = self._keeper_of(occasion.settings.judge)
        is_usable = occasion.settings.gates.wants_judge and keeper.url and time.time() < occasion.deadline
        return keeper.client if is_usable else None


def _call_of(event: Event) -> ToolCall:
    return ToolCall(event.call_id, event.tool, event.arguments)


def _project_of(event: Event) -> Path:
    return Path(place_at(Path(event.folder)).project)

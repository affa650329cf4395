"""Gate 3: a mechanical sub-task goes to a cheaper agent."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from scrimp.core.questions import Choice, Judge
from scrimp.hooks.gates.ruling import Ruling, act, leave

GATE = "delegation"
QUESTION = Choice(
    "What kind of work is this sub-task?",
    {
        "open": "Design, implement, debug, review, research or analyse.",
        "mechanical": "Rename, move, reformat, fix lint or typos, replace text, list or count.",
    },
)
_MECHANICAL = re.compile(
    r"(?i)\b(renam(e|ing)|(re)?format|lint|typos?|spelling|bump|camelcase|snake_case|sort|count|list all"
    r"|(search|find) and replace|(update|fix|remove) (\w+ )?(imports|references|links)|move (the )?files?)\b"
)
_OPEN = re.compile(
    r"(?i)\b(design|implement|debug|review|research|investigate|analy[sz]e|audit|explore|plan|why|secur\w+)\b"
)
_GENERAL_AGENTS = (None, "", "general-purpose", "task")
_OPENING = 200


class Reason(StrEnum):
    MECHANICAL = "mechanical"
    OPEN_ENDED = "open_ended"
    ALREADY_CHOSEN = "already_chosen"  # the call names a model or a specialist


def decide(task: Mapping[str, Any], judge: Judge | None = None) -> Ruling:
    """`task` is the arguments of Claude Code's `Agent`, or one of oh-my-pi's `tasks`."""
    if task.get("model") or task.get("subagent_type", task.get("agent")) not in _GENERAL_AGENTS:
        return leave(GATE, Reason.ALREADY_CHOSEN)
    title = str(task.get("description") or task.get("task") or "")[:_OPENING]
    cheaper = act(GATE, "cheaper", Reason.MECHANICAL)
    if _OPEN.search(title):
        return leave(GATE, Reason.OPEN_ENDED)
    if _MECHANICAL.search(title):
        return cheaper
    if judge and (answer := judge.ask(title, {GATE: QUESTION})[GATE]).clears():
        return (cheaper if answer.choice == "mechanical" else leave(GATE, Reason.OPEN_ENDED)).by_judge(answer)
    return leave(GATE, Reason.OPEN_ENDED)

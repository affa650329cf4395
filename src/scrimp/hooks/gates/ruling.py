"""What every gate but the guard answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from scrimp.core.decisions import Decision, Outcome
from scrimp.core.questions import Answer
from scrimp.core.text import sanitize

_MAX_NAMED = 8


class Ruling(NamedTuple):
    """`words` are for the model. They name files and commands, so they stay out of the record."""

    decision: Decision
    words: str = ""

    @property
    def acts(self) -> bool:
        return self.decision.outcome is Outcome.APPLIED

    def changed(self, outcome: Outcome) -> Ruling:
        return self._replace(decision=replace(self.decision, outcome=outcome))

    def by_judge(self, answer: Answer) -> Ruling:

        named = replace(self.decision, decider=answer.decider, version=answer.version)
        return self._replace(decision=replace(named, confidence=answer.confidence))


def act(gate: str, choice: str, reason: StrEnum, words: str = "", /, **features: float | str) -> Ruling:
    decision = Decision(
        kind=gate, choice=choice, outcome=Outcome.APPLIED, reason=reason, decider="rules", features=features
    )
    return Ruling(decision, words and f"scrimp: {words}")


def leave(gate: str, reason: StrEnum, **features: float | str) -> Ruling:
    return act(gate, "leave", reason, "", **features).changed(Outcome.DECLINED)


def quoted(name: str) -> str:
    """A path or a command on one line, so that it cannot pass for words of ours."""
    return "`" + sanitize(name, 200).replace("`", "'") + "`"


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(map(quoted, names[:_MAX_NAMED])) + more

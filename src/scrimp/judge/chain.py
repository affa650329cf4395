"""Ask each backend in turn, passing on only the questions that are still in doubt."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from scrimp.core.questions import Answer, Basis, Content, Question
from scrimp.core.settings import JudgeSettings


class Backend(Protocol):
    def ask(self, state: Content, questions: Mapping[str, Question]) -> Mapping[str, Answer]:
        """Like `Judge.ask`, but a question that is not this backend's business may be left out."""
        ...


@dataclass(frozen=True, slots=True)
class Stage:
    """What `register_judge_backends` offers. `build` returns None when the settings leave it off."""

    name: str
    build: Callable[[Path, JudgeSettings], Backend | None]
    rank: int = 50  # exact code is 0, the local model 10 and the upstream 90


@dataclass(frozen=True, slots=True)
class Chain:
    backends: Mapping[str, Backend]
    gate: float

    @classmethod
    def build(cls, stages: Sequence[Stage], home: Path, settings: JudgeSettings) -> Chain:
        built = {stage.name: stage.build(home, settings) for stage in sorted(stages, key=lambda s: s.rank)}
        return cls({name: backend for name, backend in built.items() if backend}, settings.gate)

    def without(self, name: str) -> Chain:
        return replace(self, backends={key: one for key, one in self.backends.items() if key != name})

    def ask(self, state: Content, questions: Mapping[str, Question]) -> dict[str, Answer]:
        started = time.perf_counter()
        answers: dict[str, Answer] = {}
        doubtful = dict(questions)
        for name, backend in self.backends.items():
            given = _contained(name, backend, state, doubtful) if doubtful else {}
            elapsed = (time.perf_counter() - started) * 1000
            for key, answer in given.items():
                answers[key] = replace(_better(answers.get(key), answer), latency_ms=elapsed)
                if answers[key].clears(self.gate):
                    del doubtful[key]
        return {
            key: answers.get(key) or Answer.flat(question, Basis.MODEL_UNAVAILABLE, "none", "no model is set")
            for key, question in questions.items()
        }


def _contained(
    name: str, backend: Backend, state: Content, questions: Mapping[str, Question]
) -> Mapping[str, Answer]:
    try:
        given = backend.ask(state, questions)
        return {key: _checked(given[key], question) for key, question in questions.items() if key in given}
    except Exception as error:  # noqa: BLE001 - fail open; the message may quote the state, so only its type
        note = f"{name} raised {type(error).__name__}"
        return {key: Answer.flat(one, Basis.BACKEND_FAILED, name, note) for key, one in questions.items()}


def _checked(answer: Answer, question: Question) -> Answer:
    if tuple(answer.probabilities) == question.labels and abs(sum(answer.probabilities.values()) - 1) < 0.01:
        return answer
    return Answer.flat(question, Basis.MALFORMED_ANSWER, answer.decider, "not one probability a label")


def _better(earlier: Answer | None, later: Answer) -> Answer:
    if earlier is None or not later.abstained:
        return later
    why = f"{later.decider}: {later.basis}" + (f" ({later.note})" if later.note else "")
    return replace(earlier, note="; ".join(filter(None, (earlier.note, why))))

"""Typed questions, their answers, and the judge as the lower layers see it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Protocol, TypeAlias

# Text, or any JSON object or array.
Content: TypeAlias = str | Mapping[str, object] | Sequence[object]

# An answer whose likeliest option has this probability may be acted on.
GATE = 0.6
YES, NO = "true", "false"


@dataclass(frozen=True, slots=True)
class Choice:
    """Pick one label. `criteria` describes each; None means that the label speaks for itself."""

    type: ClassVar[str] = "choice"
    instructions: Content
    criteria: Mapping[str, Content | None]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.criteria)


@dataclass(frozen=True, slots=True)
class YesNo:
    """A question or a statement, and optionally what each answer means."""

    type: ClassVar[str] = "noul"
    instructions: Content
    yes: Content | None = None
    no: Content | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return (NO, YES)  # a tie goes to the first, so not knowing never reads as yes


@dataclass(frozen=True, slots=True)
class Score:
    """Place the state on a scale. `criteria` runs from level 0 upward."""

    type: ClassVar[str] = "score"
    instructions: Content
    criteria: Sequence[Content]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(str(level) for level in range(len(self.criteria)))


Question: TypeAlias = Choice | YesNo | Score


class Basis(StrEnum):
    """What an answer rests on, or why there is none."""

    EXACT = "exact"
    TRAINED_HEAD = "trained_head"
    ZERO_SHOT = "zero_shot"
    ENTAILMENT = "entailment"
    UPSTREAM = "upstream"

    NEEDS_REASONING = "needs_reasoning"
    UNSUPPORTED_LANGUAGE = "unsupported_language"
    NOTHING_TO_READ = "nothing_to_read"
    MODEL_LOADING = "model_loading"
    MODEL_UNAVAILABLE = "model_unavailable"
    NO_KEY = "no_key"
    TIMED_OUT = "timed_out"
    UNREACHABLE = "unreachable"
    REFUSED = "refused"
    MALFORMED_ANSWER = "malformed_answer"
    BACKEND_FAILED = "backend_failed"


_INFORMED = {Basis.EXACT, Basis.TRAINED_HEAD, Basis.ZERO_SHOT, Basis.ENTAILMENT, Basis.UPSTREAM}


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A probability for each label of a question, and where they came from."""

    probabilities: Mapping[str, float]  # by the question's labels, in their order
    basis: Basis
    decider: str
    version: str = "1"
    note: str = ""  # for a person: what went wrong, or what would give a better answer
    latency_ms: float = 0.0

    @classmethod
    def flat(cls, question: Question, basis: Basis, decider: str, note: str = "") -> Answer:
        """The judge's "I do not know"."""
        even = dict.fromkeys(question.labels, 1 / len(question.labels))
        return cls(probabilities=even, basis=basis, decider=decider, note=note)

    @property
    def abstained(self) -> bool:
        return self.basis not in _INFORMED

    @property
    def choice(self) -> str:
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def confidence(self) -> float:
        """The probability of `choice`."""
        return self.probabilities[self.choice]

    @property
    def yes(self) -> float:
        """For a `YesNo`: the probability of yes."""
        return self.probabilities[YES]

    @property
    def score(self) -> float:
        """For a `Score`: the expected level."""
        return sum(int(level) * share for level, share in self.probabilities.items())

    def clears(self, gate: float = GATE) -> bool:
        return not self.abstained and self.confidence >= gate


class Judge(Protocol):
    def ask(self, state: Content, questions: Mapping[str, Question]) -> Mapping[str, Answer]:
        """Answer every question, under its key. Blocks. A fault gives a flat answer with the reason."""
        ...

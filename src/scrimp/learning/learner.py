"""What training needs to know of a slot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from scrimp.core.examples import Example
from scrimp.learning.folds import FOLDS, folds_of
from scrimp.learning.registry import RULES, Registry
from scrimp.learning.scoring import Answered, Shares

Model = TypeVar("Model")


class Learner(Protocol[Model]):
    @property
    def slot(self) -> str: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def gate(self) -> float:
        """What an answer needs to be acted on, where no price says so."""

    def load(self, registry: Registry, version: str) -> Model: ...

    def fit(self, examples: Sequence[Example], version: str) -> Model: ...

    def predict(self, model: Model | None, examples: Sequence[Example]) -> list[Shares]:
        """With no model, the rules answer."""


def answers_of(
    learner: Learner[Model], registry: Registry, name: str, examples: Sequence[Example]
) -> Answered:
    """Where the version was fitted on an example, the answer of its fit that left that one out."""
    model = None if name == RULES else learner.load(registry, name)
    held_out = registry.held_out(learner.slot, name)
    fresh = zip(examples, learner.predict(model, examples), strict=True)
    return Answered(examples, learner.labels, [held_out.get(one.key) or rounded(own) for one, own in fresh])


def cross_validated(learner: Learner[Any], examples: Sequence[Example], count: int = FOLDS) -> Answered:
    """Each example is answered by a fit that saw nothing of its conversation."""
    folds = folds_of(examples, count=count)
    answers: dict[int, Shares] = {}
    for left_out in sorted(set(folds)):
        held = [at for at, fold in enumerate(folds) if fold == left_out]
        model = learner.fit([one for one, fold in zip(examples, folds, strict=True) if fold != left_out], "")
        answers.update(zip(held, learner.predict(model, [examples[at] for at in held]), strict=True))
    return Answered(examples, learner.labels, [rounded(answers[at]) for at in range(len(examples))])


def rounded(shares: Shares) -> list[float]:
    return [round(share, 5) for share in shares]

"""What training needs to know of a slot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, TypeVar

from scrimp.core.examples import Example
from scrimp.learning.registry import RULES, Registry
from scrimp.learning.scoring import Answered, Shares

Model = TypeVar("Model")


class Learner(Protocol[Model]):
    slot: str
    labels: Sequence[str]
    gate: float  # what an answer needs to be acted on, where no price says so
    kind: type[Model]

    def fit(self, examples: Sequence[Example], version: str) -> Model: ...

    def predict(self, model: Model | None, examples: Sequence[Example]) -> list[Shares]:
        """With no model, the rules answer."""


def answers_of(
    learner: Learner[Model], registry: Registry, name: str, examples: Sequence[Example]
) -> Answered:
    """Where the version was fitted on an example, the answer of its fit that left that one out."""
    model = None if name == RULES else registry.load(learner.slot, name, learner.kind)
    held_out = registry.held_out(learner.slot, name)
    fresh = zip(examples, learner.predict(model, examples), strict=True)
    return Answered(examples, learner.labels, [held_out.get(one.key) or rounded(own) for one, own in fresh])


def rounded(shares: Shares) -> list[float]:
    return [round(share, 5) for share in shares]

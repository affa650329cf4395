"""How each built-in predictor is fitted, and the interface through which training uses any predictor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

from scrimp.core.examples import NEEDED, RISK_LABELS, TIER, Example
from scrimp.core.linear import LinearModel, shipped
from scrimp.features.route.tier import BOUNDARIES, QUESTION, tier_chances
from scrimp.learning.registry import RULES, Registry
from scrimp.learning.scoring import FOLDS, Evaluation, Shares, folds_of

Model = TypeVar("Model")


class _Firmness(NamedTuple):
    """How firmly a fit keeps to the rules, which were fitted on more conversations than most users have."""

    rows: float  # the rules' own answers weigh as much as so many
    inverse_penalty: float  # on what is added to them


class _Row(NamedTuple):
    features: Mapping[str, float]
    target: float  # the probability of yes
    weight: float


_CAUTIOUS, _BOLD = _Firmness(150, 0.03), _Firmness(10, 0.5)
_INVERSE_PENALTY_WITHOUT_RULES = 0.5
_INNER_FOLDS = 3
_RULES_SCORE, _RULES_SCALE = "", 10  # a feature, so large that the penalty hardly touches its weight


class Learner(Protocol[Model]):
    """Fits, loads and runs the models of one predictor."""

    @property
    def predictor(self) -> str: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def gate(self) -> float:
        """The confidence that an answer needs to be acted on, where no price decides."""

    def load(self, registry: Registry, version: str) -> Model: ...

    def fit(self, examples: Sequence[Example], version: str) -> Model: ...

    def predict(self, model: Model | None, examples: Sequence[Example]) -> list[Shares]:
        """Answer each example. With no model, the rules answer."""


def evaluate(
    learner: Learner[Model], registry: Registry, name: str, examples: Sequence[Example]
) -> Evaluation:
    """Evaluate a stored version. An example that it was fitted on gets the answer of a fit without it."""
    model = None if name == RULES else learner.load(registry, name)
    held_out = registry.held_out(learner.predictor, name)
    fresh = zip(examples, learner.predict(model, examples), strict=True)
    return Evaluation(
        examples, learner.labels, [held_out.get(one.key) or _rounded(own) for one, own in fresh]
    )


def cross_validated(learner: Learner[Any], examples: Sequence[Example], count: int = FOLDS) -> Evaluation:
    """Answer each example by a fit that saw nothing of its conversation."""
    folds = folds_of(examples, count=count)
    answers: dict[int, Shares] = {}
    for left_out in sorted(set(folds)):
        held = [at for at, fold in enumerate(folds) if fold == left_out]
        model = learner.fit([one for one, fold in zip(examples, folds, strict=True) if fold != left_out], "")
        answers.update(zip(held, learner.predict(model, [examples[at] for at in held]), strict=True))
    return Evaluation(examples, learner.labels, [_rounded(answers[at]) for at in range(len(examples))])


def _rounded(shares: Shares) -> list[float]:
    return [round(share, 5) for share in shares]


@dataclass(frozen=True)
class RiskLearner:
    """Learns the chance that something withheld is needed: as a correction to `rules`, or from nothing."""

    predictor: str
    rules: LinearModel | None
    gate: float = 0.5
    labels: Sequence[str] = RISK_LABELS
    firmness: _Firmness | None = None  # unless the examples are to choose it

    def fit(self, examples: Sequence[Example], version: str) -> LinearModel:
        rows = [row for one in examples for row in self._rows(one)]
        if self.rules:
            bias, weights = _fit_correction(rows, self.rules, self.firmness or self._firmness_for(examples))
        else:
            bias, weights = _fit(rows, _INVERSE_PENALTY_WITHOUT_RULES)
        return LinearModel(version, round(bias, 4), {name: round(one, 4) for name, one in weights.items()})

    def load(self, registry: Registry, version: str) -> LinearModel:
        return registry.load(self.predictor, version)

    def predict(self, model: LinearModel | None, examples: Sequence[Example]) -> list[Shares]:
        model = model or self.rules
        assert model
        return [self._shares(model, one) for one in examples]

    def _firmness_for(self, examples: Sequence[Example]) -> _Firmness:
        if len({one.conversation for one in examples}) < 2:
            return _CAUTIOUS
        cautious, bold = (
            cross_validated(replace(self, firmness=one), examples, _INNER_FOLDS) for one in (_CAUTIOUS, _BOLD)
        )
        return _BOLD if bold.is_clearly_better(cautious, times=2) else _CAUTIOUS

    def _rows(self, example: Example) -> list[_Row]:
        return [_Row(example.features, example.label == NEEDED, example.weight)]

    def _shares(self, model: LinearModel, example: Example) -> Shares:
        risk = model.chance(example.features)
        return 1 - risk, risk


class TierLearner(RiskLearner):
    """Learns whether a turn passes each boundary between tiers, as a correction to the shipped model."""

    @classmethod
    def at(cls, gate: float) -> TierLearner:
        return cls(TIER, shipped(TIER), gate, QUESTION.labels)

    def _rows(self, example: Example) -> list[_Row]:
        rank = self.labels.index(example.label)
        return [
            _Row(example.features | {boundary: 1}, rank > at, example.weight)
            for at, boundary in enumerate(BOUNDARIES)
        ]

    def _shares(self, model: LinearModel, example: Example) -> Shares:
        return tier_chances(model, example.features)


def _fit_correction(
    rows: Sequence[_Row], rules: LinearModel, firmness: _Firmness
) -> tuple[float, dict[str, float]]:
    """Fit with the rules' score as a feature and their answers mixed in, so that few rows change little."""
    share = firmness.rows / sum(row.weight for row in rows)
    mixed = [
        _Row(
            {**features, _RULES_SCORE: _RULES_SCALE * rules.score(features)},
            (target + share * rules.chance(features)) / (1 + share),
            weight * (1 + share),
        )
        for features, target, weight in rows
    ]
    bias, weights = _fit(mixed, firmness.inverse_penalty)
    trust = _RULES_SCALE * weights.pop(_RULES_SCORE)
    weights |= {name: weights.get(name, 0) + trust * weight for name, weight in rules.weights.items()}
    return bias + trust * rules.bias, weights


def _fit(rows: Sequence[_Row], inverse_penalty: float) -> tuple[float, dict[str, float]]:
    import numpy as np  # of the commands that learn, only training needs it

    from scrimp.learning.logistic import SparseMatrix, fit_logistic

    names = sorted({name for row in rows for name in row.features})
    weights, (bias,) = fit_logistic(
        SparseMatrix.of([row.features for row in rows], names),
        np.array([[row.target] for row in rows], float),
        inverse_penalty,
        np.array([row.weight for row in rows]),
    )
    return float(bias), dict(zip(names, weights[:, 0].tolist(), strict=True))

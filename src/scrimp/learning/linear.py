"""The slots whose models are logistic: the chance that text or a tool is needed, and the tier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scrimp.core.examples import NEEDED, RISK_LABELS, TIER, Example
from scrimp.core.linear import LinearModel
from scrimp.features.route.tier.measures import SCORE
from scrimp.features.route.tier.model import TierModel, shipped_model
from scrimp.features.route.tier.question import QUESTION
from scrimp.learning.learner import cross_validated
from scrimp.learning.logistic import Prior, Row, fit_risk
from scrimp.learning.scoring import Shares

_BOUNDARIES = ("over:fast", "over:balanced")
# How firmly a fit keeps to the rules, which were fitted on more conversations than most users have.
_CAUTIOUS, _BOLD = (150, 0.03), (10, 0.5)
_INNER_FOLDS = 3


@dataclass(frozen=True)
class RiskLearner:
    """With `rules`, a fit corrects them. Without, it starts from nothing."""

    slot: str
    rules: LinearModel | None
    gate: float = 0.5
    labels: Sequence[str] = RISK_LABELS
    kind: type[LinearModel] = LinearModel
    firmness: tuple[float, float] | None = None  # unless the examples are to choose it

    def fit(self, examples: Sequence[Example], version: str) -> LinearModel:
        prior = Prior(self.rules, *(self.firmness or self._firmness_for(examples))) if self.rules else None
        return fit_risk([row for one in examples for row in self._rows(one)], version, prior)

    def predict(self, model: LinearModel | None, examples: Sequence[Example]) -> list[Shares]:
        model = model or self.rules
        assert model
        return [self._shares(model, one) for one in examples]

    def _firmness_for(self, examples: Sequence[Example]) -> tuple[float, float]:
        if len({one.conversation for one in examples}) < 2:
            return _CAUTIOUS
        cautious, bold = (
            cross_validated(replace(self, firmness=one), examples, 0, _INNER_FOLDS)
            for one in (_CAUTIOUS, _BOLD)
        )
        return _BOLD if bold.is_clearly_better(cautious, times=2) else _CAUTIOUS

    def _rows(self, example: Example) -> list[Row]:
        return [Row(example.features, example.label == NEEDED, example.weight)]

    def _shares(self, model: LinearModel, example: Example) -> Shares:
        risk = model.chance(example.features)
        return 1 - risk, risk


class TierLearner(RiskLearner):
    """Corrects the shipped model. One logistic model says whether a turn passes each boundary of a tier."""

    @classmethod
    def at(cls, gate: float) -> TierLearner:
        shipped = shipped_model()
        cuts = {name: -cut for name, cut in zip(_BOUNDARIES, shipped.cuts, strict=True)}
        return cls(
            TIER, LinearModel(shipped.version, 0, {SCORE: shipped.slope, **cuts}), gate, QUESTION.labels
        )

    def _rows(self, example: Example) -> list[Row]:
        rank = self.labels.index(example.label)
        return [
            Row(example.features | {name: 1}, rank > at, example.weight)
            for at, name in enumerate(_BOUNDARIES)
        ]

    def _shares(self, model: LinearModel, example: Example) -> Shares:
        over_fast, over_balanced = (model.chance(example.features | {name: 1}) for name in _BOUNDARIES)
        return 1 - over_fast, max(0, over_fast - over_balanced), min(over_fast, over_balanced)


def tier_model_of(correction: LinearModel) -> TierModel:
    """The same answers, in the form that the router asks."""
    own = correction.weights
    weights = {name: own.get(SCORE, 0) * weight for name, weight in shipped_model().weights.items()}
    weights |= {name: weights.get(name, 0) + weight for name, weight in own.items()}
    fast, not_strong = (-correction.bias - own.get(boundary, 0) for boundary in _BOUNDARIES)
    return TierModel(version=correction.version, weights=weights, slope=1, cuts=(fast, max(fast, not_strong)))

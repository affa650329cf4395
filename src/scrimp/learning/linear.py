"""The slots whose models are logistic: the chance that text or a tool is needed, and the tier."""

from __future__ import annotations

from collections.abc import Sequence

from scrimp.core.examples import NEEDED, RISK_LABELS, TIER, Example
from scrimp.learning.logistic import Row, fit_risk
from scrimp.learning.scoring import Shares
from scrimp.pricing.catalogue import Tier
from scrimp.routing.tier.measures import SCORE
from scrimp.routing.tier.model import TierModel, shipped_model
from scrimp.slots.risk import RiskModel

_BOUNDARIES = ("over:fast", "over:balanced")


class RiskLearner:
    """With `rules`, a fit stays near them where the examples say little. Without, it starts from nothing."""

    kind, gate = RiskModel, 0.5
    labels: Sequence[str] = RISK_LABELS

    def __init__(self, slot: str, rules: RiskModel | None) -> None:
        self.slot, self._rules = slot, rules

    def fit(self, examples: Sequence[Example], version: str) -> RiskModel:
        rows = [Row(one.features, one.label == NEEDED, one.weight) for one in examples]
        return fit_risk(rows, version, self._rules)

    def predict(self, model: RiskModel | None, examples: Sequence[Example]) -> list[Shares]:
        chance = (model or self._rules or RiskModel("", 0, {})).chance
        return [(1 - (risk := chance(one.features)), risk) for one in examples]


class TierLearner:
    """Corrects the shipped model. One logistic model says whether a turn passes each boundary of a tier."""

    slot, kind = TIER, RiskModel
    labels: Sequence[str] = tuple(map(str, Tier))

    def __init__(self, gate: float) -> None:
        self.gate, shipped = gate, shipped_model()
        cuts = {name: -cut for name, cut in zip(_BOUNDARIES, shipped.cuts, strict=True)}
        self._rules = RiskModel(shipped.version, 0, {SCORE: shipped.slope, **cuts})

    def fit(self, examples: Sequence[Example], version: str) -> RiskModel:
        rows = [
            Row(one.features | {boundary: 1}, self.labels.index(one.label) > rank, one.weight)
            for one in examples
            for rank, boundary in enumerate(_BOUNDARIES)
        ]
        return fit_risk(rows, version, self._rules)

    def predict(self, model: RiskModel | None, examples: Sequence[Example]) -> list[Shares]:
        chance = (model or self._rules).chance
        overs = ([chance(one.features | {boundary: 1}) for boundary in _BOUNDARIES] for one in examples)
        return [(1 - fast, max(0, fast - balanced), min(fast, balanced)) for fast, balanced in overs]


def tier_model_of(correction: RiskModel) -> TierModel:
    """The same answers, in the form that the router asks."""
    own = correction.weights
    weights = {name: own.get(SCORE, 0) * weight for name, weight in shipped_model().weights.items()}
    weights |= {name: weights.get(name, 0) + weight for name, weight in own.items()}
    fast, not_strong = (-correction.bias - own.get(boundary, 0) for boundary in _BOUNDARIES)
    return TierModel(version=correction.version, weights=weights, slope=1, cuts=(fast, max(fast, not_strong)))

"""What the record of a route keeps of a prompt, to learn from: its shape and score, but no word."""

from __future__ import annotations

from scrimp.core.questions import Content
from scrimp.features.route.tier.features import features_of
from scrimp.features.route.tier.model import shipped_model

SCORE = "shipped:score"


def measures_of(state: Content) -> dict[str, float]:
    features, weights = features_of(state), shipped_model().weights
    score = sum(weights.get(name, 0) * value for name, value in features.items())
    return {name: round(value, 4) for name, value in (features | {SCORE: score}).items() if ":" in name}

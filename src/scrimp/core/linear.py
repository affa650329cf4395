"""The chance that a model will need text that was withheld: logistic models, kept as data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec


class LinearModel(msgspec.Struct, frozen=True):
    version: str
    bias: float
    weights: dict[str, float]  # a feature that is not here counts for nothing

    def score(self, features: Mapping[str, float]) -> float:
        return self.bias + sum(self.weights.get(name, 0.0) * value for name, value in features.items())

    def chance(self, features: Mapping[str, float]) -> float:
        return 1 / (1 + math.exp(-max(-30.0, min(30.0, self.score(features)))))


def shipped_file(name: str) -> str:
    """Return where a built-in model lies in `scrimp.features`. `bench/fit_risk.py` rebuilds them."""
    return f"{'codec' if name == 'name' else name}/{name}.json"


@cache
def shipped(name: str) -> LinearModel:
    """Load the built-in model called `name`, `codec` or `compact`."""
    return msgspec.json.decode((files("scrimp.features") / shipped_file(name)).read_bytes(), type=LinearModel)


def log_scale(count: float, most: float) -> float:
    """Capped, so that input far larger than any seen in training gets no extreme answer."""
    return round(math.log1p(min(max(count, 0), most)), 3)

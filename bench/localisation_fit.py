"""Fit the ranking's weights: a softmax over each issue's candidates, aimed at the files that changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

RIDGE = 0.1
NEWTON_STEPS = 12


@dataclass
class Example:
    project: str
    paths: list[str]
    signals: dict[str, np.ndarray]  # one value for each path, times its prior
    changed: np.ndarray  # whether the fix changed each path

    def rank(self, weights: dict[str, float]) -> list[str]:
        scores = sum(
            (weight * self.signals[name] for name, weight in weights.items()), np.zeros(len(self.paths))
        )
        return [self.paths[at] for at in np.argsort(-scores, kind="stable")]


def fit(examples: Sequence[Example], names: Sequence[str]) -> dict[str, float]:
    """A project counts by the square root of its issues, so that the largest does not decide alone."""
    examples = [each for each in examples if each.changed.any()]
    sizes = Counter(each.project for each in examples)
    shares = np.array([sizes[each.project] ** -0.5 for each in examples])
    tables = [np.column_stack([each.signals[name] for name in names]) for each in examples]
    weights = np.zeros(len(names))
    for _ in range(NEWTON_STEPS):
        slope, curvature = 2 * RIDGE * weights, 2 * RIDGE * np.eye(len(names))
        for each, table, share in zip(examples, tables, shares / shares.mean(), strict=True):
            scores = table @ weights
            odds = np.exp(scores - scores.max())
            chances = odds / odds.sum()
            centred = table - chances @ table
            slope -= share * centred[each.changed].mean(axis=0)
            curvature += share * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, slope)
        weights -= step / max(1, np.abs(step).max())
    return dict(zip(names, weights.round(1).tolist(), strict=True))

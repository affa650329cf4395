"""Fit the router's two models, from prompts and the steps that their turns took."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict

from scrimp.core.linear import LinearModel
from scrimp.core.questions import Content
from scrimp.features.route.tier import BOUNDARIES, MAX_STEPS, SCORE, TierClassifier, features_of, prompt_in
from scrimp.providers.models import Tier

_PENALTY = 8.0
_FOLDS = 5
_LONGEST = 20  # steps; how far beyond this a turn ran makes no difference to its tier
_RAREST = 2  # groups that must use a word, which keeps one project's names out of the model


class Example(NamedTuple):
    state: Content
    steps: int  # for a row that has only a label, `USUAL_STEPS[label]`
    group: str  # its repository or thread: calibration never scores a row with a model that saw its group


def fit(examples: Sequence[Example], version: str) -> TierClassifier:
    """Needs two groups or more. A state is also learnt from its prompt alone, which is all a launch has."""
    rows = [*examples, *(one._replace(state=prompt_in(one.state)) for one in examples)]
    steps, groups = np.array([row.steps for row in rows]), [row.group for row in rows]
    vectoriser = DictVectorizer()
    table = vectoriser.fit_transform(_common_features(rows))
    # The count of steps tells more than the tier does, but the line that matters most is that of `fast`.
    size = np.log(steps.clip(1, _LONGEST)) / 2 + (steps > MAX_STEPS[Tier.FAST])
    ridge = Ridge(_PENALTY, solver="lsqr").fit(table, size)

    folds = GroupKFold(min(_FOLDS, len(set(groups))))
    scores = cross_val_predict(ridge, table, size, groups=groups, cv=folds) - ridge.intercept_
    # One slope and a cut for each boundary, so that the tiers stay in order.
    boundaries = np.column_stack([np.tile(scores, 2), np.repeat(np.eye(2), len(rows), axis=0)])
    within = np.concatenate([steps <= most for most in MAX_STEPS.values()])
    slope, fast, not_strong = LogisticRegression(C=100, fit_intercept=False).fit(boundaries, within).coef_[0]

    weights = zip(vectoriser.feature_names_, ridge.coef_.round(4).tolist(), strict=True)
    calibration = zip((SCORE, *BOUNDARIES), (slope, fast, not_strong), strict=True)
    return TierClassifier(
        LinearModel(version, 0.0, {name: round(-float(weight), 4) for name, weight in calibration}),
        steps=LinearModel(version, 0.0, dict(weights)),
    )


def _common_features(rows: Sequence[Example]) -> list[dict[str, float]]:
    found = [features_of(row.state) for row in rows]
    used = {(name, row.group) for row, features in zip(rows, found, strict=True) for name in features}
    groups = Counter(name for name, _ in used)
    return [{name: value for name, value in one.items() if groups[name] >= _RAREST} for one in found]

"""Fit a risk model. scikit-learn is needed here, and not to use one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scrimp.slots.risk import RiskModel


class Example(NamedTuple):
    features: Mapping[str, float]
    was_needed: bool
    weight: float = 1.0  # rows from one result share one vote


def fit_risk(examples: Sequence[Example], version: str) -> RiskModel:
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    columns = DictVectorizer(sparse=False)
    table = columns.fit_transform([example.features for example in examples])
    labels, weights = [one.was_needed for one in examples], [one.weight for one in examples]
    fitted = LogisticRegression(C=0.5, max_iter=2000).fit(table, labels, sample_weight=weights)
    named = zip(columns.get_feature_names_out(), fitted.coef_[0], strict=True)
    return RiskModel(
        version, round(float(fitted.intercept_[0]), 4), {str(n): round(float(w), 4) for n, w in named}
    )

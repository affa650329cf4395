"""Fit a risk model. scikit-learn is needed here, and not to use one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scrimp.core.linear import LinearModel

_FROM_NOTHING = {"C": 0.5, "max_iter": 2000}
_PRIOR, _PRIOR_SCALE = "", 10  # its score is a feature, so large that the penalty hardly touches it


class Row(NamedTuple):
    features: Mapping[str, float]
    was_needed: bool
    weight: float = 1.0  # rows from one result share one vote


class Prior(NamedTuple):
    model: LinearModel
    rows: float  # its own answers weigh as much as so many
    inverse_penalty: float  # on what is added to it


def fit_risk(rows: Sequence[Row], version: str, prior: Prior | None = None) -> LinearModel:
    """With a `prior`, the fit is a correction to it, and is small where the rows are few."""
    if prior is None:
        bias, weights = _fit(rows, _FROM_NOTHING)
    else:
        bias, weights = _fit(
            _beside(prior, rows), {"C": prior.inverse_penalty, "solver": "newton-cg", "tol": 1e-6}
        )
        trust = _PRIOR_SCALE * weights.pop(_PRIOR)
        bias += trust * prior.model.bias
        weights |= {
            name: weights.get(name, 0) + trust * weight for name, weight in prior.model.weights.items()
        }
    return LinearModel(version, round(bias, 4), {name: round(weight, 4) for name, weight in weights.items()})


def _beside(prior: Prior, rows: Sequence[Row]) -> list[Row]:
    share, both = prior.rows / sum(row.weight for row in rows), []
    for features, was_needed, weight in rows:
        scored, chance = (
            {**features, _PRIOR: _PRIOR_SCALE * prior.model.score(features)},
            prior.model.chance(features),
        )
        both.append(Row(scored, True, weight * (was_needed + share * chance)))
        both.append(Row(scored, False, weight * (1 - was_needed + share * (1 - chance))))
    return both


def _fit(rows: Sequence[Row], options: Mapping[str, object]) -> tuple[float, dict[str, float]]:
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    columns = DictVectorizer()
    table = columns.fit_transform([row.features for row in rows])
    fitted = LogisticRegression(**options)
    fitted.fit(table, [row.was_needed for row in rows], sample_weight=[row.weight for row in rows])
    return float(fitted.intercept_[0]), dict(
        zip(columns.feature_names_, fitted.coef_[0].tolist(), strict=True)
    )

"""The fit, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from scrimp.learning.logistic import SparseMatrix, fit_logistic


def oracle(inverse_penalty):
    return LogisticRegression(C=inverse_penalty, solver="newton-cg", tol=1e-10, max_iter=1000)


@pytest.mark.parametrize("inverse_penalty", [0.03, 10])
@pytest.mark.parametrize("classes", [2, 5])
def test_it_finds_the_same_weights(classes, inverse_penalty):
    draw = np.random.default_rng(classes)
    table = draw.normal(size=(400, 12)) * [50, *[1] * 11]  # as large as the rules' score is made
    labels = (table[:, 1 : 1 + classes] + draw.normal(size=(400, classes))).argmax(axis=1)
    row_weights, targets = draw.uniform(0.1, 3, 400), np.eye(classes)[labels]
    weights, bias = fit_logistic(
        table, targets if classes > 2 else targets[:, 1:], inverse_penalty, row_weights
    )
    expected = oracle(inverse_penalty).fit(table, labels, row_weights)
    assert pytest.approx(expected.coef_, abs=1e-4) == weights.T
    assert bias == pytest.approx(expected.intercept_, abs=1e-4)


def test_named_features_with_uncertain_targets_fit_as_two_weighted_rows_would():
    draw = np.random.default_rng(0)
    rows = [{f"word{n}": draw.normal() for n in draw.integers(200, size=size % 6)} for size in range(301)]
    targets, columns = draw.uniform(size=len(rows)), DictVectorizer()
    table = columns.fit_transform(rows * 2).toarray()
    expected = oracle(0.5).fit(table, np.repeat([1, 0], len(rows)), [*targets, *(1 - targets)])
    weights, bias = fit_logistic(SparseMatrix.of(rows, columns.feature_names_), targets[:, None], 0.5)
    assert pytest.approx(expected.coef_, abs=1e-4) == weights.T
    assert bias == pytest.approx(expected.intercept_, abs=1e-4)


@pytest.mark.parametrize("rows", [[{}, {}], [{"a": 1e6}, {"a": -1e6}]])
@pytest.mark.parametrize("targets", [[1.0, 1.0], [1.0, 0.0]])
def test_rows_that_are_empty_or_leave_no_doubt_give_finite_weights(rows, targets):
    weights, bias = fit_logistic(SparseMatrix.of(rows, ["a"]), np.array(targets)[:, None], 10)
    assert np.isfinite([*weights[0], *bias]).all()

"""`partial_fit` is not misled by how it starts."""

import numpy as np
import pandas as pd
import pytest

from sprintnn import MLPRegressor

SETTINGS = {"hidden_layer_sizes": (32, 32), "random_state": 0, "threads": 1}
RNG = np.random.default_rng(0)
X = RNG.uniform([0, 1000], [0.01, 90000], (2000, 2))
Y = 5e4 + 3e5 * X[:, 0] + 900 * np.sin(X[:, 1] / 2e4)


def learn(estimator, X, y, rows):
    for _ in range(max(1, rows // 10)):
        for first in range(0, len(y), rows):
            estimator.partial_fit(X[first : first + rows], y[first : first + rows])
    return estimator.score(X, y)


@pytest.mark.parametrize("rate", [None, 0.01])
def test_a_converged_model_stays_converged(rate):
    estimator = MLPRegressor(**SETTINGS, learning_rate_init=rate, max_iter=100).fit(X, Y)
    error = np.mean((estimator.predict(X) - Y) ** 2)
    assert error < 1e-3 * Y.var()
    for first in range(0, 1280, 64):
        estimator.partial_fit(X[first : first + 64], Y[first : first + 64])
        assert np.mean((estimator.predict(X) - Y) ** 2) < 2 * error


@pytest.mark.parametrize("rows", [1, 200])
def test_the_first_call_may_be_one_row(rows):
    assert learn(MLPRegressor(**SETTINGS).partial_fit(X[:1], Y[:1]), X[:1000], Y[:1000], rows) > 0.85


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_it_learns_after_a_constant_target(start):
    estimator = getattr(MLPRegressor(**SETTINGS), start)(X[:100], np.zeros(100))
    assert learn(estimator, X, Y, 200) > 0.9


@pytest.mark.parametrize("bins", [None, 0])
def test_it_learns_from_a_feature_that_was_constant_at_first(bins):
    estimator = MLPRegressor(**SETTINGS, bins=bins).partial_fit(X[:100] * [0, 1], Y[:100] - 3e5 * X[:100, 0])
    assert learn(estimator, X, Y, 200) > 0.9


def test_a_frame_may_start_with_one_row_of_its_categories():
    towns = RNG.choice(["Oslo", "Rome", "York"], 2000)
    frame, y = pd.DataFrame({"a": X[:, 1], "town": towns}), X[:, 1] + 9e4 * (towns == "Rome")
    assert learn(MLPRegressor(**SETTINGS).partial_fit(frame[:1], y[:1]), frame, y, 200) > 0.95

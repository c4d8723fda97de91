"""What the estimators predict besides a class or a mean."""

import pickle

import numpy as np
import pytest
from sklearn import metrics

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor

SMALL = {
    "hidden_layer_sizes": 16,
    "max_iter": 20,
    "learning_rate_init": 0.02,
    "random_state": 0,
    "threads": 1,
}


@pytest.fixture
def amounts():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(1500, 2))
    return X, rng.gamma(20, np.exp(2 * X[:, 0]))


@pytest.mark.parametrize(
    "settings", [{"loss": "poisson"}, {"loss": "gamma"}, {"loss": "tweedie:1.7"}, {"target_transform": "log"}]
)
def test_positive_targets_are_learnt_at_once_or_in_parts(amounts, settings):
    X, y = amounts
    whole = MLPRegressor(**SMALL, **settings).fit(X, y).partial_fit(X, y)
    in_parts = MLPRegressor(**SMALL | {"batch_size": 50, "learning_rate_init": 0.005}, **settings)
    for _ in range(10):
        in_parts = pickle.loads(pickle.dumps(in_parts.partial_fit(X, y)))
    for fitted in (whole, in_parts):
        assert np.abs(fitted.predict(X) / (20 * np.exp(2 * X[:, 0])) - 1).mean() < 0.1
        assert fitted.predict(5 * X).min() > 0
        with pytest.raises(sprintnn.DataError, match="correct it, or use loss='squared_error'"):
            fitted.partial_fit(X, -y)


def test_quantiles_are_columns(amounts):
    X, y = amounts
    fitted = MLPRegressor(loss="quantile:0.1,0.9", members=5, **SMALL).fit(X, y)
    assert fitted.model_.quantiles == [0.1, 0.9]
    assert (fitted.oof_predictions_ > y[:, None]).mean(axis=0) == pytest.approx([0.1, 0.9], abs=0.04)
    values = fitted.partial_fit(X, y).predict(X)
    assert (values > y[:, None]).mean(axis=0) == pytest.approx([0.1, 0.9], abs=0.04)
    assert fitted.predict(X[:3]) == pytest.approx(values[:3], rel=1e-5)
    assert fitted.gradients(X[:3]).shape == (3, 2, 2)
    shares = [metrics.d2_pinball_score(y, values[:, i], alpha=q) for i, q in enumerate([0.1, 0.9])]
    assert fitted.score(X, y) == pytest.approx(np.mean(shares))
    assert MLPRegressor(loss="quantile:0.9", **SMALL).fit(X, y).predict(X).shape == y.shape


def test_a_threshold_holds_for_few_rows_and_for_many(amounts):
    X, y = amounts
    model = MLPClassifier(**SMALL).fit(X, np.where(y > 30, "yes", "no")).model_
    eager = pickle.loads(pickle.dumps(model.with_threshold(0.1)))
    assert np.array_equal(eager.predict(X) == "yes", model.predict_proba(X)[:, 1] >= 0.1)
    doubtful = X[eager.predict(X) != model.predict(X)][:3]
    assert eager.predict(doubtful).tolist() == ["yes"] * 3


def test_intervals_last_until_the_weights_change(amounts):
    X, y = amounts
    fitted = MLPRegressor(loss="gamma", members=5, **SMALL).fit(X[:1000], y[:1000])
    low, high = fitted.predict_interval(X[1000:], 0.8)
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.8, abs=0.05)
    assert np.array_equal(fitted.model_.with_interval(0.8).predict_interval(X[1000:]), (low, high))
    with pytest.raises(sprintnn.OptionError, match="give the interval's share"):
        fitted.model_.predict_interval(X)
    with pytest.raises(sprintnn.OptionError, match="trained further"):
        fitted.partial_fit(X, y).predict_interval(X)


def test_columns_of_zeros_and_ones_are_labels(amounts, tmp_path):
    X, _ = amounts
    Y = np.column_stack([X > 0.3, X.sum(axis=1) > 0, np.zeros(len(X), bool)])
    fitted = MLPClassifier(**SMALL).fit(X[:1000], Y[:1000], X_val=X[1000:], y_val=Y[1000:])
    assert fitted.classes_.tolist() == [0, 1, 2, 3]
    assert fitted.validation_["accuracy"] == pytest.approx(np.mean(fitted.predict(X[1000:]) == Y[1000:]))
    assert fitted.partial_fit(X, Y).score(X, Y) > 0.95
    fitted.save(tmp_path / "model")
    model = sprintnn.load(tmp_path / "model")
    assert np.array_equal(model.predict(X[:2]), fitted.predict(X)[:2])
    assert np.array_equal(model.with_threshold(0.1).predict(X), fitted.predict_proba(X) >= 0.1)
    with pytest.raises(sprintnn.DataError, match="only 0 and 1"):
        MLPClassifier().fit(X, 2 * Y)

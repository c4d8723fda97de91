"""Own validation rows, groups and times, and what a fit tells of its model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Warning. the model does not beat")
SMALL = {
    "hidden_layer_sizes": 32,
    "max_iter": 15,
    "learning_rate_init": 0.02,
    "random_state": 0,
    "threads": 1,
}


@pytest.fixture
def line():
    X = np.random.default_rng(0).normal(size=(300, 3))
    return X, 3 * X[:, 1]


@pytest.mark.parametrize("split", ["chance", "groups", "times"])
def test_out_of_fold_predictions_are_in_the_callers_order(line, split):
    X, y = line
    y = y + 1e9
    weights = np.arange(300) % 7 > 0
    keys = np.random.default_rng(1).integers(50, size=300)
    fitted = MLPRegressor(members=5, **SMALL).fit(
        X, y, weights, **({} if split == "chance" else {split: keys})
    )
    predicted = pickle.loads(pickle.dumps(fitted)).oof_predictions_
    held = ~np.isnan(predicted)
    assert np.array_equal(held, weights & (keys >= keys[held].min()))
    assert (keys[held].min() > 30) == (split == "times")
    assert fitted.validation_["mae"] == pytest.approx(
        metrics.mean_absolute_error(y[held], predicted[held]), 1e-4
    )
    assert fitted.validation_["rmse"] < fitted.baseline_["rmse"] / 5


def test_groups_keep_a_model_from_scoring_by_memory():
    rng = np.random.default_rng(0)
    who = np.tile(np.arange(100), 5)
    X, y = rng.normal(size=(100, 12))[who], rng.integers(2, size=100)[who]
    assert MLPClassifier(members=5, **SMALL).fit(X, y).validation_["auc"] > 0.95
    honest = MLPClassifier(members=5, **SMALL).fit(X, y, groups=[f"c{i}" for i in who])
    assert honest.validation_["auc"] == pytest.approx(metrics.roc_auc_score(y, honest.oof_predictions_[:, 1]))
    assert honest.validation_["auc"] < 0.75


def test_own_validation_rows_are_read_as_for_prediction(line):
    X, y = line
    frame = pd.DataFrame({"x": X[:, 1], "town": np.repeat(["Oslo", "Rome", "Bern"], 100)})
    labels = np.where(y > 0, "up", "down")
    with pytest.warns(UserWarning, match="never seen 'Bern'"):
        fitted = MLPClassifier(**SMALL).fit(frame[:200], labels[:200], X_val=frame[200:], y_val=labels[200:])
    with pytest.warns(UserWarning, match="never seen 'Bern'"):
        probabilities = fitted.predict_proba(frame[200:])
    assert fitted.validation_["log_loss"] == pytest.approx(
        metrics.log_loss(labels[200:], probabilities), 1e-4
    )
    assert not hasattr(fitted, "oof_predictions_")


def test_search_takes_dates_as_times(line):
    days = pd.Series(pd.date_range("2024-01-01", periods=300, tz="UTC")[::-1])
    fitted = sprintnn.search(MLPRegressor(members=1, **SMALL), *line, trials=2, times=days)
    assert np.array_equal(np.flatnonzero(~np.isnan(fitted.oof_predictions_)), np.arange(60))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X_val": np.ones((2, 3))}, "both X_val and y_val"),
        ({"X_val": np.ones((2, 4)), "y_val": [1, 2]}, "in X_val and y_val: .*4 features"),
        ({"groups": range(300), "times": range(300)}, "only one"),
        ({"groups": [1, 2]}, "each of the 300 rows"),
        ({"groups": ["a", np.nan] * 150}, r"groups\[1\] is missing"),
        ({"groups": [1] * 300}, "one group.*groups="),
        ({"times": ["1/2/2024"] * 300}, "not text"),
    ],
)
def test_a_bad_split_is_refused_and_leaves_no_model(line, given, message):
    estimator = MLPRegressor(**SMALL)
    with pytest.raises(ValueError, match=message):
        estimator.fit(*line, **given)
    assert not hasattr(estimator, "model_")


def test_a_report_comes_with_an_importance_for_each_column(line):
    X, y = line
    frame = pd.DataFrame({"id": range(300), "noise": X[:, 0], "signal": X[:, 1]})
    with pytest.warns(UserWarning, match="Left out"):
        fitted = MLPRegressor(report=True, **SMALL).fit(frame, y)
    left_out, noise, signal = fitted.feature_importances_
    assert left_out == 0
    assert abs(noise) < signal / 10
    assert "Feature importance" in fitted.report_
    fitted.set_params(report=False).fit(X, y)
    assert not hasattr(fitted, "report_")
    assert not hasattr(fitted, "feature_importances_")


def test_the_spread_is_the_members_standard_deviation(line):
    X, y = line
    settings = SMALL | {"early_stopping": False}
    alone = [MLPRegressor(**settings | {"random_state": seed}).fit(X, y) for seed in range(3)]
    expected = np.std([member.predict(X) for member in alone], axis=0, ddof=1)
    assert MLPRegressor(members=3, **settings).fit(X, y).spread(X) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(sprintnn.OptionError, match="several members"):
        alone[0].spread(X)


def test_the_metric_reaches_the_library(line):
    X, y = line
    assert MLPClassifier(metric="log_loss", **SMALL).fit(X, y > 0).validation_["auc"] > 0.9
    with pytest.raises(sprintnn.OptionError, match="the metric auc is for classes"):
        MLPRegressor(metric="auc").fit(X, y)

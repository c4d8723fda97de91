import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor

SMALL = {"hidden_layer_sizes": (16,), "learning_rate_init": 0.03, "random_state": 0, "threads": 1}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learn_finds_no_fault(kind):
    results = check_estimator(kind(**SMALL, max_iter=40, members=2, bins=0), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 50


def test_defaults_learn_and_survive_pickling_and_saving(blobs, device, tmp_path):
    X, y = blobs
    fitted = MLPClassifier(max_iter=5, device=device, random_state=0).fit(X, y)
    assert fitted.score(X, y) > 0.97
    assert fitted.validation_["accuracy"] > 0.95
    assert fitted.model_.describe()["members"] == 5
    probabilities = fitted.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), probabilities)
    fitted.save(tmp_path / "model")
    loaded = sprintnn.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X, device=device), probabilities)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))


@pytest.mark.parametrize("labels", [[-1, 10, 2], [0.0, 1.0, 2.0], ["Cat", "cat", "NA"], [True, False, True]])
def test_labels_come_back_as_they_went_in(blobs, labels, tmp_path):
    X, kinds = blobs
    y = np.array(labels)[np.unique(kinds, return_inverse=True)[1]]
    MLPClassifier(**SMALL).fit(X, y).save(tmp_path / "model")
    predicted = sprintnn.load(tmp_path / "model").predict(X)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.97


def test_few_rows_get_the_answers_of_many(blobs):
    X, y = blobs
    classifier = MLPClassifier(**SMALL, members=2, bins=4, max_iter=3).fit(X, y)
    regressor = MLPRegressor(**SMALL, max_iter=3).fit(X, X[:, :2] * 5)
    X[1, 1] = np.nan
    for method in (classifier.predict_proba, regressor.predict, regressor.model_.predict):
        for chosen in (np.s_[:1], np.s_[9::-1]):
            for rows in (X[chosen], np.asfortranarray(X, np.float64)[chosen], X[chosen].tolist()):
                np.testing.assert_allclose(method(rows), method(X)[chosen], atol=1e-4, equal_nan=False)
    assert classifier.predict(X[:1]).tolist() == classifier.predict(X)[:1].tolist()


def test_grid_search_over_a_pipeline(blobs):
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(**SMALL, max_iter=5))
    grid = GridSearchCV(pipeline, {"mlpclassifier__learning_rate_init": [1e-7, 0.03]}, cv=2).fit(*blobs)
    assert grid.best_params_ == {"mlpclassifier__learning_rate_init": 0.03}
    assert grid.best_score_ > 0.95


def test_weights_move_the_probabilities():
    X, y = np.zeros((400, 1)), np.arange(400) % 4 == 0

    def share(sample_weight=None, **parameters):
        estimator = MLPClassifier(**SMALL, early_stopping=False, **parameters)
        return estimator.fit(X, y, sample_weight).predict_proba(X[:1])[0, 1]

    assert share() == pytest.approx(0.25, abs=0.02)
    assert share(class_weight="balanced") == pytest.approx(0.5, abs=0.02)
    assert share(class_weight={True: 9}) == pytest.approx(0.75, abs=0.02)
    assert share(np.where(y, 3, 1), class_weight={False: 4}) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("targets", [1, 3])
def test_alpha_is_scikit_learns_penalty(targets):
    # A linear model on standardised data is then ridge regression.
    x = np.tile([[-1.0], [1.0]], (50, 1))
    settings = SMALL | {"hidden_layer_sizes": (), "alpha": 100, "max_iter": 3000}
    assert MLPRegressor(**settings).fit(x, np.tile(x, targets)).predict([[1]]) == pytest.approx(0.5, abs=1e-3)


def test_partial_fit_learns_classes_that_come_late(blobs, device):
    X, y = blobs
    estimator = MLPClassifier(**SMALL, device=device)
    first = np.flatnonzero(y != "rose")[:30]
    estimator.partial_fit(X[first], y[first], classes=np.unique(y))
    for rows in np.split(np.arange(300), 20):
        estimator.partial_fit(X[rows], y[rows])
    assert estimator.score(X, y) > 0.95
    with pytest.raises(ValueError, match="daisy"):
        estimator.partial_fit(X[:1], ["daisy"])


def test_partial_fit_carries_the_optimiser_through_a_pickle(blobs):
    X, y = blobs[0], blobs[0] @ [1, 2, 3]
    settings = SMALL | {"shuffle": False, "learning_rate": "constant", "early_stopping": False}
    stepwise = MLPRegressor(**settings, batch_size=50)
    for _ in range(3):
        stepwise = pickle.loads(pickle.dumps(stepwise.partial_fit(X, y)))
    at_once = MLPRegressor(**settings, batch_size=50, max_iter=3).fit(X, y)
    np.testing.assert_array_equal(stepwise.predict(X), at_once.predict(X))
    before = at_once.score(X, -y)
    for _ in range(40):
        at_once.partial_fit(X, -y)
    assert before < 0 < 0.9 < at_once.score(X, -y)


def test_partial_fit_may_start_with_one_row():
    X = np.random.default_rng(0).normal(size=(200, 2))
    estimator = MLPRegressor(**SMALL).partial_fit(X[:1], X[:1, 0])
    for _ in range(60):
        estimator.partial_fit(X, X[:, 0])
    assert estimator.score(X, X[:, 0]) > 0.95


def test_search_returns_a_fitted_copy(blobs):
    estimator = MLPClassifier((8,), max_iter=10, members=2, random_state=0, threads=1)
    best = sprintnn.search(estimator, *blobs, trials=4)
    assert not hasattr(estimator, "model_")
    assert best.score(*blobs) > 0.95
    assert len(best.leaderboard_) == 4
    assert best.leaderboard_[0]["in_model"]
    assert {trial["params"]["hidden_layer_sizes"] for trial in best.leaderboard_} == {(8,)}
    assert not hasattr(best.fit(*blobs), "leaderboard_")


def test_convolutions_take_pictures_with_channels_first_or_last():
    rng = np.random.default_rng(0)
    pictures, upright = rng.normal(size=(200, 2, 6, 6)), rng.integers(2, size=200)
    pictures[upright == 1, 1, :, 2] += 3
    pictures[upright == 0, 1, 2, :] += 3
    fitted = MLPClassifier(network="conv:4:3,relu,maxpool:2", max_iter=30, random_state=0, threads=1)
    fitted.fit(pictures, upright)
    assert fitted.score(pictures, upright) > 0.95
    last = pictures.transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(fitted.predict_proba(last), fitted.predict_proba(pictures))
    with pytest.raises(sprintnn.DataError, match="2x6x6"):
        fitted.predict(pictures.reshape(200, 1, 12, 6))


def test_gradients_are_in_original_units():
    X = np.random.default_rng(0).uniform([0, 1000], [1, 2000], size=(500, 2))
    fitted = MLPRegressor(**SMALL, activation="tanh", max_iter=200).fit(X, X @ [[300, 0], [-0.5, 2]])
    gradients = fitted.gradients(X)
    assert gradients.shape == (500, 2, 2)
    np.testing.assert_allclose(gradients.mean(axis=0)[[0, 0, 1], [0, 1, 1]], [300, -0.5, 2], rtol=0.03)


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"solver": "newton"}, ValueError, "solver: 'newton' is not one of"),
        ({"learning_rate_init": -1}, ValueError, "learning_rate_init must be above 0"),
        ({"max_iter": "many"}, ValueError, "max_iter cannot be 'many'"),
        ({"hidden_layer_sizes": (4, 0)}, ValueError, "hidden_layer_sizes"),
        ({"class_weight": {"rosé": 2}}, ValueError, "the classes are"),
        ({"device": "cuda:99"}, RuntimeError, "cannot use cuda:99"),
        ({"solver": "sgd", "learning_rate_init": 1e9}, ArithmeticError, "Diverged"),
    ],
)
def test_errors_are_fitting_and_leave_no_model(blobs, parameters, error, message):
    estimator = MLPClassifier(**SMALL, max_iter=2).fit(*blobs).set_params(**parameters)
    with pytest.raises(error, match=message) as raised:
        estimator.fit(*blobs)
    assert isinstance(raised.value, sprintnn.Error)
    with pytest.raises(NotFittedError):
        estimator.predict(blobs[0][:1])

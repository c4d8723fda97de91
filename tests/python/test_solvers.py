"""scikit-learn's solvers, schedules, stopping rules and attributes, mostly checked against its own."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor

SMALL = {"hidden_layer_sizes": (6,), "activation": "tanh", "random_state": 0, "threads": 1}
RNG = np.random.default_rng(0)
# Already standardised, so that our scaling changes nothing.
X = scale(RNG.normal(size=(60, 3)))
Y = scale(np.sin(X[:, 0]) + X[:, 1] * X[:, 2])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "sgd", "nesterovs_momentum": False},
        {"solver": "sgd", "nesterovs_momentum": True, "momentum": 0.8},
        {
            "solver": "sgd",
            "nesterovs_momentum": True,
            "momentum": 0,
            "learning_rate": "invscaling",
            "power_t": 0.3,
        },
        {"solver": "sgd", "momentum": 0, "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 2},
        {"solver": "adam", "beta_1": 0.7, "beta_2": 0.5, "epsilon": 1e-12},
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_steps_are_scikit_learns(parameters, method, device):
    shared = {
        "hidden_layer_sizes": (6,),
        "activation": "tanh",
        "alpha": 0.5,
        "batch_size": 20,
        "shuffle": False,
    }
    shared |= {"learning_rate": "constant", "early_stopping": False, "warm_start": True} | parameters
    # The passes begin at the same weights, since a rate this small moves none.
    ours = MLPRegressor(**shared, learning_rate_init=1e-30, random_state=0, device=device, precision="fp32")
    ours.partial_fit(X, Y)
    theirs = neural_network.MLPRegressor(**shared, max_iter=1).fit(X, Y)
    theirs.coefs_, theirs.intercepts_ = [*map(np.array, ours.coefs_)], [*map(np.array, ours.intercepts_)]
    theirs.t_, theirs.best_loss_ = 0, np.inf
    # Its squared loss is half of ours.
    theirs.set_params(max_iter=9, learning_rate_init=0.02 if parameters["solver"] == "sgd" else 0.01).fit(
        X, Y
    )
    if method == "fit":
        ours.set_params(learning_rate_init=0.01, max_iter=9).fit(X, Y)
    else:
        ours = MLPRegressor(**ours.get_params() | {"learning_rate_init": 0.01})
        for _ in range(9):
            ours.partial_fit(X, Y)
    for own, other in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-4, equal_nan=False)


def test_epsilon_damps_adams_steps():
    def progress(**parameters):
        curve = MLPRegressor(**SMALL, **parameters, max_iter=20).fit(X, Y).loss_curve_
        return curve[0] - curve[-1]

    assert 0 < progress(epsilon=100) < progress() / 20


@pytest.mark.parametrize("rows", [300, 2500])
def test_lbfgs_finds_the_weighted_ridge_solution(rows, device):
    # The longer table's gradient is summed over several batches, of which the last is short.
    rng = np.random.default_rng(1)
    features, weights = scale(rng.normal(size=(rows, 4))), rng.uniform(1, 5, rows)
    targets = scale(features @ rng.normal(size=(4, 2)) + rng.normal(size=(rows, 2)))
    ours = MLPRegressor((), solver="lbfgs", alpha=200, tol=1e-7, device=device).fit(
        features, targets, weights
    )
    ridge = Ridge(alpha=200).fit(features, targets, weights)
    np.testing.assert_allclose(ours.coefs_[0], ridge.coef_.T, atol=1e-5, equal_nan=False)
    np.testing.assert_allclose(ours.intercepts_[0], ridge.intercept_, atol=1e-5, equal_nan=False)
    assert ours.n_iter_ == len(ours.loss_curve_) < 50


def test_lbfgs_learns_embeddings_and_may_validate():
    rng = np.random.default_rng(2)
    towns = rng.integers(150, size=1500)
    frame, y = pd.DataFrame({"town": pd.Categorical(towns)}), rng.normal(size=150)[towns]
    fitted = MLPRegressor(**SMALL, solver="lbfgs", tol=1e-3, early_stopping=True).fit(frame, y)
    assert "embeddings.0.weight" in fitted.model_.weights
    assert fitted.validation_["r2"] > 0.99
    assert len(fitted.validation_scores_) == fitted.n_iter_


def test_the_command_trains_the_same_models(command, tmp_path):
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X, Y]), delimiter=",")
    for flags, parameters in [
        ("--optimizer lbfgs --tolerance 0.03", {"solver": "lbfgs", "tol": 0.03}),
        (
            "--optimizer nesterov --lr 0.01 --lr-schedule adaptive --tolerance 0.1 --patience 2",
            {
                "solver": "sgd",
                "nesterovs_momentum": True,
                "learning_rate": "adaptive",
                "tol": 0.1,
                "n_iter_no_change": 2,
            },
        ),
    ]:
        flags += " --hidden 6 --activation tanh"
        command("train", tmp_path / "rows.csv", "-o", tmp_path / "model", *flags.split())
        fitted = MLPRegressor(**SMALL, **parameters).fit(X, Y)
        assert fitted.n_iter_ < fitted.params_["max_iter"]
        np.testing.assert_array_equal(sprintnn.load(tmp_path / "model").predict(X), fitted.predict(X))


@pytest.mark.parametrize("patience", [1, 7])
def test_training_ends_after_more_idle_epochs_than_the_patience(patience):
    settings = SMALL | {"learning_rate": "constant", "batch_size": 60}
    stopped = MLPRegressor(**settings, tol=1e9, n_iter_no_change=patience).fit(X, Y)
    assert stopped.n_iter_ == patience + 2
    assert stopped.t_ == 60 * stopped.n_iter_
    cut_short = MLPRegressor(**settings, max_iter=patience + 2).fit(X, Y)
    assert stopped.loss_curve_ == cut_short.loss_curve_
    np.testing.assert_array_equal(stopped.predict(X), cut_short.predict(X))


def test_a_cycle_is_not_ended_while_its_rate_rises():
    fitted = MLPRegressor(**SMALL, learning_rate="one_cycle", max_iter=100, tol=1e9, n_iter_no_change=2).fit(
        X, Y
    )
    assert fitted.n_iter_ == 33


def test_lbfgs_takes_folds_of_unequal_sizes():
    fitted = MLPRegressor(**SMALL, solver="lbfgs", members=3, tol=1e-2).fit(X[:58], X[:58, 0])
    assert fitted.validation_["r2"] > 0.9


def test_only_a_training_that_was_to_converge_warns():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        MLPRegressor(**SMALL, max_iter=3).fit(X, Y)
        MLPRegressor(**SMALL, max_iter=3, tol=1e9, n_iter_no_change=1).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MLPRegressor(**SMALL, max_iter=3, tol=1e-9).fit(X, Y)


@pytest.mark.parametrize("parameters", [{"tol": 1e-3}, {"solver": "lbfgs", "tol": 0.03}])
def test_a_split_by_time_is_refitted_after_an_early_end(parameters):
    fitted = MLPRegressor(**SMALL, **parameters).fit(X, X[:, 0], times=np.arange(60))
    assert len(fitted.validation_scores_) == fitted.n_iter_ < fitted.params_["max_iter"]
    assert fitted.score(X, X[:, 0]) > 0.9


def test_a_warm_start_goes_on_with_the_same_rows_held_out():
    settings = SMALL | {"random_state": None, "early_stopping": True, "learning_rate_init": 0.03}
    fitted = MLPRegressor(**settings, max_iter=10, warm_start=True).fit(X, Y)
    first = copy.deepcopy(fitted)
    fitted = pickle.loads(pickle.dumps(fitted)).set_params(learning_rate_init=1e-30, max_iter=3).fit(X, Y)
    np.testing.assert_array_equal(fitted.predict(X), first.predict(X))
    assert np.isfinite(first.oof_predictions_).any()
    np.testing.assert_array_equal(fitted.oof_predictions_, first.oof_predictions_)
    assert (fitted.n_iter_, len(fitted.loss_curve_), fitted.loss_curve_[:10]) == (3, 13, first.loss_curve_)
    with pytest.raises(sprintnn.DataError, match="X_val"):
        fitted.fit(X, Y, X_val=X[:, :2], y_val=Y)
    with pytest.warns(UserWarning, match="hidden_layer_sizes has no effect"):
        assert fitted.set_params(hidden_layer_sizes=9).fit(X, Y).coefs_[0].shape == (3, 6)
    assert len(fitted.set_params(warm_start=False).fit(X, Y).loss_curve_) == 3


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize(
    ("estimator", "y", "link"),
    [
        (MLPRegressor(), np.column_stack([5e8 + 40 * Y, -Y]), "identity"),
        (MLPRegressor(loss="poisson"), np.round(30 + 9 * Y), "exp"),
        (MLPRegressor(target_transform="log"), np.exp(Y + 3), "exp"),
        (MLPClassifier(), Y > 0, "logistic"),
        (MLPClassifier(), X[:, :2] > 0, "logistic"),
        (MLPClassifier(), X.argmax(axis=1), "softmax"),
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_the_coefficients_are_in_the_datas_units(estimator, y, link, as_frame):
    rows = np.column_stack([np.full(60, 7), X * [1e-3, 50, 2] + [1, -400, 2e9]])
    given = pd.DataFrame(rows, columns=list("abcd")) if as_frame else rows
    estimator.set_params(**SMALL, dropout=0.1, max_iter=5).fit(given, y)
    (first, last), (first_bias, last_bias) = estimator.coefs_, estimator.intercepts_
    assert (estimator.out_activation_, estimator.n_layers_, estimator.n_outputs_) == (link, 3, len(last_bias))
    links = {"identity": np.array, "exp": np.exp, "logistic": expit, "softmax": lambda z: softmax(z, axis=1)}
    values = links[link](np.tanh(rows @ first + first_bias) @ last + last_bias)
    expected = getattr(estimator, "predict_proba", estimator.predict)(given).reshape(60, -1)[
        :, -len(last_bias) :
    ]
    assert (np.abs(values - expected) < 1e-3 * expected.std(axis=0)).all()
    with pytest.raises(ValueError, match="read-only"):
        first[0] = 0


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [({"members": 2}, "ensemble"), ({"bins": 4}, "bins"), ({"network": "skip(dense:4)"}, "chain")],
)
def test_other_models_say_why_they_have_no_coefficients(parameters, reason):
    layers = {} if "network" in parameters else {"hidden_layer_sizes": 4}
    with pytest.raises(AttributeError, match=reason):
        _ = MLPRegressor(**layers, **parameters, max_iter=1).fit(X, Y).coefs_


@pytest.mark.parametrize(
    ("parameters", "method", "message"),
    [
        ({"momentum": 0.5, "nesterovs_momentum": True}, "fit", "momentum, nesterovs_momentum have"),
        ({"solver": "sgd", "beta_2": 0.9}, "fit", "beta_2 has no effect with solver='sgd'"),
        ({"solver": "lbfgs", "tol": 9, "batch_size": 8}, "fit", "batch_size has"),
        ({"power_t": 1}, "fit", "unless learning_rate='invscaling'"),
        ({"max_fun": 9}, "fit", "max_fun has"),
        ({"validation_fraction": 0.3}, "fit", "unless early_stopping=True"),
        ({"tol": 0.1}, "partial_fit", "tol has no effect in partial_fit"),
    ],
)
def test_a_parameter_without_effect_gives_a_warning(parameters, method, message):
    with pytest.warns(UserWarning, match=message):
        getattr(MLPRegressor(**SMALL, **parameters, max_iter=1), method)(X, Y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"tol": -1}, "tol must be 0 or more"),
        ({"n_iter_no_change": 0}, "n_iter_no_change must be 1 or more"),
        ({"beta_2": 1}, "beta_2 must be at least 0 and below 1"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"learning_rate": "invscaling", "power_t": np.nan}, "power_t must be"),
        ({"solver": "lbfgs", "max_fun": 0}, "max_fun must be"),
        ({"solver": "lbfgs", "dropout": 0.1}, "dropout"),
    ],
)
def test_a_wrong_value_is_named(parameters, message):
    with pytest.raises(sprintnn.OptionError, match=message):
        MLPRegressor(**SMALL, **parameters).fit(X, Y)

"""`--optimizer lm` and `--derivatives`, from the command and from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sprintnn import DataError, MLPRegressor, load

SCALES = np.array([1000, 0.01, 1])
DERIVATIVES = "dy/da,dy/db,dy/dc"


def smooth(X):
    a, b, c = (X / SCALES).T
    return 50 * np.sin(2 * a) * np.exp(b) + 20 * c * c * a


def samples(rows, seed=0):
    X = np.random.default_rng(seed).uniform(size=(rows, 3)) * SCALES
    # A complex step gives derivatives to the last digit.
    return X, smooth(X), np.stack([smooth(X + 1e-20j * step).imag * 1e20 for step in np.eye(3)], 1)


def write(name, rows, derivatives=False, noise=0):
    X, y, slopes = samples(rows)
    table = pd.DataFrame(X, columns=list("abc")).assign(
        y=y + noise * np.random.default_rng(1).normal(size=rows)
    )
    if derivatives:
        table[DERIVATIVES.split(",")] = slopes
    table.to_csv(name, index=False)


def error_of(model):
    X, y, _ = samples(500, seed=2)
    return np.linalg.norm(model.predict(X) - y) / np.linalg.norm(y)


def test_it_fits_a_smooth_table_to_five_digits_and_is_suggested_for_one(sprintnn):
    write("smooth.csv", 400)
    assert (
        "--optimizer lm"
        in sprintnn(
            "train", "smooth.csv", "--hidden", "32,32", "--epochs", 150, "--activation", "silu", "-o", "adam"
        ).stdout
    )
    sprintnn("train", "smooth.csv", "--optimizer", "lm", "--epochs", 150, "-o", "model")
    assert error_of(load("model")) < 3e-5


def test_on_noisy_rows_it_stops_by_those_held_out(sprintnn):
    write("noisy.csv", 150, noise=3)
    result = sprintnn.json("train", "noisy.csv", "--optimizer", "lm", "-o", "model")
    assert result["best_epoch"] < result["epochs"] < 100
    assert error_of(load("model")) < 3 / 60


def test_derivatives_help_and_are_no_features(sprintnn, device):
    write("values.csv", 20)
    write("both.csv", 20, derivatives=True)
    sprintnn("train", "values.csv", "--optimizer", "lm", "-o", "values")
    result = sprintnn.json(
        "train", "both.csv", "--derivatives", DERIVATIVES, "--device", device, "-o", "both"
    )
    assert result["device"].startswith(device)
    model = load("both")
    assert model.feature_names == ["a", "b", "c"]
    assert model.targets == ["y"]
    assert error_of(model) < error_of(load("values")) / 5
    X, _, slopes = samples(20)
    assert np.allclose(model.gradients(X).reshape(20, 3) * SCALES, slopes * SCALES, atol=1e-2)
    assert sprintnn.json("eval", "both", "both.csv")["rmse"] < 1e-3


def test_derivatives_follow_their_rows_through_weights_and_validation():
    X, y, slopes = samples(60)
    weights = np.arange(60) % 3
    slopes[weights == 0] = 1e6
    X_val, y_val, _ = samples(30, seed=3)
    fitted = MLPRegressor(random_state=0, max_iter=100).fit(
        X, y, weights, X_val=X_val, y_val=y_val, dy_dx=slopes
    )
    assert error_of(fitted) < 3e-3
    with pytest.raises(DataError, match=r"dy_dx must have the shape \(60, features\)"):
        MLPRegressor().fit(X, y, dy_dx=slopes.T)


def test_its_penalty_is_that_of_the_other_solvers():
    X, y, _ = samples(40)
    options = {"hidden_layer_sizes": [], "alpha": 30, "tol": 1e-9}
    lm, lbfgs = (MLPRegressor(solver=solver, **options).fit(X, y).predict(X) for solver in ("lm", "lbfgs"))
    assert np.allclose(lm, lbfgs, atol=0.02)
    assert not np.allclose(lm, MLPRegressor([], solver="lm").fit(X, y).predict(X), atol=1)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--optimizer lm --hidden 200,200", 2, "at most 20000; make it smaller, or use --optimizer lbfgs"),
        ("--optimizer lm --loss huber", 2, "needs the squared loss"),
        ("--optimizer lm --dropout 0.1", 2, "do not take dropout"),
        ("--optimizer lm --lr 0.1", 2, "drop --lr"),
        ("--derivatives dy/da --target y --optimizer sgd", 2, "fitted by Levenberg-Marquardt"),
        ("--derivatives dy/da --target y --scaling quantile", 1, "--scaling"),
        ("--derivatives dy/da", 1, "must be named for a target and a feature"),
    ],
)
def test_what_it_cannot_do_is_refused(sprintnn, flags, status, message):
    write("both.csv", 20, derivatives=True)
    assert message in sprintnn("train", "both.csv", *flags.split(), "-o", "model", status=status).stderr
    assert not Path("model").exists()

"""Losses and activations that are written as expressions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from c_models import check_c
from exports import check_export

from sprintnn import MLPRegressor, load

X = np.random.default_rng(0).uniform(-1, 1, size=(400, 2)).astype(np.float32)
JOB = ["train", "rows.csv", "--validation", 0, "--precision", "fp32"]
SNAKE = "z + sin(z)^2"


@pytest.fixture(autouse=True)
def y(sprintnn):
    targets = 500 + 100 * X[:, 0] * X[:, 1] + np.random.default_rng(1).exponential(20, len(X))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": targets}).to_csv("rows.csv", index=False)
    return targets


def test_an_activation_trains_as_the_built_in_one_that_it_spells(sprintnn, device):
    for name, activation in {"ours": "silu", "spelt": "z / (1 + exp(-z))"}.items():
        flags = ["--hidden", "12,12", "--epochs", 3, "--device", device]
        sprintnn(*JOB, *flags, "--activation", activation, "-o", name)
    np.testing.assert_allclose(load("spelt").predict(X), load("ours").predict(X), rtol=1e-5, equal_nan=False)


def test_an_activation_is_part_of_the_model_and_of_its_exports(sprintnn):
    sprintnn(*JOB, "--network", f"dense:8,{SNAKE},dense:8,max(z, 0.1*z)", "--epochs", 3, "-o", "model")
    assert SNAKE in sprintnn("inspect", "model").stdout
    check_c("model", X)
    np.save("x.npy", X)
    check_export(sprintnn, "x.npy", lambda _: X)


def test_a_loss_is_in_the_targets_own_units(sprintnn, device):
    # This is least where the prediction is 30 above the target's mean.
    loss = "(prediction - target - 30)^2"
    for name, flags in {"plain": [], "high": ["--loss", loss]}.items():
        sprintnn(*JOB, "--hidden", 16, "--device", device, *flags, "-o", name)
    assert np.mean(load("high").predict(X) - load("plain").predict(X)) == pytest.approx(30, abs=1.5)


def test_a_lopsided_loss_finds_its_quantile_in_an_ensemble_and_in_fine_tuning(sprintnn, device, y):
    loss = ["--loss", "if(prediction < target, 9, 1) * abs(prediction - target)", "--device", device]
    sprintnn("train", "rows.csv", *loss, "--hidden", 16, "--members", 3, "-o", "ensemble")
    sprintnn(*JOB, "--hidden", 16, "-o", "plain")
    sprintnn(*JOB, *loss, "--init", "plain", "--lr", 0.003, "-o", "tuned")
    for name in ("ensemble", "tuned"):
        assert np.mean(load(name).predict(X) > y) == pytest.approx(0.9, abs=0.05)


def test_a_checkpoint_belongs_to_its_expressions(sprintnn):
    job = [*JOB, "--hidden", 4, "--epochs", 3, "--checkpoint", "state", "--resume", "-o", "model"]
    loss = "log(cosh(prediction - target))"
    sprintnn(*job, "--activation", SNAKE, "--loss", loss)
    first = Path("model").read_bytes()
    assert "Resuming" in sprintnn(*job, "--activation", SNAKE, "--loss", loss).stderr
    assert Path("model").read_bytes() == first
    assert "settings" in sprintnn(*job, "--activation", "z + sin(z)", "--loss", loss, status=1).stderr
    assert "settings" in sprintnn(*job, "--activation", SNAKE, "--loss", f"{loss}^2", status=1).stderr


def test_an_estimator_takes_both(y):
    options = {"activation": SNAKE, "loss": "abs(prediction - target)^1.5", "random_state": 0}
    fitted = MLPRegressor((16,), max_iter=200, **options).fit(X, y)
    assert fitted.score(X, y) > 0.6
    assert fitted.params_["activation"] == SNAKE


@pytest.mark.parametrize(
    ("flag", "text", "status", "message"),
    [
        ("--activation", "z * sine(z)", 2, "at character 5"),
        ("--activation", "z); abort(", 2, "at character 2"),
        ("--activation", "log(z)", 2, "no finite value at z = 0"),
        ("--activation", "z > 0", 2, "no slope by z"),
        ("--loss", "prediction^2", 2, "leaves out the target"),
        ("--loss", "(y - prediction)^2", 2, "the name 'y' is unknown"),
        ("--loss", "prediction * log(500 - target)", 1, "rows.csv, row"),
    ],
)
def test_a_mistake_is_named(sprintnn, flag, text, status, message):
    assert message in sprintnn(*JOB, "--hidden", 4, flag, text, "-o", "model", status=status).stderr
    assert not Path("model").exists()

"""Odd rows and columns do not mislead training."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from small_tables import SMALL, write


def test_rows_of_weight_zero_shape_nothing(sprintnn):
    x = np.random.default_rng(0).random(300)
    write("clean.csv", "x,kind,w,y", x, ["a", "b"] * 150, [1] * 300, x)
    header, *rows = Path("clean.csv").read_text().splitlines(True)
    Path("data.csv").write_text("".join([header, "1e6,c,0,99999999\n" * 9, *rows]))
    for name in ("clean", "data"):
        sprintnn("train", f"{name}.csv", "--weight", "w", *SMALL, "-o", name)
    assert Path("data").read_bytes() == Path("clean").read_bytes()


@pytest.mark.parametrize("loss", ["absolute", "huber", "squared"])
def test_one_wild_target_gets_a_warning_and_does_not_sway_a_robust_loss(sprintnn, loss):
    x = np.random.default_rng(0).random(1000)
    write("clean.csv", "x,y", x, x)
    write("data.csv", "x,y", x, np.where(np.arange(1000) == 7, 99999999, x))
    assert (
        "is 99999999 in row 8"
        in sprintnn("train", "data.csv", "--loss", loss, *SMALL, "-q", "-o", "model").stderr
    )
    assert loss == "squared" or sprintnn.json("eval", "model", "clean.csv")["r2"] > 0.99
    assert sprintnn("train", "clean.csv", "--loss", loss, *SMALL, "-q", "-o", "model").stderr == ""


def test_the_epoch_is_chosen_by_log_loss(sprintnn):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30))
    write(
        "data.csv",
        ",".join(f"x{i}" for i in range(30)) + ",y",
        *X.T,
        2 * X[:, 0] + rng.logistic(size=1000) > 0,
    )
    result = sprintnn.json("train", "data.csv", "--hidden", "64,64", "-o", "model")
    assert result["validation"]["log_loss"] < np.log(2)
    assert result["best_epoch"] < result["epochs"] / 2


def test_credit_g_keeps_an_epoch_of_low_log_loss(sprintnn, public_data):
    Path("data.csv").write_bytes(gzip.decompress((public_data / "suite" / "credit_g.csv.gz").read_bytes()))
    assert (
        sprintnn.json("train", "data.csv", "--hidden", "128,128", "-o", "model")["validation"]["log_loss"]
        < 0.6
    )


@pytest.mark.parametrize(
    ("rows", "codes", "network"),
    [(400, 600, []), (400, 600, ["--hidden", 32, "--members", 5]), (900, 100, [])],
)
def test_a_code_of_pure_noise_does_no_harm(sprintnn, rows, codes, network):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    write(
        "data.csv",
        "x,code,y",
        x,
        [f"c{i}" for i in rng.integers(codes, size=rows)],
        2 * x + rng.logistic(size=rows) > 0,
    )
    losses = [
        sprintnn.json("train", "data.csv", *flags, *network, "-o", "model")["validation"]["log_loss"]
        for flags in ([], ["--drop", "code"])
    ]
    assert losses[0] < 1.1 * losses[1]


def test_rare_categories_that_bear_on_the_target_are_learnt(sprintnn):
    rng = np.random.default_rng(0)
    codes = rng.integers(150, size=900)
    write("data.csv", "code,y", [f"c{i}" for i in codes], rng.normal(size=150)[codes])
    assert sprintnn.json("train", "data.csv", *SMALL, "-o", "model")["validation"]["r2"] > 0.8

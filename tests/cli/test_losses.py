"""Counts, amounts and quantiles: the losses for them, and --target-transform."""

import io
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics

SMALL = ["--hidden", "16", "--epochs", "20", "--lr", "0.02", "--threads", "1"]
KINDS = [
    "--loss poisson",
    "--loss gamma",
    "--loss tweedie:1.3",
    "--target-transform log",
    "--loss quantile:0.3",
    "--loss quantile:0.49,0.5,0.51",
    "--loss quantile:0.1,0.9 --target-transform log",
]


def write(name, x, **targets):
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], **targets}).to_csv(name, index=False)


def predicted(sprintnn, data, *flags):
    return pd.read_csv(io.StringIO(sprintnn("predict", "model", data, *flags).stdout))


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie:1.3", 1.3), ("gamma", 2)])
def test_a_deviance_learns_the_mean_and_never_predicts_below_zero(sprintnn, rng, loss, power):
    x = rng.uniform(-1, 1, size=(4000, 2))
    mean = np.exp(2 * x[:, 0])
    y = rng.gamma(2, mean / 2) if loss == "gamma" else rng.poisson(mean)
    write("data.csv", x, y=y)
    sprintnn("train", "data.csv", "--loss", loss, *SMALL, "--report", "report.html", "-o", "model")
    values = predicted(sprintnn, "data.csv").y
    assert np.abs(values / mean - 1).mean() < 0.1
    scores = sprintnn.json("eval", "model", "data.csv")
    assert scores["deviance"] == pytest.approx(metrics.mean_tweedie_deviance(y, values, power=power))
    constant = metrics.mean_tweedie_deviance(y, np.full(4000, y.mean()), power=power)
    assert scores["baseline"]["deviance"] == pytest.approx(constant)
    assert "Held-out deviance" in Path("report.html").read_text()
    write("far.csv", 8 * x, y=y - 1)
    assert 0 <= predicted(sprintnn, "far.csv").y.min() < 0.1
    assert {"rmse", "deviance"} & sprintnn.json("eval", "model", "far.csv").keys() == {"rmse"}
    write("too_far.csv", 1e6 * x)
    assert "overflows" in sprintnn("predict", "model", "too_far.csv", status=1).stderr


def test_a_logarithm_is_learnt_and_undone(sprintnn, rng):
    x = rng.uniform(-1, 1, size=(2000, 2))
    y = np.exp(10 + 6 * x[:, 0] + 0.05 * rng.normal(size=2000))
    write("data.csv", x, y=y)
    sprintnn("train", "data.csv", "--target-transform", "log", *SMALL, "-o", "model")
    values = predicted(sprintnn, "data.csv").y
    assert np.abs(values / y - 1).mean() < 0.1
    assert sprintnn.json("eval", "model", "data.csv")["mae"] == pytest.approx(np.abs(values - y).mean(), 1e-5)


def test_quantiles_are_calibrated_and_scored(sprintnn, rng):
    x = rng.uniform(-1, 1, size=(4000, 2))
    y = 1e9 + 3 * x[:, 0] + (1.2 + x[:, 1]) * rng.normal(size=4000)
    write("data.csv", x, y=y)
    sprintnn(
        "train", "data.csv", "--loss", "quantile:0.1,0.5,0.9", *SMALL, "--report", "page.html", "-o", "model"
    )
    values = predicted(sprintnn, "data.csv")
    assert list(values) == ["y_q0.1", "y_q0.5", "y_q0.9"]
    for rows in (x[:, 1] < 0, x[:, 1] > 0):
        assert (values.to_numpy() > y[:, None])[rows].mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.04)
    quantiles = {0.1: values["y_q0.1"], 0.5: values["y_q0.5"], 0.9: values["y_q0.9"]}
    constants = {q: np.full(4000, np.quantile(y, q, method="inverted_cdf")) for q in quantiles}
    scores = sprintnn.json("eval", "model", "data.csv")
    for found, columns in ((scores, quantiles), (scores["baseline"], constants)):
        losses = [metrics.mean_pinball_loss(y, column, alpha=q) for q, column in columns.items()]
        assert found["pinball_loss"] == pytest.approx(np.mean(losses), 1e-5)
        assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, columns[0.5]), 1e-5)
    assert scores["coverage"] == pytest.approx(np.mean((quantiles[0.1] <= y) & (y <= quantiles[0.9])))


@pytest.mark.parametrize("flags", KINDS)
def test_each_kind_resumes_and_exports(sprintnn, rng, flags):
    """The networks are barely trained, so their raw outputs for the quantiles do cross."""
    x = rng.normal(size=(200, 2)).astype(np.float32)
    write("data.csv", x, u=np.exp(x[:, 0]), v=500 + 9 * x[:, 1])
    train = ["train", "data.csv", "--target", "u,v", *flags.split(), "--hidden", "8", "--members", "3"]
    train += ["--epochs", "1", "--checkpoint", "state"]
    sprintnn(*train, "-o", "model")
    assert "Resuming" in sprintnn(*train, "--resume", "-o", "again").stderr
    assert Path("again").read_bytes() == Path("model").read_bytes()
    sprintnn("predict", "model", "data.csv", "-o", "ours.npy")
    ours = np.load("ours.npy")
    sprintnn("convert", "model", "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    (theirs,) = onnxruntime.InferenceSession("model.onnx").run(None, {"features": x})
    assert theirs == pytest.approx(ours, rel=1e-5, abs=1e-5)
    for values in (ours, theirs):
        assert (np.diff(values.reshape(200, 2, -1)) >= 0).all()
    sprintnn("convert", "model.onnx", "back")
    assert Path("back").read_bytes() == Path("model").read_bytes()


def test_a_search_ranks_quantiles_by_their_pinball_loss(sprintnn, rng):
    x = rng.normal(size=(300, 2))
    write("data.csv", x, y=x[:, 0])
    search = ["search", "data.csv", "--loss", "quantile:0.2,0.9", "--hidden", "8", "--epochs", "2"]
    search += ["--members", "1", "--trials", "6", "-o", "model"]
    assert "by pinball loss" in sprintnn(*search).stdout
    scores = [trial["validation"] for trial in sprintnn.json(*search)["leaderboard"]]
    assert scores == sorted(scores, key=lambda score: score["pinball_loss"])
    assert "rmse" not in scores[0]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (
            "--loss poisson --target signed",
            1,
            "row 3: the target 'signed' is -1, but this loss needs values of 0",
        ),
        ("--loss gamma", 1, "row 2: the target 'count' is 0"),
        ("--target-transform log", 1, "for a target with zeros, use --loss poisson"),
        ("--loss poisson --valid other.csv", 1, "other.csv, row 1"),
        ("--loss tweedie:2", 2, "above 1 and below 2"),
        ("--loss tweedie:1.2,1.3", 2, "takes one number"),
        ("--loss poisson:1", 2, "takes no numbers"),
        ("--loss quantile", 2, "as in quantile:0.1"),
        ("--loss quantile:10,90", 2, "above 0 and below 1"),
        ("--loss quantile:0.9,0.1", 2, "rising order"),
        ("--loss quantile:0.1,", 2, "is not a number"),
        ("--loss quantile:0.9 --metric mae", 2, "add 0.5"),
        ("--loss poisson --task classify", 2, "is for numbers"),
        ("--loss gamma --target-transform log", 2, "already learns a logarithm"),
        ("--task classify --target-transform log", 2, "is for quantities"),
    ],
)
def test_what_a_loss_cannot_take_is_refused(sprintnn, flags, status, message):
    Path("data.csv").write_text("x,signed,count\n1,1,2\n2,1,0\n3,-1,1\n")
    Path("other.csv").write_text("x,signed,count\n1,1,-2\n")
    assert message in sprintnn("train", "data.csv", *flags.split(), "-o", "model", status=status).stderr

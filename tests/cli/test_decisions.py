"""--threshold and --interval."""

import io
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

SMALL = ["--hidden", "16", "--epochs", "10", "--lr", "0.02", "--threads", "1"]


def write_sales(name, rows):
    """The noise grows with the sales, and is skewed."""
    rng = np.random.default_rng(rows)
    x = rng.uniform(-1, 1, size=(rows, 2)).astype(np.float32)
    sales = rng.gamma(3, np.exp(2 * x[:, 0].astype(np.float64)))
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "sales": sales})
    frame.assign(far=1e9 + sales, near=1e4 + sales, big=np.where(sales > 8, "yes", "no")).to_csv(
        name, index=False
    )
    return x, sales


def train(sprintnn, targets, *flags):
    others = {"sales", "far", "near", "big"} - set(targets.split(","))
    if "--split-by-time" in flags:
        # As a feature, the time would add an error of extrapolation that the test's rows do not have.
        others.add("b")
    return sprintnn(
        "train", "train.csv", "--target", targets, "--drop", ",".join(others), *SMALL, *flags, "-o", "model"
    )


def table(sprintnn, *arguments):
    return pd.read_csv(io.StringIO(sprintnn("predict", *arguments).stdout))


def exported(sprintnn, x, *flags):
    sprintnn("convert", "model", "model.onnx", *flags)
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"features": x}), strict=True))


def test_a_threshold_moves_the_predictions_the_scores_and_the_export(sprintnn):
    x, sales = write_sales("train.csv", 1000)
    train(sprintnn, "big")
    found = table(sprintnn, "model", "train.csv", "--threshold", 0.2, "--scores")
    chosen = found.big == "yes"
    assert np.array_equal(chosen, found.yes >= 0.2)
    assert chosen.sum() > (found.yes > 0.5).sum()
    assert sprintnn.json("eval", "model", "train.csv", "--threshold", 0.2)["accuracy"] == np.mean(
        chosen == (sales > 8)
    )
    assert np.array_equal(exported(sprintnn, x, "--threshold", 0.2)["classes"].ravel(), chosen)
    assert table(sprintnn, "model.onnx", "train.csv", "--scores").equals(found)


@pytest.mark.parametrize(
    "flags",
    [
        "--members 5",
        "--validation 0.5 --loss gamma",
        "--split-by-time b --validation 0.5 --target-transform log",
    ],
)
def test_intervals_hold_their_share_of_small_and_of_large_targets(sprintnn, flags):
    write_sales("train.csv", 4000)
    x, sales = write_sales("test.csv", 6000)
    train(sprintnn, "sales", *flags.split())
    for share in (0.5, 0.9):
        found = table(sprintnn, "model", "test.csv", "--interval", share)
        assert list(found) == ["sales", "sales_low", "sales_high"]
        assert found.sales.between(found.sales_low, found.sales_high).all()
        inside = (found.sales_low <= sales) & (sales <= found.sales_high)
        assert inside.mean() == pytest.approx(share, abs=0.03)
        assert [inside[x[:, 0] < 0].mean(), inside[x[:, 0] > 0].mean()] == pytest.approx(
            [share] * 2, abs=0.05
        )
    assert sprintnn.json("eval", "model", "test.csv", "--interval", 0.9)["coverage"] == pytest.approx(
        inside.mean()
    )


@pytest.mark.parametrize(
    ("targets", "flags", "rows"),
    [("sales", "--loss poisson", 1000), ("sales,far", "", 1000), ("near", "", 1000), ("sales", "", 100)],
)
def test_intervals_are_the_same_in_every_format(sprintnn, targets, flags, rows):
    x, _ = write_sales("train.csv", rows)
    train(sprintnn, targets, *flags.split(), "--members", 5, "--checkpoint", "state")
    found = table(sprintnn, "model", "train.csv", "--interval", 0.95)
    resumed = train(sprintnn, targets, *flags.split(), "--members", 5, "--checkpoint", "state", "--resume")
    assert "Resuming" in resumed.stderr
    assert table(sprintnn, "model", "train.csv", "--interval", 0.95).equals(found)
    sprintnn("predict", "model", "train.csv", "--interval", 0.95, "-o", "found.npy")
    close = {"rel": 0, "abs": 5e-3 if targets == "near" else 1e-4}
    assert np.load("found.npy") == pytest.approx(found.to_numpy(), **close)
    as_json = sprintnn.json("predict", "model", "train.csv", "--interval", 0.95)
    theirs = exported(sprintnn, x, "--interval", 0.95)
    for end in ("low", "high"):
        expected = found.filter(like=f"_{end}").to_numpy()
        assert np.array(as_json[f"{end}s"]) == pytest.approx(expected, **close)
        assert theirs[f"{end}s"] == pytest.approx(expected, **close)
    assert table(sprintnn, "model.onnx", "train.csv").equals(found)
    assert not flags or found.sales_low.min() >= 0


@pytest.mark.parametrize(
    ("training", "flags", "message"),
    [
        ("sales --members 5", "--threshold 0.5", "is for classes"),
        ("big", "--threshold 20", "from 0 to 1"),
        ("big", "--threshold nan", "from 0 to 1"),
        ("big", "--interval 0.9", "is for numbers"),
        ("sales --members 5", "--interval 90", "such as 0.9"),
        ("sales --members 5", "--interval 0.99", "needs 199 held-out rows, and the training had 100"),
        ("sales --validation 0", "--interval 0.9", "it has none"),
        ("sales --loss quantile:0.1,0.9", "--interval 0.9", "predicts quantiles"),
    ],
)
def test_what_a_model_cannot_give_is_refused(sprintnn, training, flags, message):
    write_sales("train.csv", 100)
    train(sprintnn, *training.split())
    assert (
        message in sprintnn("predict", "model", "train.csv", *flags.split(), "-o", "out.csv", status=2).stderr
    )
    assert not Path("out.csv").exists()


def test_a_drift_that_the_refit_learns_does_not_tilt_the_intervals(sprintnn):
    day = np.arange(500)
    sales = 10 * (day >= 400) + np.random.default_rng(0).normal(size=500)
    frame = pd.DataFrame({"day": day, "sales": sales})
    frame.to_csv("train.csv", index=False)
    frame[400:].to_csv("newest.csv", index=False)
    sprintnn("train", "train.csv", "--split-by-time", "day", *SMALL, "-o", "model")
    assert sprintnn.json("eval", "model", "newest.csv", "--interval", 0.9)["coverage"] >= 0.9


def test_a_threshold_needs_two_classes(sprintnn, flowers):
    assert "has 3" in sprintnn("predict", "model", "flowers.csv", "--threshold", 0.5, status=2).stderr

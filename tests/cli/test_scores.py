"""The figures of `eval` and of training, their baseline, and how they are shown."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

SMALL = ["--hidden", "8", "--epochs", "10", "--threads", "1"]


def write_churn(name, rows, signal=2.0, decimals=6):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 2)).round(decimals)
    left = rng.random(rows) < 1 / (1 + np.exp(2.5 - signal * x[:, 0]))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "left": np.where(left, "Yes", "No")}).to_csv(name, index=False)
    return left


def class_figures(truth, probability):
    return {
        "accuracy": metrics.accuracy_score(truth, probability > 0.5),
        "log_loss": metrics.log_loss(truth, probability),
        "auc": metrics.roc_auc_score(truth, probability),
        "average_precision": metrics.average_precision_score(truth, probability),
    }


def number_figures(truth, predicted):
    return {
        "rmse": metrics.mean_squared_error(truth, predicted) ** 0.5,
        "mae": metrics.mean_absolute_error(truth, predicted),
        "r2": metrics.r2_score(truth, predicted),
    }


# Rounded features give ties, and 300,000 rows give more distinct probabilities than are counted exactly.
@pytest.mark.parametrize(
    ("rows", "decimals", "error"), [(2000, 0, 1e-6), (2000, 6, 1e-6), (300_000, 6, 1e-5)]
)
def test_two_classes_are_scored_as_by_scikit_learn(sprintnn, rows, decimals, error):
    write_churn("train.csv", 1000)
    left = write_churn("test.csv", rows, decimals=decimals)
    sprintnn("train", "train.csv", *SMALL, "-o", "model")
    sprintnn("predict", "model", "test.csv", "--scores", "-o", "scores.npy")
    probability = np.load("scores.npy")[:, 1].astype(np.float64)
    assert (len(np.unique(probability)) > 2**18) == (rows > 2000)
    scores = sprintnn.json("eval", "model", "test.csv")
    expected = class_figures(left, probability)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=error)
    assert scores["baseline"] == pytest.approx(class_figures(left, np.full(rows, left.mean())))


def test_numbers_are_scored_as_by_scikit_learn(sprintnn):
    x = np.random.default_rng(0).normal(size=(500, 2))
    y = np.column_stack([np.exp(x[:, 0]), 100 + 5 * x[:, 1]])
    pd.DataFrame(np.hstack([x, y]), columns=list("abuv")).to_csv("data.csv", index=False)
    sprintnn("train", "data.csv", "--target", "u,v", *SMALL, "-o", "model")
    sprintnn("predict", "model", "data.csv", "-o", "values.npy")
    scores = sprintnn.json("eval", "model", "data.csv")
    expected = number_figures(y, np.load("values.npy"))
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert scores["baseline"] == pytest.approx(number_figures(y, np.tile(y.mean(axis=0), (500, 1))))


def test_auc_needs_two_classes_that_both_occur(sprintnn, flowers):
    assert "auc" not in sprintnn.json("eval", "model", "flowers.csv")
    write_churn("train.csv", 1000)
    sprintnn("train", "train.csv", *SMALL, "-o", "model")
    Path("one.csv").write_text("a,b,left\n0,0,No\n-1,0,No\n")
    done = sprintnn("eval", "model", "one.csv", "--json")
    assert "auc" not in json.loads(done.stdout)
    assert done.stderr == ""


def test_a_model_that_does_not_beat_the_constant_gets_a_warning(sprintnn):
    write_churn("noise.csv", 2000, signal=0)
    for command in (["train", "noise.csv", *SMALL, "-o", "model"], ["eval", "model", "noise.csv"]):
        done = sprintnn(*command, "-q")
        assert re.match("Warning: the model does not beat the baseline.*always predicting 'No'", done.stderr)
        assert "Baseline, always predicting 'No': accuracy 9" in done.stdout
    done = sprintnn("train", "noise.csv", "--target", "a", *SMALL, "--lr", "1e-6", "-q", "-o", "model")
    assert "always predicting the mean" in done.stderr
    write_churn("signal.csv", 2000, signal=5)
    assert sprintnn("train", "signal.csv", *SMALL, "--lr", "0.03", "-q", "-o", "model").stderr == ""


def test_progress_counts_the_networks_of_each_setting(sprintnn):
    write_churn("data.csv", 100)
    # On several threads the networks finish in any order.
    done = sprintnn("train", "data.csv", "--epochs", "2", "--threads", "1", "-o", "model")
    kept = re.search(r"Tried 6 settings .* and kept (\d+) networks of settings? ([\d, ]+)\.", done.stdout)
    assert int(kept[1]) == 5 * len(kept[2].split(","))
    assert "Setting 6/6, network 5/5: kept epoch 2 of 2" in done.stderr


def test_progress_scores_the_epoch_that_is_kept(sprintnn):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(200, 21)))
    overfit = ["--hidden", "32", "--epochs", "20", "--lr", "0.02", "--validation", "0.5", "-o", "model"]
    alone = sprintnn("train", "noise.npy", *overfit)
    epoch, score = re.search(r"Kept epoch (\d+) of 20: (.*) on 100", alone.stdout).groups()
    assert int(epoch) < 20
    assert re.search(f"Epoch 20/20.*keeping epoch {epoch}\n", alone.stderr)
    together = sprintnn("train", "noise.npy", *overfit, "--members", "2")
    assert f"Network 1/2: kept epoch {epoch} of 20; validation {score}" in together.stderr


def test_the_report_shows_the_baseline_the_kept_epoch_and_the_probabilities(sprintnn):
    write_churn("data.csv", 1000)
    sprintnn("train", "data.csv", *SMALL, "--report", "report.html", "-o", "model")
    page = Path("report.html").read_text()
    for part in ("Baseline, always predicting", "<h2>ROC curve", "<h2>Calibration", ">baseline<"):
        assert part in page
    assert page.count('r="4" fill="#fff"') == 2


@pytest.mark.parametrize(
    ("target", "metric", "sign"),
    [
        ("left", "auc", -1),
        ("left", "accuracy", -1),
        ("left", "log-loss", 1),
        ("a", "mae", 1),
        ("a", "rmse", 1),
    ],
)
def test_a_search_ranks_its_trials_by_the_metric(sprintnn, target, metric, sign):
    write_churn("data.csv", 300)
    flags = ["--target", target, "--hidden", "8", "--epochs", "2", "--members", "1", "--validation", "0.5"]
    found = sprintnn.json("search", "data.csv", *flags, "--trials", "12", "--metric", metric, "-o", "model")
    scores = [sign * trial["validation"][metric.replace("-", "_")] for trial in found["leaderboard"]]
    assert len(set(scores)) > 3
    assert scores == sorted(scores)


def test_the_metric_chooses_the_epoch(sprintnn):
    """Few rows and a clear rule make a model overconfident, which harms its log loss and not its ranking."""
    x = np.random.default_rng(0).normal(size=(1000, 11))
    x[:, -1] = x[:, :10].sum(axis=1) + 2 * x[:, -1] > 0
    np.save("data.npy", x)
    train = ["train", "data.npy", "--hidden", "none", "--epochs", "60", "--lr", "0.1", "--validation", "0.96"]
    usual = sprintnn.json(*train, "--checkpoint", "state", "-o", "model")
    by_auc = sprintnn.json(*train, "--metric", "auc", "-o", "model")
    assert by_auc["best_epoch"] > usual["best_epoch"]
    assert by_auc["validation"]["log_loss"] > usual["validation"]["log_loss"]
    resumed = sprintnn(
        *train, "--metric", "auc", "--checkpoint", "state", "--resume", "-o", "model", status=1
    )
    assert "other settings" in resumed.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--metric mae --target kind", "is for numbers"),
        ("--metric auc --target kind", "two classes"),
        ("--metric auc --target 1", "is for classes"),
    ],
)
def test_a_metric_must_suit_the_target(sprintnn, flowers, flags, message):
    assert message in sprintnn("train", "flowers.csv", *flags.split(), "-o", "other", status=2).stderr

"""Several targets that each answer yes or no."""

import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics

SMALL = ["--hidden", "16", "--epochs", "15", "--lr", "0.02", "--threads", "1"]
LABELS = ["billing", "urgent", "spam"]
TRAIN = ["train", "data.csv", "--target", ",".join(LABELS), *SMALL, "-o", "model"]


@pytest.fixture
def tickets(sprintnn):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 3)).astype(np.float32)
    truths = x + 0.3 * rng.normal(size=x.shape) > [0, 1, -0.5]
    frame = pd.DataFrame(x, columns=list("abc"))
    frame.assign(**dict(zip(LABELS, truths.T.astype(int), strict=True))).to_csv("numbers.csv", index=False)
    frame["billing"] = np.where(truths[:, 0], "Yes", "No")
    frame["urgent"] = truths[:, 1]
    frame["spam"] = truths[:, 2].astype(int)
    frame.to_csv("data.csv", index=False)
    return x, truths


def test_labels_are_guessed_predicted_as_spelt_and_scored(sprintnn, tickets):
    _, truths = tickets
    assert sprintnn.json(*TRAIN, "--members", 2, "--report", "page.html")["task"] == "multilabel"
    assert "<h2>Each label" in Path("page.html").read_text()
    text = sprintnn("predict", "model", "data.csv", "--scores").stdout
    found = pd.read_csv(io.StringIO(text), dtype=dict.fromkeys(LABELS, str))
    assert list(found) == [*LABELS, *(f"{label}_probability" for label in LABELS)]
    probabilities = found.filter(like="_probability").to_numpy()
    words = np.where(probabilities >= 0.5, ["Yes", "True", "1"], ["No", "False", "0"]).tolist()
    assert found[LABELS].to_numpy().tolist() == words
    assert sprintnn.json("predict", "model", "data.csv")["predictions"] == words
    expected = {
        "accuracy": np.mean((probabilities >= 0.5) == truths),
        "log_loss": metrics.log_loss(truths.ravel(), probabilities.ravel()),
        "auc": metrics.roc_auc_score(truths, probabilities),
        "average_precision": metrics.average_precision_score(truths, probabilities),
    }
    assert expected["auc"] > 0.95
    for data in ("data.csv", "numbers.csv"):
        scores = sprintnn.json("eval", "model", data)
        assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert scores["baseline"]["accuracy"] == pytest.approx(np.mean(0.5 + np.abs(truths.mean(axis=0) - 0.5)))


def test_labels_take_a_threshold_and_export(sprintnn, tickets):
    x, _ = tickets
    sprintnn(*TRAIN)
    sprintnn("predict", "model", "data.csv", "--scores", "-o", "scores.npy")
    sprintnn("predict", "model", "data.csv", "--threshold", 0.2, "-o", "answers.npy")
    assert np.array_equal(np.load("answers.npy"), np.load("scores.npy") >= 0.2)
    sprintnn("convert", "model", "model.onnx", "--threshold", 0.2)
    probabilities, answers = onnxruntime.InferenceSession("model.onnx").run(None, {"features": x})
    assert probabilities == pytest.approx(np.load("scores.npy"), abs=1e-5)
    assert np.array_equal(answers, np.load("answers.npy"))
    assert sprintnn.json("inspect", "model.onnx")["task"] == "multilabel"


@pytest.mark.parametrize("metric", ["auto", "auc", "accuracy"])
def test_labels_take_validation_rows_a_metric_and_a_checkpoint(sprintnn, tickets, metric):
    train = [*TRAIN, "--valid", "numbers.csv", "--metric", metric, "--checkpoint", "state"]
    validation = sprintnn.json(*train)["validation"]
    assert validation["auc"] > 0.95
    assert validation["auc"] == pytest.approx(sprintnn.json("eval", "model", "data.csv")["auc"], abs=1e-4)
    resumed = sprintnn(*train, "--resume", "--json")
    assert "Resuming" in resumed.stderr
    assert json.loads(resumed.stdout)["validation"] == validation


def test_numbers_alone_stay_a_regression_unless_told(sprintnn, tickets):
    pd.read_csv("numbers.csv").assign(spam=0).to_csv("data.csv", index=False)
    assert "by regression; for yes-or-no labels, add --task multilabel" in sprintnn(*TRAIN).stderr
    for task in ("multilabel", "classify"):
        assert sprintnn.json(*TRAIN, "--task", task)["validation"]["auc"] > 0.9
    assert sprintnn.json("eval", "model", "numbers.csv")["accuracy"] < 0.8


def test_what_is_no_label_is_refused(sprintnn, tickets):
    assert "drop --loss" in sprintnn(*TRAIN, "--task", "multilabel", "--loss", "huber", status=2).stderr
    assert "several labels" in sprintnn(*TRAIN, "--class-weight", "balanced", status=2).stderr
    sprintnn(*TRAIN)
    frame = pd.read_csv("data.csv")
    frame.loc[4, "billing"] = "maybe"
    frame.to_csv("data.csv", index=False)
    assert "row 5: the label 'billing' is 'maybe'" in sprintnn("eval", "model", "data.csv", status=1).stderr
    assert "'billing' holds" in sprintnn(*TRAIN, "--task", "multilabel", status=1).stderr

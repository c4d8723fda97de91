"""--valid, --split-by-group and --split-by-time, and the warning of a leaking id."""

import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SMALL = ["--hidden", "32", "--epochs", "15", "--lr", "0.02", "--threads", "1"]


def write_customers(ids=lambda i: f"C{i}", column="customer"):
    """Each customer's label is chance, and the features tell only who the customer is."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(100), 6))
    frame = pd.DataFrame(rng.normal(size=(100, 12))[who]).add_prefix("x")
    frame[column] = [ids(i) for i in who]
    frame["left"] = rng.choice(["No", "Yes"], 100)[who]
    frame.to_csv("customers.csv", index=False)
    return frame


def write_demand():
    """Shuffled days of two rows each. Demand jumps by 10 for the last fifth of them."""
    rng = np.random.default_rng(0)
    day = rng.permutation(np.repeat(np.arange(200), 2))
    frame = pd.DataFrame(
        {"day": np.datetime64("2023-01-01") + day, "x": rng.normal(size=400), "new": day >= 160}
    )
    frame["demand"] = frame.x + 10 * frame.new
    frame.to_csv("demand.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("flags", "rows"),
    [(["--members", "5"], 600), (["--members", "12"], 600), (["--validation", "0.5"], 300), ([], 60)],
)
def test_groups_are_held_out_whole(sprintnn, flags, rows):
    write_customers()
    train = ["train", "customers.csv", *SMALL, *flags, "-o", "model"]
    assert sprintnn.json(*train)["validation"]["accuracy"] > 0.9
    honest = sprintnn.json(*train, "--split-by-group", "customer")["validation"]
    assert honest["rows"] == rows
    assert honest["accuracy"] < 0.8
    assert "customer" not in sprintnn.json("inspect", "model")["feature_names"]


@pytest.mark.parametrize(
    ("ids", "column"), [(lambda i: f"C{i}", "customer"), (lambda i: 1000 + i, "user_id")]
)
def test_an_id_that_determines_the_target_gets_a_warning(sprintnn, ids, column):
    frame = write_customers(ids=ids, column=column)
    train = ["train", "customers.csv", "--hidden", "4", "--epochs", "1", "-q", "-o", "model"]
    warning = sprintnn(*train).stderr
    assert f"('{column}') looks like an id" in warning
    assert "--split-by-group" in warning
    assert "like an id" not in sprintnn(*train, "--split-by-group", column).stderr
    frame.assign(left=np.roll(frame.left, 1)).to_csv("customers.csv", index=False)
    assert "like an id" not in sprintnn(*train).stderr


@pytest.mark.parametrize(
    "command", [["train"], ["train", "--members", "2"], ["search", "--trials", "2", "--members", "2"]]
)
def test_a_split_by_time_scores_the_newest_rows_and_then_learns_them(sprintnn, command):
    frame = write_demand()
    flags = ["--split-by-time", "day", "--drop", "day", "--hidden", "16", "--lr", "0.02", "--epochs", "8"]
    # Only the newest rows have the jump, so a large validation error shows that training did not see them.
    result = sprintnn.json(*command, "demand.csv", *flags, "-o", "model")
    assert (result["rows"], result["validation"]["rows"]) == (400, 80)
    assert result["validation"]["baseline"]["rmse"] == pytest.approx(frame.demand[frame.new].std(ddof=0))
    assert result["validation"]["rmse"] > 5
    frame[frame.new].to_csv("newest.csv", index=False)
    assert sprintnn.json("eval", "model", "newest.csv")["rmse"] < result["validation"]["rmse"] / 2


def test_the_refit_keeps_the_validated_epoch_and_shuffles(sprintnn):
    values = np.random.default_rng(0).normal(size=(200, 21))
    values[:, 0] = np.arange(200)
    np.save("noise.npy", values)
    train = ["train", "noise.npy", "--split-by-time", "1", *SMALL, "-o"]
    done = sprintnn(*train, "model")
    kept = sprintnn.json(*train, "model")["best_epoch"]
    assert kept < 15
    assert done.stderr.count(f"keeping epoch {kept}\n") >= 2
    assert f"Kept epoch {kept} of 15" in done.stdout
    assert sprintnn.json("inspect", "model")["features"] == 20
    sprintnn(*train, "in_order", "--no-shuffle")
    assert Path("model").read_bytes() != Path("in_order").read_bytes()


def test_a_run_that_is_stopped_while_it_refits_resumes_to_the_same_model(sprintnn):
    write_demand()
    train = [
        "train",
        "demand.csv",
        "--split-by-time",
        "day",
        "--hidden",
        "64,64",
        "--epochs",
        "150",
        "--threads",
        "1",
    ]
    sprintnn(*train, "-o", "whole")
    train += ["--checkpoint", "state", "-o", "resumed"]
    with subprocess.Popen(
        [sprintnn.path, *train], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        next(line for line in run.stderr if line.startswith("On all rows"))
        run.send_signal(signal.SIGINT)
        assert "Stopped early" in run.stderr.read()
    assert "Resuming" in sprintnn(*train, "--resume").stderr
    assert Path("resumed").read_bytes() == Path("whole").read_bytes()


@pytest.mark.parametrize("members", ["1", "2"])
def test_valid_is_scored_as_eval_scores_it_and_shapes_nothing(sprintnn, members):
    frame = write_customers()
    frame[:400].to_csv("train.csv", index=False)
    valid = frame[400:].copy()
    valid.loc[400:420, "customer"] = "stranger"
    valid.loc[430, "x0"] = np.nan
    valid[valid.columns[::-1]].to_csv("valid.csv", index=False)
    train = ["train", "train.csv", *SMALL, "--members", members]
    result = sprintnn.json(*train, "--valid", "valid.csv", "-o", "model")
    assert (result["rows"], result["validation"]["rows"]) == (400, 200)
    scores = sprintnn.json("eval", "model", "valid.csv")
    assert result["validation"]["log_loss"] == pytest.approx(scores["log_loss"], rel=1e-4)
    sprintnn(*train, "--validation", "0", "--valid", "valid.csv", "-o", "last")
    sprintnn(*train, "--validation", "0", "-o", "alone")
    assert Path("last").read_bytes() == Path("alone").read_bytes()


def test_valid_takes_pictures_and_their_labels(sprintnn):
    rng = np.random.default_rng(0)
    for name, rows in (("train", 100), ("valid", 30)):
        np.save(name, rng.integers(256, size=(rows, 4, 4), dtype=np.uint8))
        np.save(f"{name}_labels", rng.integers(3, size=rows))
    train = [
        "train",
        "train.npy",
        "--labels",
        "train_labels.npy",
        "--valid",
        "valid.npy",
        *SMALL,
        "-o",
        "model",
    ]
    assert "--valid-labels" in sprintnn(*train, status=2).stderr
    result = sprintnn.json(*train, "--valid-labels", "valid_labels.npy")
    scores = sprintnn.json("eval", "model", "valid.npy", "--labels", "valid_labels.npy")
    assert result["validation"]["log_loss"] == pytest.approx(scores["log_loss"], rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--split-by-group gap", 1, "line 3, column 3 ('gap'): the value is missing"),
        ("--split-by-group same", 1, "in one group"),
        ("--split-by-time same", 1, "have one time"),
        ("--split-by-time word", 1, "needs dates or numbers"),
        ("--split-by-time y", 2, "is the target"),
        ("--split-by-time x --split-by-group word", 2, "not both"),
        ("--split-by-time x --valid data.csv", 2, "not both"),
        ("--split-by-group word --validation 0", 2, "holds out no rows"),
        ("--valid data.csv --validation 0.2", 2, "drop --validation"),
        ("--valid other.csv", 1, "never has the label 'maybe'"),
        ("--valid other.csv --report other.csv", 2, "would overwrite"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(sprintnn, flags, status, message):
    header = "x,same,gap,word,y\n"
    Path("data.csv").write_text(header + "1,7,1,a,no\n2,7,,b,yes\n3,7,2,a,no\n4,7,2,b,yes\n")
    Path("other.csv").write_text(header + "1,7,1,a,maybe\n")
    assert (
        message in sprintnn("train", "data.csv", *flags.split(), *SMALL, "-o", "model", status=status).stderr
    )

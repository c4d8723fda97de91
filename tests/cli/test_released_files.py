"""Files that releases wrote, which every later one must open. Add to tests/released; never change it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FORMAT_1 = Path(__file__).parents[1] / "released" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")


def assert_predicts(sprintnn, model, data, name, tolerance=1e-4, folder=FORMAT_1):
    sprintnn("predict", model, FORMAT_1 / data, "--scores", "--device", "cpu", "-o", "found.csv")
    expected = pd.read_csv(folder / f"{name}.csv")
    found = pd.read_csv("found.csv").head(len(expected))
    assert np.isfinite(found.select_dtypes("number").to_numpy()).all()
    pd.testing.assert_frame_equal(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("ensemble", "rows.csv"),
        ("classifier", "rows.csv"),
        ("pictures", "pictures.npy"),
        ("checkpoint", "rows.csv"),
    ],
)
def test_a_model_gives_its_predictions(sprintnn, name, data):
    assert_predicts(sprintnn, FORMAT_1 / f"{name}.safetensors", data, name)


def test_a_checkpoint_resumes(sprintnn):
    shutil.copyfile(FORMAT_1 / "checkpoint.safetensors", "state")
    job = ["--drop", "zone,sold", "--hidden", 4, "--activation", "tanh", "--epochs", 400, "--validation", 0]
    done = sprintnn("train", FORMAT_1 / "rows.csv", *job, "--checkpoint", "state", "--resume", "-o", "model")
    assert "after 14 steps" in done.stderr
    # Instruction sets round differently, over thousands of steps.
    assert_predicts(sprintnn, "model", "rows.csv", "resumed", tolerance=1e-3)


def test_a_checkpoint_of_the_default_recipe_resumes_under_the_rules_that_it_began_with(sprintnn):
    # The table has weights of 0, close times, spellings that were merged and a column of noise. Format 2
    # treats each of those differently, and chooses other epochs.
    shutil.copyfile(FORMAT_1 / "recipe-checkpoint.safetensors", "state")
    job = [FORMAT_1 / "visits.csv", "--categorical", "grade", "--weight", "w", "--device", "cpu"]
    expected = pd.read_csv(FORMAT_1 / "recipe-resumed.csv")
    for resumed_after in ("after 4001 steps", "Resuming"):
        done = sprintnn("train", *job, "--checkpoint", "state", "--resume", "-o", "model")
        assert resumed_after in done.stderr
        sprintnn("predict", "model", FORMAT_1 / "visits.csv", "--scores", "-o", "found.csv")
        found = pd.read_csv("found.csv").head(len(expected))
        np.testing.assert_allclose(found["yes"], expected["yes"], atol=2e-3, equal_nan=False)


@pytest.mark.parametrize("name", ["ensemble", "classifier"])
def test_an_onnx_export_opens_whole(sprintnn, name):
    export = FORMAT_1 / f"{name}.onnx"
    assert sprintnn.json("inspect", export) == sprintnn.json("inspect", FORMAT_1 / f"{name}.safetensors")
    assert_predicts(sprintnn, export, "rows.csv", name)


@pytest.mark.parametrize(
    ("file", "data"),
    [
        ("blend.safetensors", "visits.csv"),
        *(
            (file, "rows.csv")
            for file in ("graph.safetensors", "graph.onnx", "amounts.safetensors", "checkpoint.safetensors")
        ),
        *(
            (file, FORMAT_2 / "points.csv")
            for file in ("grid.safetensors", "grid.onnx", "field.safetensors", "solution.safetensors")
        ),
    ],
    ids=lambda value: Path(value).name,
)
def test_a_model_of_format_2_gives_its_predictions(sprintnn, file, data):
    assert_predicts(sprintnn, FORMAT_2 / file, data, Path(file).stem, folder=FORMAT_2)


def test_a_checkpoint_of_format_2_resumes(sprintnn):
    shutil.copyfile(FORMAT_2 / "checkpoint.safetensors", "state")
    job = [
        "--drop",
        "zone,sold",
        "--network",
        "dense:4,tanh,skip(dense:2,tanh)",
        "--epochs",
        400,
        "--validation",
        0,
    ]
    done = sprintnn("train", FORMAT_1 / "rows.csv", *job, "--checkpoint", "state", "--resume", "-o", "model")
    assert "after 14 steps" in done.stderr
    assert_predicts(sprintnn, "model", "rows.csv", "resumed", tolerance=1e-3, folder=FORMAT_2)

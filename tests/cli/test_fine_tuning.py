"""`train --init` starts from a model's weights, and keeps its encodings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from onnx_graphs import Graph, scores
from PIL import Image

from sprintnn import load

CPU = ["--device", "cpu", "--threads", 1]
TUNE = ["--init", "model", "-o", "tuned", *CPU]
STILL = ["--lr", 1e-12, "--epochs", 1]


def houses(seed, premium):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"area": rng.uniform(30, 150, 400).round(1), "town": rng.choice(["York", "Hull"], 400)}
    )
    return rows.assign(price=2 * rows["area"] + premium * (rows["town"] == "York"))


@pytest.fixture
def later(sprintnn):
    """Trains `model` on old prices, and writes the later ones with their columns in another order."""
    houses(0, 20).to_csv("old.csv", index=False)
    sprintnn(
        "train", "old.csv", "--hidden", 16, "--members", 2, "--bins", 4, "--epochs", 20, "-o", "model", *CPU
    )
    rows = houses(1, 80).assign(note="x")
    rows[["price", "note", "town", "area"]].to_csv("new.csv", index=False)
    return rows


def predictions(sprintnn, model, data="new.csv"):
    sprintnn("predict", model, data, "--scores", "-o", "out.npy", *CPU)
    return np.load("out.npy")


def test_every_member_starts_from_its_weights(sprintnn, later):
    sprintnn("train", "new.csv", *TUNE, *STILL)
    before, after = load("model").weights, load("tuned").weights
    assert before.keys() == after.keys()
    assert all(np.abs(before[name] - after[name]).max() < 1e-8 for name in before)
    np.testing.assert_allclose(predictions(sprintnn, "tuned"), predictions(sprintnn, "model"), rtol=1e-6)


def test_it_learns_the_new_rows(sprintnn, later, device):
    result = sprintnn.json("train", "new.csv", *TUNE[:4], "--device", device, "--report", "report.html")
    assert result["settings"].startswith("--lr 0.001")
    errors = [sprintnn.json("eval", model, "new.csv")["rmse"] for model in ("model", "tuned")]
    assert errors[1] < errors[0] / 10
    assert result["validation"]["rmse"] < errors[0] / 10
    assert "area" in Path("report.html").read_text()
    low, high = load("tuned").predict_interval("new.csv", 0.9)
    assert 0.8 < np.mean((low <= later["price"]) & (later["price"] <= high)) < 0.99


@pytest.mark.parametrize(
    ("flags", "rows"),
    [(["--valid", "old.csv"], 400), (["--split-by-time", "day"], 80), (["--target", "price"], 160)],
)
def test_the_rows_to_validate_on(sprintnn, later, flags, rows):
    later.assign(day=np.arange(400)).to_csv("new.csv", index=False)
    assert sprintnn.json("train", "new.csv", *TUNE, *STILL, *flags)["validation"]["rows"] == rows


def test_weights_groups_and_gaps_with_words_for_classes(sprintnn, flowers):
    features, kinds = flowers
    rows = pd.DataFrame(features, columns=["length", "width", "height"])
    rows.loc[::50, "width"] = np.nan
    swapped = np.where(kinds == "iris", "tulip", np.where(kinds == "tulip", "iris", kinds))
    both = pd.concat([rows.assign(kind=swapped, w=0.5), rows.assign(kind=kinds, w=0)])
    both.assign(bed=np.arange(600) % 20).to_csv("new.csv", index=False)
    sprintnn(
        "train", "new.csv", *TUNE, "--weight", "w", "--split-by-group", "bed", "--lr", 0.01, "--epochs", 20
    )
    assert np.mean(load("tuned").predict(features) == swapped) > 0.98
    rows.assign(kind="daisy").to_csv("new.csv", index=False)
    assert "no class 'daisy'" in sprintnn("train", "new.csv", *TUNE, status=1).stderr


def test_a_checkpoint_belongs_to_the_model_that_it_started_from(sprintnn, later):
    job = ["train", "new.csv", *TUNE, "--epochs", 2, "--checkpoint", "state", "--resume"]
    sprintnn(*job)
    first = Path("tuned").read_bytes()
    assert "Resuming" in sprintnn(*job).stderr
    assert Path("tuned").read_bytes() == first
    Path("tuned").replace("model")
    assert "of other settings" in sprintnn(*job, status=1).stderr


@pytest.mark.parametrize("loss", ["poisson", "quantile:0.1,0.5,0.9"])
def test_a_model_keeps_its_loss(sprintnn, later, loss):
    sprintnn("train", "old.csv", "--hidden", 16, "--loss", loss, "--epochs", 20, "-o", "model", *CPU)
    sprintnn("train", "new.csv", *TUNE, "--lr", 0.01, "--epochs", 20)
    before, after = (
        predictions(sprintnn, model).reshape(400, -1) - later[["price"]].to_numpy()
        for model in ("model", "tuned")
    )
    assert np.abs(after).mean() < np.abs(before).mean() / 3
    sprintnn("train", "new.csv", *TUNE, *STILL, "--loss", loss)
    sprintnn("train", "new.csv", *TUNE, "--loss", "quantile:0.2,0.5,0.8", status=2)


def test_an_imported_network_takes_any_table_of_its_width(sprintnn, flowers):
    features, kinds = flowers
    classes = np.unique(kinds, return_inverse=True)[1]
    g = Graph(3)
    g.save(g.dense(g.Relu(g.dense("x", 3, 16)), 16, 3))
    pd.DataFrame({"class": classes}).join(pd.DataFrame(features).add_prefix("f")).to_csv(
        "new.csv", index=False
    )
    job = ["train", "new.csv", "--init", "model.onnx", "--target", "class", "-o", "tuned", "--lr", 0.01, *CPU]
    assert "predicts 3" in sprintnn(*job, status=1).stderr
    assert "will give probabilities" in sprintnn(*job, "--loss", "cross-entropy", "--epochs", 20).stderr
    probabilities = scores(sprintnn, "tuned", features)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert np.mean(probabilities.argmax(axis=1) == classes) > 0.98


def test_pictures_from_an_array_and_then_from_a_folder(sprintnn):
    pictures = np.random.default_rng(0).integers(256, size=(20, 6, 6), dtype=np.uint8)
    np.save("pictures.npy", pictures)
    np.save("labels.npy", np.arange(20) % 2)
    arrays = ["pictures.npy", "--labels", "labels.npy"]
    sprintnn("train", *arrays, "--network", "conv:4:3,relu", "--epochs", 1, "-o", "model", *CPU)
    sprintnn("train", *arrays, *TUNE, *STILL, "--shift", 1)
    for i, picture in enumerate(pictures):
        Path(f"folder/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"folder/{i % 2}/{i}.png")
    sprintnn("train", "folder", *TUNE, "--lr", 0.02, "--epochs", 60)
    assert sprintnn.json("eval", "tuned", *arrays)["accuracy"] == 1


def test_what_would_change_the_model_is_refused(sprintnn, later):
    for flags, status, message in [
        (["--hidden", 8], 2, "decides the layers"),
        (["--members", 3], 2, "has 2 members"),
        (["--task", "classify"], 2, "drop --task"),
        (["--loss", "poisson"], 2, "does not suit"),
        (["--target-transform", "log"], 2, "drop --target-transform"),
        (["--label-smoothing", 0.1], 2, "--label-smoothing"),
        (["--target", "area"], 1, "one of the model's features"),
    ]:
        assert message in sprintnn("train", "new.csv", *TUNE, *flags, status=status).stderr
    later.drop(columns="area").to_csv("new.csv", index=False)
    assert "'area', which the model needs" in sprintnn("train", "new.csv", *TUNE, status=1).stderr

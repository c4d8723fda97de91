"""ONNX Runtime gives an exported model's predictions."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from exports import CONVOLUTIONS, QUICK, activations, check_export, train_on, write_table


def train_on_arrays(sprintnn, x, labels, *flags):
    train_on(sprintnn, x, labels, *flags)
    return check_export(sprintnn, "x.npy", lambda _: x)


@pytest.mark.parametrize("activation", activations())
def test_activations_with_residuals_and_layer_norm(sprintnn, rng, activation):
    x = rng.normal(5, 3, size=(100, 4)).astype(np.float32)
    flags = ["--hidden", "8,8,8", "--activation", activation, "--residual", "--layer-norm", "--members", 1]
    train_on_arrays(sprintnn, x, 100 + x[:, :2] * [1, 30], *flags, "--dropout", 0.1)


@pytest.mark.parametrize(
    ("classes", "loss"),
    [
        (3, "cross-entropy"),
        (2, "binary-cross-entropy"),
        (3, "binary-cross-entropy"),
        (0, "binary-cross-entropy"),
    ],
)
def test_links_of_an_ensemble(sprintnn, rng, classes, loss):
    x = rng.normal(size=(100, 4)).astype(np.float32)
    labels = rng.integers(classes, size=100) if classes else rng.random((100, 2))
    description = train_on_arrays(sprintnn, x, labels, "--hidden", 8, "--loss", loss, "--members", 3)
    assert len(description["networks"]) == 3


def test_convolutions(sprintnn, rng):
    x = rng.random((60, 3, 10, 9)).astype(np.float32)
    train_on_arrays(sprintnn, x, rng.integers(3, size=60), "--network", CONVOLUTIONS)


@pytest.mark.parametrize(
    ("row", "network"),
    [
        (
            (4,),
            "dense:8,residual(layernorm,dense:12,mish,dropout:0.1,dense:8),skip(dense:5,clamp:-inf:1),dense:6,elu",
        ),
        ((4,), "skip(residual(dense:4,selu),dense:3,gelu-tanh)"),
        ((2, 6, 5), "conv:4:3:pad=same,residual(relu,conv:4:3:pad=same,hardswish,conv:4:1),maxpool:2"),
        ((2, 6, 5), "skip(conv:3:3:pad=same,relu),skip(globalpool,dense:4,tanh)"),
    ],
)
def test_residual_and_skip_blocks(sprintnn, rng, row, network):
    x = rng.normal(size=(60, *row)).astype(np.float32)
    train_on_arrays(sprintnn, x, rng.integers(3, size=60), "--network", network)
    # Without its description, the export is imported from its graph.
    model = onnx.load("model.onnx")
    del model.metadata_props[:]
    onnx.save(model, "bare.onnx")
    sprintnn("predict", "bare.onnx", "x.npy", "--scores", "-o", "bare.npy", "--device", "cpu")
    assert np.abs(np.load("bare.npy") - np.load("ours.npy")).max() < 1e-5


@pytest.mark.parametrize(
    ("flags", "scaled"), [([], "soft-clip"), (["--periodic", 3, "--scaling", "quantile"], "quantile")]
)
def test_encoded_table(sprintnn, rng, flags, scaled):
    write_table("train.csv", rng, 1000, towns=100)
    table = write_table("new.csv", rng, 200, towns=110)
    sprintnn("train", "train.csv", "-o", "model", "--hidden", 8, "--members", 2, "--bins", 4, *flags, *QUICK)

    def features(description):
        categories = {kind["feature"]: kind["categories"] for kind in description["inputs"]["types"]}

        def number(feature, cell):
            if cell is None:
                return np.nan
            if isinstance(cell, str):
                return categories[feature].index(cell) if cell in categories[feature] else -1
            return np.array(cell).astype(float)

        return np.array([[number(*cell) for cell in enumerate(row)] for row in table], np.float32)

    description = check_export(sprintnn, "new.csv", features)
    assert description["networks"][0]["embeddings"]
    assert {scaled, "ramp", "equals", "sine", "missing"} <= set(description["inputs"]["shape"])


def test_missing_value_that_training_never_met(sprintnn, rng):
    x = rng.normal(3, size=(100, 4)).astype(np.float32)
    train_on_arrays(sprintnn, x, x[:, 0], "--hidden", 8, "--members", 1)
    x[::3, 1] = np.nan
    np.save("x.npy", x)
    check_export(sprintnn, "x.npy", lambda _: x)


def test_edited_export_is_read_from_its_graph(sprintnn, rng):
    x = rng.random((50, 1, 5, 5)).astype(np.float32)
    np.save("x.npy", x)
    np.save("labels.npy", rng.integers(3, size=50))
    sprintnn("train", "x.npy", "--labels", "labels.npy", "--network", "conv:2:3,relu", "-o", "m.onnx", *QUICK)
    model = onnx.load("m.onnx")
    (relu,) = (node for node in model.graph.node if node.op_type == "Relu")
    relu.op_type = "Tanh"
    onnx.save(model, "m.onnx")
    sprintnn("predict", "m.onnx", "x.npy", "--scores", "-o", "ours.npy")
    (theirs,) = onnxruntime.InferenceSession("m.onnx").run(None, {"pictures": x})
    assert np.abs(theirs - np.load("ours.npy")).max() < 1e-5


def run_export(sprintnn, x):
    """The types of the graph's input and output, and its predictions, which must be ours for rows.csv."""
    sprintnn("convert", "model", "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    given = np.float64 if session.get_inputs()[0].type == "tensor(double)" else np.float32
    (theirs,) = session.run(None, {"features": x.astype(given)})
    ours = np.array(sprintnn.json("predict", "model", "rows.csv", "--device", "cpu")["predictions"])
    assert np.abs(theirs - ours).max() < 1e-3 * ours.std()
    sprintnn("convert", "model.onnx", "back")
    assert Path("back").read_bytes() == Path("model").read_bytes()
    return given, theirs.dtype, theirs.ravel()


@pytest.mark.parametrize("flags", [["--hidden", 16], ["--hidden", 16, "--bins", 4, "--members", 2]])
@pytest.mark.parametrize(("first", "level"), [(1.7e9, 0), (0, 1e9), (1.7e9, 1e9), (0, 0)])
def test_what_float32_would_lose_is_exported_in_float64(sprintnn, rng, flags, first, level):
    share, noise = rng.random((2, 300))
    x, y = np.column_stack([first + 60 * share, noise]), level + 10 * share
    np.savetxt("rows.csv", np.column_stack([x, y]), "%.6f", ",", header="time,noise,y", comments="")
    sprintnn("train", "rows.csv", "-o", "model", *flags, "--epochs", 30, "--lr", 0.01, "--device", "cpu")
    given, gives, predictions = run_export(sprintnn, x)
    assert (given, gives) == tuple(np.float64 if far else np.float32 for far in (first, level))
    assert np.mean((predictions - y) ** 2) < 0.02 * y.var()


def test_an_offset_that_float32_barely_needs_leaves_the_types_alone(sprintnn, rng):
    x = (37.7 + 0.02 * rng.random((300, 1))).round(7)
    np.savetxt("rows.csv", np.column_stack([x, x - 37.7]), "%.7f", ",", header="latitude,y", comments="")
    sprintnn("train", "rows.csv", "-o", "model", "--hidden", 8, "--epochs", 30, "--device", "cpu")
    assert run_export(sprintnn, x)[:2] == (np.float32, np.float32)
    assert "Sub" in [node.op_type for node in onnx.load("model.onnx").graph.node if "features" in node.input]


def test_a_number_that_meant_missing_in_training_does_so_in_the_export(sprintnn, rng):
    x = rng.normal(size=(200, 2)).round(3)
    y = x.sum(axis=1)
    x[::5, 0] = 9999
    np.savetxt("rows.csv", np.column_stack([x, y]), "%g", ",", header="a,b,y", comments="")
    sprintnn("train", "rows.csv", "--missing", 9999, "-o", "model", "--hidden", 8, *QUICK)
    coded = run_export(sprintnn, x)[2]
    np.testing.assert_array_equal(coded, run_export(sprintnn, np.where(x == 9999, np.nan, x))[2])

"""Imported graphs give what ONNX Runtime gives, or are refused with a reason."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_graphs import Graph, check_import_and_export, refusal, run_by_row, scores


def flatten_by_shape(g, x, rest=-1):
    rows = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    return g.Reshape(x, g.Concat(rows, [rest], axis=0))


def gelu(g, x):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


def silu(g, x):
    return g.Mul(x, g.Sigmoid(x))


def residual_block(g, x):
    normal = g.LayerNormalization(x, g.random(6), g.random(6))
    return g.Add(x, gelu(g, g.dense(normal, 6, 6)))


def spelt_layer_norm(g, x):
    centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
    return g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), axes=[-1]), 1e-3)))


def keras_cnn(g, x):
    maps = g.Relu(g.conv(g.Transpose(g.Div(x, 3.0), perm=[0, 3, 1, 2]), 3, 4))
    return g.Softmax(g.MatMul(g.Reshape(g.Transpose(maps, perm=[0, 2, 3, 1]), [-1, 80]), g.random(80, 5)))


def two_classes(g, x):
    p = g.Sigmoid(g.dense(x, 4, 1))
    return g.Concat(g.Sub(1.0, p), p, axis=1)


def valid_pool(g, **attributes):
    return g.MaxPool(g.Unsqueeze("x", [1]), kernel_shape=[3], strides=[2], auto_pad="VALID", **attributes)


PICTURE = (2, 7, 6)
POOL = {"kernel_shape": [2, 2], "strides": [2, 2]}
GRAPHS = {
    "gemm": ((4,), lambda g, x: g.Gemm(x, g.random(4, 4), g.random(4), alpha=2.0, beta=0.5)),
    "gemm transposed": (
        (4,),
        lambda g, x: g.Gemm(x, g.random(4, 4), g.random(4), alpha=2.0, beta=0.5, transB=1),
    ),
    "flatten by shape": (PICTURE, lambda g, x: g.dense(flatten_by_shape(g, g.conv(x, 2, 3)), 60, 2)),
    "reshape with 0": (PICTURE, lambda g, x: g.dense(g.Reshape(g.Reshape(x, [0, 0, -1]), [0, -1]), 84, 2)),
    "one row baked in": (PICTURE, lambda g, x: g.dense(g.Reshape(g.conv(x, 2, 3), [1, 60]), 60, 2)),
    "gelu and silu": ((4,), lambda g, x: silu(g, g.dense(gelu(g, g.dense(x, 4, 6)), 6, 3))),
    "residual": ((4,), lambda g, x: g.dense(residual_block(g, residual_block(g, g.dense(x, 4, 6))), 6, 2)),
    "other epsilon": ((4,), lambda g, x: g.LayerNormalization(g.Relu(x), g.random(4), epsilon=0.1)),
    "scaled ends": ((4,), lambda g, x: g.Mul(g.Sigmoid(g.dense(g.Sub(x, g.random(4)), 4, 3)), g.random(3))),
    "spelt layer norm": ((4,), lambda g, x: g.dense(spelt_layer_norm(g, g.dense(x, 4, 6)), 6, 2)),
    "guarded softplus": ((4,), lambda g, x: g.Where(g.Greater(x, 20.0), x, g.Softplus(x))),
    "linear layers": ((4,), lambda g, x: g.dense(g.dense(g.dense(g.dense(x, 4, 9), 9, 8), 8, 1), 1, 7)),
    "channels last": ((7, 6, 3), keras_cnn),
    "two classes": ((4,), two_classes),
    "log of softmax": ((4,), lambda g, x: g.Log(g.Softmax(g.dense(x, 4, 3)))),
    "softmax of channels": (PICTURE, lambda g, x: g.LogSoftmax(g.conv(x, 2, 3), axis=1)),
    "norm before relu": (PICTURE, lambda g, x: g.Relu(g.batch_norm(g.conv(x, 2, 3), 3))),
    "norm before padding": (
        PICTURE,
        lambda g, x: g.conv(g.batch_norm(g.Relu(g.conv(x, 2, 3)), 3), 3, 2, pads=[1, 0, 2, 1]),
    ),
    "norm before max": (PICTURE, lambda g, x: g.MaxPool(g.batch_norm(g.Relu(g.conv(x, 2, 3)), 3), **POOL)),
    "groups": (PICTURE, lambda g, x: g.conv(x, 1, 4, group=2, dilations=[2, 1], strides=[1, 2])),
    "pad then pool": (
        PICTURE,
        lambda g, x: g.AveragePool(g.Pad(g.Tanh(g.conv(x, 2, 3)), [0, 0, 1, 0, 0, 0, 0, 1]), **POOL),
    ),
    "ceiling": (PICTURE, lambda g, x: g.AveragePool(g.conv(x, 2, 3), ceil_mode=1, **POOL)),
    "mean of maps": (
        PICTURE,
        lambda g, x: g.dense(g.ReduceMean(g.conv(x, 2, 3), axes=[2, 3], keepdims=0), 3, 2),
    ),
    "leaky maps": (PICTURE, lambda g, x: g.conv(g.LeakyRelu(g.conv(x, 2, 3), alpha=0.2), 3, 2)),
    "prelu and clip": ((4,), lambda g, x: g.Clip(g.dense(g.PRelu(x, g.random(4)), 4, 5), -0.2, 0.6)),
    "relu6 of maps": (
        PICTURE,
        lambda g, x: g.conv(g.Clip(g.conv(g.Mul(x, 5.0), 2, 3), 0.0, 6.0), 3, 2, pads=[1] * 4),
    ),
    "bounds out of order": ((4,), lambda g, x: g.Clip(x, 0.5, -0.5)),
    "same padding": (
        PICTURE,
        lambda g, x: g.AveragePool(
            g.conv(x, 2, 3, auto_pad="SAME_LOWER", strides=[2, 2]), auto_pad="SAME_UPPER", **POOL
        ),
    ),
    "columns": ((5,), lambda g, x: g.Cos(g.Concat(g.Slice(x, [-1], [0], [1], [-2]), g.Neg(x), axis=1))),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_agrees_with_onnx_runtime(sprintnn, name):
    row, build = GRAPHS[name]
    g = Graph(*row, rows=1 if name == "one row baked in" else None)
    g.save(build(g, "x"))
    x = g.rng.normal(size=(3, *row)).astype(np.float32)
    exported_x = x.transpose(0, 3, 1, 2) if name == "channels last" else x
    check_import_and_export(sprintnn, x, run_by_row("model.onnx", x), exported_x)


def test_affine_steps_cost_no_layer(sprintnn):
    g = Graph(*PICTURE)
    maps = g.Relu(g.batch_norm(g.conv(g.Div(g.Sub("x", 0.5), 0.2), 2, 3, pads=[1] * 4), 3))
    flat = flatten_by_shape(g, g.batch_norm(maps, 3))
    hidden = gelu(g, g.batch_norm(g.dense(g.dense(flat, 126, 10), 10, 8), 8))
    g.Floor(hidden)  # No output needs it.
    g.save(g.Softmax(g.Add(g.MatMul(g.Dropout(hidden), g.random(8, 2)), g.random(2))))
    assert sprintnn.json("inspect", "model.onnx")["layers"] == [
        "conv 3x3 -> 3x7x6 relu",
        "dense 8 gelu",
        "dense 2",
    ]


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 4)])
def test_softmax_without_an_axis_follows_the_opset(sprintnn, opset, share):
    g = Graph(3, 4, rows=2, opset=opset)
    g.save(g.Softmax("x"))
    assert scores(sprintnn, "model.onnx", np.zeros((2, 3, 4), np.float32)) == pytest.approx(
        np.full((2, 12), share)
    )


def test_the_highest_of_several_opsets_counts(sprintnn):
    g = Graph(3, 4, opset=11)
    model = g.model(g.Softmax("x"))
    model.opset_import.extend([helper.make_opsetid("ai.onnx", 13), helper.make_opsetid("", 12)])
    onnx.save(model, "model.onnx")
    assert scores(sprintnn, "model.onnx", np.zeros((1, 3, 4), np.float32)) == pytest.approx(1 / 4)


@pytest.mark.parametrize(("domain", "newest"), [("ai.onnx", 29), ("ai.onnx.ml", 5)])
def test_an_opset_from_the_future_is_refused(sprintnn, domain, newest):
    g = Graph(4)
    model = g.model(g.Relu("x"))
    model.opset_import.append(helper.make_opsetid(domain, newest))
    onnx.save(model, "model.onnx")
    sprintnn("inspect", "model.onnx")
    model.opset_import[-1].version += 1
    onnx.save(model, "model.onnx")
    assert f"opset {newest + 1} of {domain};" in refusal(sprintnn)


@pytest.mark.parametrize("build", [lambda g: g.Clip("x", -0.3, 0.6), lambda g: g.HardSigmoid("x")])
def test_a_large_value_is_clipped_to_the_bound(sprintnn, build):
    g = Graph(4)
    g.save(build(g))
    x = np.float32([[1e9, -1e9, 300000.3, 0.25]])
    assert np.abs(scores(sprintnn, "model.onnx", x) - run_by_row("model.onnx", x)).max() < 1e-6


def test_attributes_of_late_opsets_that_change_nothing(sprintnn):
    g = Graph(2, 3, opset=24)
    sizes = g.ReduceProd(g.Shape("x", start=1), noop_with_empty_axes=1)
    flat = g.Reshape("x", g.Concat([0], g.ReduceProd(sizes, noop_with_empty_axes=0), axis=0))
    g.save(g.Softmax(g.Cast(flat, to=TensorProto.FLOAT, round_mode="up")))
    assert scores(sprintnn, "model.onnx", np.zeros((1, 2, 3), np.float32)) == pytest.approx(1 / 6)


@pytest.mark.parametrize("operator", ["Dropout", "BatchNormalization"])
def test_training_is_the_default_before_opset_7(sprintnn, operator):
    statistics = [np.ones(4)] * (4 if operator == "BatchNormalization" else 0)
    g = Graph(4, opset=6)
    g.save(getattr(g, operator)("x", *statistics))
    assert "training mode" in refusal(sprintnn)
    g.save(getattr(g, operator)("x", *statistics, is_test=1))
    sprintnn("inspect", "model.onnx")


def test_a_models_own_function_is_not_taken_for_the_operator(sprintnn):
    g = Graph(4)
    model = g.model(g.Gelu("x"))
    body = [helper.make_node("Tanh", ["a"], ["b"])]
    model.functions.append(helper.make_function("", "Gelu", ["a"], ["b"], body, model.opset_import))
    onnx.save(model, "model.onnx")
    assert "function of its own called 'Gelu'" in refusal(sprintnn)


def test_a_sparse_tensor_is_not_taken_for_an_input(sprintnn):
    g = Graph(4)
    model = g.model(g.Concat("x", "stored", axis=1))
    values, places = (
        numpy_helper.from_array(np.float32([1]), "stored"),
        numpy_helper.from_array(np.int64([0])),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [1, 2]))
    model.graph.input.append(helper.make_tensor_value_info("stored", TensorProto.FLOAT, [1, 2]))
    onnx.save(model, "model.onnx")
    assert "sparse tensors" in refusal(sprintnn)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("kind", ["FLOAT16", "BFLOAT16", "DOUBLE", "INT8", "INT16", "INT32", "INT64"])
def test_tensors_of_each_type_and_encoding(sprintnn, kind, raw):
    kind = getattr(TensorProto, kind)
    values = np.array([-3, 0, 96]).astype(helper.tensor_dtype_to_np_dtype(kind))
    g = Graph(3)
    g.tensors.append(helper.make_tensor("stored", kind, [3], values.tobytes() if raw else values, raw))
    g.save(g.Add("x", g.Cast("stored", to=TensorProto.FLOAT)))
    assert scores(sprintnn, "model.onnx", np.ones((1, 3), np.float32)).tolist() == [[-2, 1, 97]]


@pytest.mark.parametrize(
    "name", ["cntk_mnist", "omlt_convx1_gemmx1", "skl2onnx_iris_mlp", "tf2onnx_sine", "torch_mnist_cnn"]
)
def test_public_model(sprintnn, public_data, device, name):
    stem = public_data / "onnx" / name
    sprintnn("predict", f"{stem}.onnx", f"{stem}.in.npy", "--scores", "--device", device, "-o", "y.npy")
    found, expected = np.load("y.npy"), np.load(f"{stem}.out.npy")
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() < 1e-4


def test_labels_keep_their_names(sprintnn, public_data):
    stem = public_data / "onnx" / "skl2onnx_iris_mlp"
    expected = np.array(["setosa", "versicolor", "virginica"])[np.load(f"{stem}.out.npy").argmax(1)]
    assert sprintnn.json("predict", f"{stem}.onnx", f"{stem}.in.npy")["predictions"] == list(expected)


@pytest.mark.parametrize("ending", ["Identity", "Softmax", "LogSoftmax"])
def test_eval_and_plan_take_a_classifier(sprintnn, ending):
    g = Graph(3)
    g.save(getattr(g, ending)(g.MatMul("x", np.eye(3))))
    np.save("x.npy", np.log(np.float32([[8, 1, 1], [1, 8, 1], [1, 1, 8], [1, 1, 8]])))
    np.save("labels.npy", np.array([0, 1, 2, 0]))
    metrics = sprintnn.json("eval", "model.onnx", "x.npy", "--labels", "labels.npy")
    assert metrics["accuracy"] == 0.75
    assert metrics["log_loss"] == pytest.approx(-np.log([0.8, 0.8, 0.8, 0.1]).mean(), rel=1e-5)
    assert sprintnn.json("plan", "model.onnx", "--device", "cpu")["batch"] == 256


def test_an_input_for_each_column_is_matched_by_name(sprintnn):
    g = Graph()
    model = g.model(g.MatMul(g.Concat("width", "height", axis=1), np.array([[1], [10]])))
    del model.graph.input[:]
    for name in ("width", "height"):
        model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1]))
    onnx.save(model, "model.onnx")
    Path("rows.csv").write_text("height,width\n1,2\n3,4\n")
    assert sprintnn.json("predict", "model.onnx", "rows.csv")["predictions"] == [[12], [34]]


def test_one_message_lists_every_unsupported_operator(sprintnn):
    g = Graph(4)
    unsupported = ["Acos", "Asin", "Atan", "Ceil", "Floor", "Hardmax", "IsInf", "Round"]
    x = "x"
    for name in [*unsupported, "Relu", "Acos"]:
        x = getattr(g, name)(x)
    g.save(x)
    message = refusal(sprintnn)
    assert all(message.count(f"'{name}'") == 1 for name in unsupported)
    assert "Relu" not in message


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g: g.Softmax("x", axis=0), "first axis"),
        (lambda g: g.Reshape("x", [-1, 2]), "rows apart"),
        (lambda g: g.Add("x", g.random(3, 4)), "rows"),
        (lambda g: g.Div("x", g.Cast(g.Gather(g.Shape("x"), 0), to=TensorProto.FLOAT)), "number of rows"),
        (lambda g: g.Mul("x", g.ReduceSum("x", [1], keepdims=0)), "rows"),
        (lambda g: g.Relu(g.ArgMax("x", axis=1)), "must end"),
        (lambda g: g.Concat("x", "x", axis=0), "first axis"),
        (lambda g: g.Relu("x", steepness=2), "'steepness'"),
        (lambda g: g.LeakyRelu("x", alpha=2), "'alpha' must be of type FLOAT"),
        (lambda g: g.Squeeze(g.Unsqueeze("x", [1]), []), "list of axes is empty"),
        (lambda g: g.Cast(g.Mul(10.0, 0.7), to=TensorProto.INT64), "depends on rounding"),
        (lambda g: valid_pool(g, pads=[1, 1]), "has pads"),
        (lambda g: valid_pool(g, ceil_mode=1), "disagree on ceil_mode"),
        (lambda g: g.ArgMax(g.Flatten(g.Softmax(g.Reshape("x", [0, 2, 2]))), axis=1), "separate softmaxes"),
        (lambda g: g.Relu("nothing"), "'nothing'"),
        (lambda g: g.MatMul("x", g.random(5, 2)), "[5, 2]"),
        (lambda g: g.Gather("x", [4], axis=1), "outside"),
        (lambda g: g.ConstantOfShape([1 << 40, 1 << 40]), "limit"),
        (lambda g: g.Pad("x", [0, 0, 0, 1 << 40]), "limit"),
    ],
)
def test_refusal_names_the_node_and_the_reason(sprintnn, build, reason):
    g = Graph(4)
    g.save(build(g))
    message = refusal(sprintnn)
    assert f"model.onnx: node {len(g.nodes)} " in message
    assert reason in message


def test_side_file_is_read_from_beside_the_model_alone(sprintnn):
    g = Graph(4)
    model = g.model(g.dense("x", 4, 3))
    x = g.random(2, 4)
    expected = run_by_row(model.SerializeToString(), x)
    os.mkdir("models")
    onnx.save(model, "models/m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    assert np.abs(scores(sprintnn, "models/m.onnx", x) - expected).max() < 1e-5

    weights = Path("models/weights.bin").read_bytes()
    Path("models/weights.bin").write_bytes(weights[:-1])
    assert "ends inside" in refusal(sprintnn, "models/m.onnx")
    os.remove("models/weights.bin")
    Path("weights.bin").write_bytes(weights)
    assert "'weights.bin', which is missing" in refusal(sprintnn, "models/m.onnx")

    os.symlink("../weights.bin", "models/link.bin")
    for location in ["../weights.bin", os.path.abspath("weights.bin"), "link.bin"]:
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        Path("models/m.onnx").write_bytes(model.SerializeToString())
        assert "outside the model's folder" in refusal(sprintnn, "models/m.onnx")


def test_tensor_that_claims_more_than_it_holds(sprintnn):
    g = Graph(4)
    model = g.model(g.dense("x", 4, 3))
    model.graph.initializer[0].dims[0] = 1 << 22
    onnx.save(model, "model.onnx")
    assert "tensor 'c0': its shape [4194304, 4] needs 67108864 bytes, but it holds 48" in refusal(sprintnn)


def test_damaged_files_are_read_or_refused(sprintnn):
    g = Graph(*PICTURE)
    maps = g.MaxPool(g.batch_norm(g.conv("x", 2, 1, pads=[1] * 4), 1), **POOL)
    whole = g.model(g.Softmax(g.dense(gelu(g, flatten_by_shape(g, maps)), 9, 2))).SerializeToString()
    for contents in [b"", b"<html>", whole[: len(whole) // 2]]:
        Path("model.onnx").write_bytes(contents)
        assert "no ONNX model" in refusal(sprintnn)
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[g.rng.integers(len(whole))] = g.rng.choice([0, 1, 2, 3, 127, 255])
        Path("model.onnx").write_bytes(damaged)
        done = subprocess.run([sprintnn.path, "inspect", "model.onnx"], capture_output=True)
        assert done.returncode == 0 or (done.returncode == 1 and b"model.onnx: " in done.stderr)

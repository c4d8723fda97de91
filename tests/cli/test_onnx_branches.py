"""Graphs that branch and join, and arithmetic between their branches, give what ONNX Runtime gives."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx_graphs import Graph, check_import_and_export, refusal, run_by_row, scores

SAME = {"pads": [1] * 4}
ROW, PICTURE = (4,), (3, 8, 6)


def mlp(g, x, inputs, outputs, activation="Tanh"):
    return g.dense(getattr(g, activation)(g.dense(x, inputs, 7)), 7, outputs)


def resnet(g, x):
    def convolved(x, inputs, outputs, **attributes):
        return g.batch_norm(g.conv(x, inputs, outputs, **SAME, **attributes), outputs)

    x = g.Relu(convolved(g.Div(g.Sub(x, 0.5), 2.0), 3, 4))
    x = g.Relu(g.Add(convolved(g.Relu(convolved(x, 4, 4)), 4, 4), x))
    shortcut = g.batch_norm(g.Conv(x, g.random(6, 4, 1, 1), strides=[2, 2]), 6)
    x = g.Relu(g.Add(convolved(g.Relu(convolved(x, 4, 6, strides=[2, 2])), 6, 6), shortcut))
    return g.Softmax(g.dense(g.Flatten(g.GlobalAveragePool(x)), 6, 3))


def pre_activation(g, x):
    for _ in range(2):
        x = g.Add(x, g.conv(g.Relu(g.batch_norm(x, 3)), 3, 3, **SAME))
    return x


def euler_steps(g, x):
    for _ in range(3):
        x = g.Add(x, g.Mul(0.1, g.Tanh(mlp(g, x, 4, 4))))
    return x


def squeeze_and_excite(g, x):
    maps = g.Relu(g.conv(x, 3, 4))
    gate = g.Sigmoid(mlp(g, g.ReduceMean(maps, axes=[2, 3], keepdims=0), 4, 4))
    return g.Mul(maps, g.Unsqueeze(gate, [2, 3]))


def channels_last_residual(g, x):
    maps = g.Relu(g.conv(x, 3, 4, **SAME))
    a, b = (g.Transpose(v, perm=[0, 2, 3, 1]) for v in (maps, g.conv(maps, 4, 4, **SAME)))
    return g.conv(g.Transpose(g.Elu(g.Add(g.Add(a, b), g.random(4))), perm=[0, 3, 1, 2]), 4, 2)


def channel_shuffle(g, x):
    kept, changed = g.Split(g.conv(x, 3, 4, **SAME), axis=1, outputs=2)
    joined = g.Concat(kept, g.Relu(g.conv(changed, 2, 2, **SAME)), axis=1)
    shuffled = g.Transpose(g.Reshape(joined, [0, 2, 2, 8, 6]), perm=[0, 2, 1, 3, 4])
    return g.conv(g.Reshape(shuffled, [0, 4, 8, 6]), 4, 2)


def gated_unit(g, x):
    value, gate = g.Split(g.dense(x, 4, 10), axis=1, outputs=2)
    return g.dense(g.Mul(value, g.Sigmoid(gate)), 5, 2)


def mixture(g, x):
    experts = g.Concat(*(g.Unsqueeze(mlp(g, x, 4, 2), [1]) for _ in range(3)), axis=1)
    return g.ReduceSum(g.Mul(experts, g.Unsqueeze(g.Softmax(g.dense(x, 4, 3)), [2])), [1], keepdims=0)


def post_norm(g, x):
    for _ in range(2):
        x = g.LayerNormalization(g.Add(x, mlp(g, x, 4, 4)), g.random(4), g.random(4))
    return x


def gelu_by_tanh(g, x):
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), 0.7978846)
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))


def softplus(g, x, beta=100.0, threshold=20.0):
    """As PyTorch's default exporter spells it."""
    scaled = g.Mul(x, beta)
    return g.Where(g.Greater(scaled, threshold), x, g.Div(g.Softplus(scaled), beta))


def positive(g, x):
    return g.Add(g.Softplus(g.dense(x, 4, 4)), 0.3)


GRAPHS = {
    "residual block": (ROW, lambda g, x: g.Relu(g.Add(mlp(g, x, 4, 4, "Relu"), x))),
    "resnet": (PICTURE, resnet),
    "pre-activation": (PICTURE, pre_activation),
    "euler steps": (ROW, euler_steps),
    "post-norm": (ROW, post_norm),
    "skip": (ROW, lambda g, x: mlp(g, g.Concat(g.Relu(g.dense(x, 4, 5)), g.Mul(x, 3.0), axis=1), 9, 2)),
    "heads": (ROW, lambda g, x: g.Concat(g.Softmax(mlp(g, x, 4, 3)), g.Exp(mlp(g, x, 4, 1)), axis=-1)),
    "a part twice": (ROW, lambda g, x: g.Concat(h := g.Tanh(x), x, h, np.ones((1, 2)), axis=1)),
    "fourier features": (
        ROW,
        lambda g, x: mlp(g, g.Concat(g.Sin(z := g.dense(x, 4, 3)), g.Cos(z), axis=1), 6, 1),
    ),
    "inception": (
        PICTURE,
        lambda g, x: g.conv(
            g.batch_norm(
                g.Concat(g.conv(x, 3, 2, **SAME), x, g.MaxPool(x, kernel_shape=[3, 3], **SAME), axis=1), 8
            ),
            8,
            2,
            **SAME,
        ),
    ),
    "maps of two sizes": (
        PICTURE,
        lambda g, x: g.dense(
            g.Concat(g.Flatten(g.conv(x, 3, 1)), g.Flatten(g.GlobalMaxPool(x)), axis=1), 27, 2
        ),
    ),
    "joined along the width": (
        PICTURE,
        lambda g, x: g.conv(g.Concat(g.Relu(x), g.conv(x, 3, 3, **SAME), axis=3), 3, 2),
    ),
    "maps after a dense layer": (
        ROW,
        lambda g, x: g.conv(g.Reshape(g.Relu(g.dense(x, 4, 32)), [-1, 2, 4, 4]), 2, 2),
    ),
    "zeros before a maximum": (
        PICTURE,
        lambda g, x: g.MaxPool(g.Pad(g.conv(x, 3, 2), [0, 0, 1, 1, 0, 0, 1, 1]), kernel_shape=[2, 2]),
    ),
    "squeeze and excite": (PICTURE, squeeze_and_excite),
    "channels-last residual": (PICTURE, channels_last_residual),
    "channel shuffle": (PICTURE, channel_shuffle),
    "prelu of maps": (PICTURE, lambda g, x: g.PRelu(g.conv(x, 3, 2), g.random(2, 1, 1))),
    "product": (ROW, lambda g, x: g.ReduceSum(g.Mul(mlp(g, x, 4, 5), mlp(g, g.Neg(x), 4, 5)), [1])),
    "hard constraint": (
        ROW,
        lambda g, x: g.Mul(g.Sub(1.0, g.Mul(t := g.Gather(x, [0], axis=1), t)), mlp(g, x, 4, 3)),
    ),
    "gated unit": (ROW, gated_unit),
    "mixture": (ROW, mixture),
    "gelu by tanh": (ROW, lambda g, x: gelu_by_tanh(g, g.dense(x, 4, 5))),
    "mish spelt out": (ROW, lambda g, x: g.Mul(z := g.dense(x, 4, 5), g.Tanh(g.Softplus(z)))),
    "quotients": (ROW, lambda g, x: g.Add(g.Div(x, positive(g, x)), g.Div(g.random(4), positive(g, x)))),
    "powers": (
        ROW,
        lambda g, x: g.Sum(
            g.Pow(x, 2.0), g.Pow(positive(g, x), -0.3), g.Pow(2.0, x), g.Pow(positive(g, x), g.Tanh(x))
        ),
    ),
    "roots and logarithms": (
        ROW,
        lambda g, x: g.Sub(g.Sqrt(positive(g, x)), g.Log(g.Reciprocal(positive(g, x)))),
    ),
    "extremes": (ROW, lambda g, x: g.Min(g.Max(x, mlp(g, x, 4, 4), g.random(4)), 0.7)),
    "mean": (ROW, lambda g, x: g.Mean(*(g.Softmax(mlp(g, x, 4, 3)) for _ in range(3)))),
    "choice": (ROW, lambda g, x: g.Where(g.LessOrEqual(x, mlp(g, x, 4, 4)), g.Abs(x), g.Erf(x))),
    "choice of constants": (ROW, lambda g, x: g.Exp(g.Where(g.Not(g.Less(x, 0.1)), 0.25, -1e9))),
    "low threshold": (ROW, lambda g, x: softplus(g, x, 2.0, 1.0)),
    "unit length": (ROW, lambda g, x: g.Div(h := mlp(g, x, 4, 5), g.Clip(g.ReduceL2(h, axes=[1]), 1e-12))),
    "expanded mean": (ROW, lambda g, x: g.Sub(x, g.Expand(g.ReduceMean(x, axes=[1]), g.Shape(x)))),
    "log-sum-exp": (PICTURE, lambda g, x: g.ReduceLogSumExp(g.conv(x, 3, 2), axes=[1, 3])),
    "norm of each token": (
        (3, 4),
        lambda g, x: g.LayerNormalization(g.MatMul(x, g.random(4, 5)), g.random(5)),
    ),
    "log-softmax inside": ((3, 4), lambda g, x: g.Tanh(g.LogSoftmax(x, axis=1))),
    "learnt scale": (ROW, lambda g, x: g.Mul(g.Selu(x), g.Exp(g.random(4)))),
    "other elus": (ROW, lambda g, x: g.Add(g.Elu(x, alpha=0.3), g.Celu(g.HardSwish(x), alpha=2.0))),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_agrees_with_onnx_runtime(sprintnn, name):
    row, build = GRAPHS[name]
    g = Graph(*row)
    g.save(build(g, "x"))
    x = g.rng.normal(size=(5, *row)).astype(np.float32)
    check_import_and_export(sprintnn, x, run_by_row("model.onnx", x))


@pytest.mark.parametrize("name", ["resnet", "euler steps", "squeeze and excite", "mixture", "powers"])
def test_each_device_runs_a_branching_graph(sprintnn, device, name):
    row, build = GRAPHS[name]
    g = Graph(*row)
    g.save(build(g, "x"))
    x = g.rng.normal(size=(40, *row)).astype(np.float32)
    np.save("x.npy", x)
    sprintnn("predict", "model.onnx", "x.npy", "--scores", "-o", "y.npy", "--device", device)
    np.testing.assert_allclose(
        np.load("y.npy"), run_by_row("model.onnx", x), rtol=1e-5, atol=1e-5, equal_nan=False
    )


def layers(sprintnn):
    return sprintnn.json("inspect", "model.onnx")["layers"]


def test_a_resnet_is_its_convolutions_and_sums_and_no_more(sprintnn):
    g = Graph(*PICTURE)
    g.save(resnet(g, "x"))
    kinds = [line.split()[0] for line in layers(sprintnn)]
    assert sorted(kinds) == sorted(["conv"] * 6 + ["add", "relu"] * 2 + ["avgpool", "dense"])


def test_several_inputs_and_outputs_lie_side_by_side(sprintnn):
    g = Graph()
    trunk = g.Relu(
        g.Add(g.dense(g.Sub("state", 2.0), 3, 5), g.dense(g.Flatten(g.conv("picture", 1, 2)), 8, 5))
    )
    outputs = [g.Softmax(g.dense(trunk, 5, 2)), g.dense(trunk, 5, 1), g.Mul("state", g.dense(trunk, 5, 3))]
    model = g.model(*outputs)
    given = {"state": g.random(6, 3), "picture": g.random(6, 1, 4, 4)}
    del model.graph.input[:]
    for name, values in given.items():
        model.graph.input.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, *values.shape[1:]])
        )
    onnx.save(model, "model.onnx")
    expected = np.hstack(onnxruntime.InferenceSession("model.onnx").run(None, given))
    check_import_and_export(sprintnn, np.hstack([x.reshape(6, -1) for x in given.values()]), expected)
    first, second, third = outputs
    names = [f"{first}[0]", f"{first}[1]", second, *(f"{third}[{i}]" for i in range(3))]
    assert sprintnn.json("inspect", "model.onnx")["targets"] == names


def test_a_label_stands_only_beside_its_scores(sprintnn):
    g = Graph(*ROW)
    g.save(g.ArgMax(g.dense("x", 4, 3), axis=1), g.dense("x", 4, 3))
    assert "is a label" in refusal(sprintnn)


@pytest.mark.parametrize("bounds", [(-100.0, 100.0), (-1e30, 1e-7), (3e-6, 1e6), (-np.inf, 5e-6)])
def test_clip_is_exact_for_any_bounds(sprintnn, bounds):
    g = Graph(6)
    g.save(g.Clip("x", *bounds))
    x = np.float32([[1e-6, 1e-5, -1e-20, 1e9, -1e35, 99.99999]])
    np.testing.assert_array_equal(scores(sprintnn, "model.onnx", x), np.clip(x, *np.float32(bounds)))


@pytest.mark.parametrize("operator", ["AveragePool", "MaxPool", "Conv"])
@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_with_a_stride_well_over_the_kernel_is_refused(sprintnn, operator, padding):
    def save(width):
        g = Graph(1, width)
        weights = [np.ones((1, 1, 1))] if operator == "Conv" else []
        g.save(getattr(g, operator)("x", *weights, kernel_shape=[1], strides=[5], auto_pad=padding))

    save(10)
    assert "runtimes disagree on auto_pad" in refusal(sprintnn)
    save(7)
    assert scores(sprintnn, "model.onnx", np.arange(7, dtype=np.float32).reshape(1, 1, 7)).tolist() == [
        [0, 5]
    ]


@pytest.mark.parametrize("beta", [100.0, 0.3])
def test_the_softplus_of_pytorch_is_one_activation_for_any_beta(sprintnn, beta):
    g = Graph(*ROW)
    g.save(g.dense(softplus(g, g.dense("x", 4, 6), beta), 6, 2))
    assert layers(sprintnn) == ["dense 6 softplus", "dense 2"]
    x = g.random(20, 4)
    check_import_and_export(sprintnn, x, run_by_row("model.onnx", x))


def test_the_regressor_of_skl2onnx_may_have_two_targets(sprintnn):
    g = Graph(*ROW)
    g.save(g.Identity(g.Reshape(mlp(g, g.Cast("x", to=TensorProto.FLOAT), 4, 2, "Relu"), [-1, 1])))
    x = g.random(5, 4)
    check_import_and_export(sprintnn, x, run_by_row("model.onnx", x))
    g = Graph(*ROW)
    g.save(g.Softmax(g.Reshape("x", [-1, 1])))
    assert "rows apart" in refusal(sprintnn)


@pytest.mark.parametrize("filling", [0.0, 2.5])
def test_a_graph_may_fill_its_own_gaps(sprintnn, filling):
    g = Graph(*ROW)
    g.save(g.dense(g.Where(g.IsNaN("x"), filling, g.Mul(g.Sub("x", g.random(4)), 3.0)), 4, 2))
    x = g.random(6, 4)
    x[::2, 1] = np.nan
    check_import_and_export(sprintnn, x, run_by_row("model.onnx", x))
    assert (layers(sprintnn) == ["dense 2"]) == (filling == 0)


def test_the_logarithm_of_a_sigmoid_keeps_its_digits(sprintnn):
    g = Graph(3)
    g.save(g.Log(g.Sigmoid("x")))
    x = np.float32([[-50, -15, 2]])
    np.testing.assert_allclose(
        scores(sprintnn, "model.onnx", x), -np.logaddexp(0, -x), rtol=1e-5, equal_nan=False
    )


def test_a_result_that_is_no_number_is_an_error(sprintnn):
    g = Graph(2)
    g.save(g.Relu(g.Sqrt("x")))
    np.save("x.npy", np.float32([[1, 4], [1, -4]]))
    assert "row 2" in sprintnn("predict", "model.onnx", "x.npy", status=1).stderr

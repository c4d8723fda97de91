"""Builds small ONNX graphs, and runs them in ONNX Runtime and in the command."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class Graph:
    """`g.Relu(x)` adds a node and gives its output. Lists are int64 constants, other numbers float32."""

    def __init__(self, *row, rows=None, opset=17):
        self.row, self.rows, self.opset = row, rows, opset
        self.nodes, self.tensors = [], []
        self.rng = np.random.default_rng(0)

    def random(self, *shape):
        return (self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, list | int) else np.float32)
        self.tensors.append(numpy_helper.from_array(array, f"c{len(self.tensors)}"))
        return self.tensors[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}" + "'" * i for i in range(outputs)]
            self.nodes.append(helper.make_node(operator, map(self.name_of, inputs), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def dense(self, x, inputs, outputs):
        return self.Gemm(x, self.random(outputs, inputs), self.random(outputs), transB=1)

    def conv(self, x, inputs, outputs, **attributes):
        return self.Conv(x, self.random(outputs, inputs, 3, 3), self.random(outputs), **attributes)

    def batch_norm(self, x, channels):
        gain, bias, mean, root = (self.random(channels) for _ in range(4))
        return self.BatchNormalization(
            x, -np.abs(gain) * (-1) ** np.arange(channels), bias, mean, root**2 + 0.5
        )

    def model(self, *outputs):
        graph = helper.make_graph(
            self.nodes,
            "graph",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, [self.rows, *self.row])],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            self.tensors,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def save(self, *outputs):
        onnx.save(self.model(*outputs), "model.onnx")


def scores(sprintnn, model, x):
    np.save("x.npy", x)
    sprintnn("predict", model, "x.npy", "--scores", "-o", "y.npy", "--device", "cpu", "--threads", 1)
    return np.load("y.npy")


def run_by_row(model, x):
    session = onnxruntime.InferenceSession(model)
    return np.stack([session.run(None, {"x": row[None]})[-1].ravel() for row in x])


def refusal(sprintnn, model="model.onnx"):
    return sprintnn("inspect", model, status=1).stderr


def check_import_and_export(sprintnn, x, expected, exported_x=None):
    """Whatever is imported from model.onnx can also be kept in our format, and exported again."""
    assert np.abs(scores(sprintnn, "model.onnx", x) - expected).max() < 1e-5
    sprintnn("convert", "model.onnx", "model.safetensors")
    sprintnn("convert", "model.safetensors", "again.onnx")
    onnx.checker.check_model("again.onnx", full_check=True)
    session = onnxruntime.InferenceSession("again.onnx")
    (given,) = session.get_inputs()
    rows = x if exported_x is None else exported_x
    (again,) = session.run(None, {given.name: rows.reshape(len(x), *given.shape[1:])})
    assert np.abs(again - expected).max() < 1e-5
    sprintnn("convert", "again.onnx", "back.safetensors")
    assert Path("back.safetensors").read_bytes() == Path("model.safetensors").read_bytes()

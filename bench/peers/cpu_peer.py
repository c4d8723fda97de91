"""scikit-learn training and ONNX Runtime inference, float32.

usage: cpu_peer.py WORKLOAD...   prints CSV: peer,workload,job,microseconds
"""

import os
import sys
import warnings
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier
from workloads import Workload, find_workload, median_us, report

RNG = np.random.default_rng(0)


def train_us(w: Workload) -> float:
    x = RNG.standard_normal((w.rows, w.widths[0]), np.float32)
    y = RNG.integers(w.widths[-1], size=w.rows)
    model = MLPClassifier(w.widths[1:-1], batch_size=w.batch, max_iter=2, learning_rate_init=1e-4)
    return median_us(lambda: model.fit(x, y), 2 * w.rows // w.batch, repeats=3)


def session(w: Workload, threads: int) -> onnxruntime.InferenceSession:
    nodes: list[NodeProto] = []
    weights: list[TensorProto] = []

    def add(operator: str, *constants: np.ndarray, **attributes: Any) -> None:
        names = [f"c{len(weights) + i}" for i in range(len(constants))]
        weights.extend(map(numpy_helper.from_array, constants, names))
        source = f"v{len(nodes)}"
        nodes.append(helper.make_node(operator, [source, *names], [f"v{len(nodes) + 1}"], **attributes))

    def activate() -> None:
        if w.scaled_tanh:  # its two factors fold into the neighbouring weights
            add("Tanh")
        else:
            add("Relu")

    def random(*shape: int) -> np.ndarray:
        return RNG.standard_normal(shape, np.float32) / 8

    for c in w.convolutions:
        kernel = random(c.outputs, c.inputs, c.kernel, c.kernel)
        add("Conv", kernel, random(c.outputs), strides=[c.stride] * 2, pads=[c.padding] * 4)
        activate()
        if c.pool > 1:
            add("AveragePool" if c.average else "MaxPool", kernel_shape=[c.pool] * 2, strides=[c.pool] * 2)
    if w.convolutions:
        add("Flatten")
    for i, (a, b) in enumerate(w.layers, 1):
        add("Gemm", random(a, b), random(b))
        if i < len(w.layers) or w.scaled_tanh:
            activate()
    x = helper.make_tensor_value_info("v0", TensorProto.FLOAT, ["n", *w.row])
    y = helper.make_tensor_value_info(f"v{len(nodes)}", TensorProto.FLOAT, ["n", w.widths[-1]])
    graph = helper.make_graph(nodes, "mlp", [x], [y], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def infer_us(w: Workload, piece: int) -> float:
    runner = session(w, len(os.sched_getaffinity(0)))
    x = RNG.standard_normal((w.prediction_batch, *w.row), np.float32)
    feeds = [{"v0": x[first : first + piece]} for first in range(0, len(x), piece)] * w.prediction_calls
    return median_us(lambda: [runner.run(None, feed) for feed in feeds], w.prediction_calls)


warnings.simplefilter("ignore")
for name in sys.argv[1:]:
    workload = find_workload(name)
    if not workload.convolutions:
        report("scikit-learn", name, "train", train_us(workload))
    report("onnxruntime", name, "infer", infer_us(workload, workload.prediction_batch))
    if workload.prediction_batch > workload.batch:  # smaller pieces keep the maps in cache
        report("onnxruntime-in-pieces", name, "infer", infer_us(workload, workload.batch))

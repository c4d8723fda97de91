"""scikit-learn training and ONNX Runtime inference, float32.

usage: cpu_peer.py WORKLOAD...   prints CSV: peer,workload,job,microseconds
"""

import os
import sys
import warnings

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier
from workloads import Workload, find_workload, median_us, report

RNG = np.random.default_rng(0)


def train_us(w: Workload) -> float:
    x = RNG.standard_normal((w.rows, w.widths[0]), np.float32)
    y = RNG.integers(w.widths[-1], size=w.rows)
    model = MLPClassifier(w.widths[1:-1], batch_size=w.batch, max_iter=2, learning_rate_init=1e-4)
    return median_us(lambda: model.fit(x, y), 2 * w.rows // w.batch, repeats=3)


def session(w: Workload, threads: int) -> onnxruntime.InferenceSession:
    nodes, weights, last = [], [], "x"
    for i, (a, b) in enumerate(w.layers):
        if i:
            nodes.append(helper.make_node("Relu", [last], [last := f"a{i}"]))
        weights += [
            numpy_helper.from_array(RNG.standard_normal((a, b), np.float32), f"w{i}"),
            numpy_helper.from_array(RNG.standard_normal(b, np.float32), f"b{i}"),
        ]
        nodes.append(helper.make_node("Gemm", [last, f"w{i}", f"b{i}"], [last := f"z{i}"]))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", None]) for n in ("x", last))
    graph = helper.make_graph(nodes, "mlp", [x], [y], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def infer_us(w: Workload) -> float:
    runner = session(w, len(os.sched_getaffinity(0)))
    feed = {"x": RNG.standard_normal((w.batch, w.widths[0]), np.float32)}
    return median_us(lambda: [runner.run(None, feed) for _ in range(w.steps)], w.steps)


warnings.simplefilter("ignore")
for name in sys.argv[1:]:
    report("scikit-learn", name, "train", train_us(find_workload(name)))
    report("onnxruntime", name, "infer", infer_us(find_workload(name)))

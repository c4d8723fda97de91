"""The Python package beside ONNX Runtime and scikit-learn, on the `table` network (64-128-128-10).

usage: python_speed.py [ONE_ROW]   prints CSV: job,peer,microseconds,times_faster
ONE_ROW is the program built from one_row.cpp. The contenders take turns, and each keeps its best round.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from sklearn.neural_network import MLPClassifier

import sprintnn

ROWS, BATCH, EPOCHS, ROUNDS = 16384, 256, 10, 3
RNG = np.random.default_rng(0)
X = RNG.standard_normal((ROWS, 64), np.float32)
X = (X - X.mean(axis=0)) / X.std(axis=0)
Y = (X @ RNG.standard_normal((64, 10))).argmax(axis=1)


def session(model: Path) -> onnxruntime.InferenceSession:
    """The same weights. The features are standardised already, so it is spared their scaling."""
    tensors = load_file(model)
    layers = sorted({name.rpartition(".")[0] for name in tensors})
    nodes = []
    for index, layer in enumerate(layers):
        inputs = [f"a{index}", f"{layer}.weight", f"{layer}.bias"]
        nodes.append(helper.make_node("Gemm", inputs, [f"z{index}"], transB=1))
        nodes.append(helper.make_node("Relu" if index < 2 else "Softmax", [f"z{index}"], [f"a{index + 1}"]))
    rows = helper.make_tensor_value_info("a0", TensorProto.FLOAT, ["n", 64])
    probabilities = helper.make_tensor_value_info("a3", TensorProto.FLOAT, ["n", 10])
    weights = [numpy_helper.from_array(values, name) for name, values in tensors.items()]
    graph = helper.make_graph(nodes, "table", [rows], [probabilities], weights)
    proto = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A second thread has nothing to do with one row.
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def microseconds(call: Callable[..., object], calls: list[tuple[Any, ...]]) -> float:
    start = time.perf_counter()
    for arguments in calls:
        call(*arguments)
    return (time.perf_counter() - start) / len(calls) * 1e6


def compare(job: str, contenders: dict[str, Callable[[], float]], rounds: int) -> None:
    """The first contender is the peer."""
    best = np.min([[measure() for measure in contenders.values()] for _ in range(rounds)], axis=0)
    for name, taken in zip(contenders, best, strict=True):
        print(f"{job},{name},{taken:.2f},{best[0] / taken:.2f}", flush=True)


def compare_fits() -> sprintnn.MLPClassifier:
    shared: dict[str, Any] = {"batch_size": BATCH, "max_iter": EPOCHS, "alpha": 1e-4, "random_state": 0}
    shared |= {"solver": "adam", "learning_rate": "constant", "learning_rate_init": 1e-3}
    theirs = MLPClassifier((128, 128), n_iter_no_change=EPOCHS, **shared)
    ours = sprintnn.MLPClassifier((128, 128), early_stopping=False, device="cpu", **shared)

    def fit_time(estimator: Any) -> float:
        time.sleep(0.3)  # The other's threads spin for a while.
        return microseconds(estimator.fit, [(X, Y)])

    compare("fit", {"scikit-learn": lambda: fit_time(theirs), "sprintnn": lambda: fit_time(ours)}, ROUNDS)
    assert theirs.n_iter_ == ours.n_iter_ == EPOCHS
    assert ours.score(X, Y) > theirs.score(X, Y) - 0.01
    return ours


def compare_rows(fitted: sprintnn.MLPClassifier, path: Path) -> None:
    fitted.save(path)
    model, runner = sprintnn.load(path), session(path)
    rows = [(X[row : row + 1],) for row in range(5000)]
    feeds = [(["a3"], {"a0": row}) for (row,) in rows]
    np.testing.assert_allclose(runner.run(*feeds[0])[0], model.predict_proba(X[:1]), atol=1e-4)
    contenders = {
        "onnxruntime": lambda: microseconds(runner.run, feeds),
        "Model.predict_proba": lambda: microseconds(model.predict_proba, rows),
        "MLPClassifier.predict_proba": lambda: microseconds(fitted.predict_proba, rows),
        "MLPClassifier.predict": lambda: microseconds(fitted.predict, rows),
    }
    if len(sys.argv) > 1:
        contenders["C++ Predictor"] = lambda: float(subprocess.check_output([sys.argv[1], path]))
    compare("one row", contenders, 5 * ROUNDS)


warnings.simplefilter("ignore")
with tempfile.TemporaryDirectory() as folder:
    compare_rows(compare_fits(), Path(folder, "model"))

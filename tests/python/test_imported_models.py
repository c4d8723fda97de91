import os
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper, save

import sprintnn


def test_a_fitted_estimator_leaves_as_onnx(blobs, tmp_path):
    X = blobs[0]
    fitted = sprintnn.MLPRegressor((8,), max_iter=3, threads=1).fit(X, X[:, :2])
    fitted.save(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    theirs = session.run(None, {session.get_inputs()[0].name: X})[0]
    np.testing.assert_allclose(theirs, fitted.predict(X), atol=1e-4, equal_nan=False)


@pytest.mark.parametrize("name", ["cntk_mnist", "omlt_convx1_gemmx1", "tf2onnx_sine", "torch_mnist_cnn"])
def test_public_models(name):
    if not os.environ.get("SPRINTNN_TEST_DATA"):
        pytest.skip("SPRINTNN_TEST_DATA is not set")
    folder = Path(os.environ["SPRINTNN_TEST_DATA"], "onnx")
    model = pickle.loads(pickle.dumps(sprintnn.load(folder / f"{name}.onnx")))
    rows, expected = np.load(folder / f"{name}.in.npy"), np.load(folder / f"{name}.out.npy")
    values = model.predict(rows) if model.classes is None else model.predict_proba(rows)
    np.testing.assert_allclose(values.ravel(), expected.ravel(), rtol=1e-4, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize("last", ["Softmax", "LogSoftmax", "Identity"])
@pytest.mark.parametrize(("shape", "axis"), [([6], 1), ([2, 3], 1), ([2, 3], 2)])
def test_gradients_follow_an_imported_link(last, shape, axis, tmp_path):
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node("MatMul", ["x", "weights"], ["flat"]),
        helper.make_node("Reshape", ["flat", "shape"], ["scores"]),
        helper.make_node(last, ["scores"], ["y"], **({} if last == "Identity" else {"axis": axis})),
    ]
    constants = {"weights": rng.standard_normal((4, 6), np.float32), "shape": np.array([-1, *shape])}
    graph = helper.make_graph(
        nodes,
        "linked",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", *shape])],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "model.onnx")
    model = sprintnn.load(tmp_path / "model.onnx")
    values = model.predict if model.classes is None else model.predict_proba
    X = rng.normal(size=(5, 4))
    expected = np.stack([(values(X + step) - values(X - step)) / 0.02 for step in 0.01 * np.eye(4)], axis=2)
    np.testing.assert_allclose(model.gradients(X), expected, atol=1e-3, equal_nan=False)

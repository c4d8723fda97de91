"""Tensors on a GPU, from whichever of the three libraries are installed."""

import numpy as np
import pytest

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor
from sprintnn._tensors import GpuRows

SMALL = {"hidden_layer_sizes": 16, "max_iter": 3, "random_state": 0, "precision": "fp32"}


@pytest.fixture(params=["torch", "cupy", "jax"])
def to_gpu(request, gpu, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    library = pytest.importorskip(request.param)
    if request.param == "torch":
        return lambda array: library.as_tensor(array).cuda()
    return library.asarray if request.param == "cupy" else library.device_put


@pytest.fixture
def table():
    X = np.random.default_rng(0).normal(100, 5, (3000, 6)).astype(np.float32)
    return X, X[:, 0] - X[:, 3]


@pytest.fixture
def no_copies(monkeypatch):
    monkeypatch.delattr(GpuRows, "to_host")

    def only_arrays(data):
        assert isinstance(data, np.ndarray), "the features were copied to the host"
        return data

    for module in ("_base", "_features"):
        monkeypatch.setattr(f"sprintnn.{module}.on_host", only_arrays)


@pytest.mark.parametrize("layout", ["rows", "columns", "gaps"])
def test_features_are_used_in_place_and_give_the_arrays_model(to_gpu, table, no_copies, layout):
    X, y = table
    if layout == "gaps":
        X[::7, 2] = np.nan
    tensor = to_gpu(X.T.copy()).T if layout == "columns" else to_gpu(X)
    options = SMALL | ({"bins": 8, "members": 3} if layout == "gaps" else {})
    expected = MLPRegressor(**options, device="cuda").fit(X, y).predict(X)
    predicted = MLPRegressor(**options).fit(tensor, to_gpu(y)).predict(tensor)
    np.testing.assert_allclose(predicted, expected, atol=1e-3, equal_nan=False)


def test_pictures_are_used_in_place(to_gpu, no_copies):
    X = np.random.default_rng(0).integers(256, size=(200, 6, 6)).astype(np.float32)
    y = X[:, :3].sum((1, 2)) > X[:, 3:].sum((1, 2))
    options = SMALL | {"hidden_layer_sizes": None, "network": "conv:3:3,tanh"}
    expected = MLPClassifier(**options, device="cuda").fit(X, y).predict_proba(X)
    fitted = MLPClassifier(**options).fit(to_gpu(X), to_gpu(y))
    np.testing.assert_allclose(fitted.predict_proba(to_gpu(X)), expected, atol=1e-4, equal_nan=False)


def test_what_cannot_stay_on_the_gpu_is_copied(to_gpu, table):
    X, y = table
    fitted = MLPRegressor(**SMALL, device="cpu").fit(to_gpu(X), y)
    np.testing.assert_array_equal(fitted.predict(X), MLPRegressor(**SMALL, device="cpu").fit(X, y).predict(X))
    np.testing.assert_array_equal(fitted.gradients(to_gpu(X)), fitted.gradients(X))
    model = fitted.model_
    np.testing.assert_array_equal(model.predict(to_gpu(X)[1::3], device="cpu"), fitted.predict(X[1::3]))
    whole = X.astype(np.int32)
    np.testing.assert_array_equal(model.predict(to_gpu(whole), device="cpu"), fitted.predict(whole))
    assert np.array_equal(sprintnn.matmul(to_gpu(X).T, to_gpu(X)), sprintnn.matmul(X.T, X))
    X[5, 1] = np.inf
    with pytest.raises(sprintnn.DataError, match="row 6"):
        model.predict(to_gpu(X))

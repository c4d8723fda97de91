import contextlib
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import sprintnn
from sprintnn import MLPClassifier, MLPRegressor

SMALL = {"hidden_layer_sizes": (16,), "learning_rate_init": 0.03, "random_state": 0, "threads": 1}


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, array, device_type=1):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: (device_type, 0)


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(300),
            "size": rng.integers(40, size=300) / 4,
            "town": rng.choice(["Bath", "York", "Ely", None], 300),
            "new": rng.integers(2, size=300) == 1,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=300), "D"),
        }
    )
    price = (frame["size"] + 8 * (frame["town"] == "York") + 3 * frame["new"]).rename("price")
    frame.loc[::25, "size"] = np.nan
    return frame, price


def test_a_frame_gives_the_model_that_the_command_makes_of_its_file(sales, python, tmp_path):
    frame, price = sales
    with pytest.warns(UserWarning, match="'id'.*identifier"):
        fitted = MLPRegressor(**SMALL, bins=4).fit(frame, price)
    assert fitted.score(frame, price) > 0.9
    assert fitted.model_.feature_names == ["size", "town", "new", "sold"]
    frame.assign(price=price).to_csv(tmp_path / "sales.csv", index=False)
    flags = ["--hidden", 16, "--lr", 0.03, "--bins", 4, "--seed", 0, "--threads", 1]
    python("-m", "sprintnn", "train", tmp_path / "sales.csv", "-o", tmp_path / "model", *flags)
    loaded = sprintnn.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(frame[frame.columns[::-1]]), fitted.predict(frame))
    np.testing.assert_array_equal(fitted.model_.predict(tmp_path / "sales.csv"), fitted.predict(frame))


def test_other_dtypes_of_a_column_mean_the_same(sales):
    frame, price = sales[0].drop(columns="id"), sales[1]
    fitted = MLPRegressor(**SMALL, max_iter=3).fit(frame, price).partial_fit(frame[:9], price[:9])
    retyped = frame.astype({"size": "Float64", "town": "category", "new": object})
    retyped["sold"] = frame["sold"].dt.tz_localize("UTC").dt.tz_convert("+09:00")
    np.testing.assert_array_equal(fitted.predict(retyped), fitted.predict(frame))
    with pytest.warns(UserWarning, match="never seen 'Leeds'"):
        assert np.isfinite(fitted.predict(frame.assign(town="Leeds"))).all()
    with pytest.raises(ValueError, match="'town'"):
        fitted.model_.predict(frame.drop(columns="town"))


def test_an_array_may_have_gaps_but_no_infinity(blobs):
    X, y = blobs
    X = np.column_stack([X, np.full(300, np.nan)])
    X[::30, 0] = np.nan
    fitted = MLPClassifier(**SMALL).fit(X, y)
    assert fitted.score(X, y) > 0.95
    X[2, 1] = np.inf
    with pytest.raises(sprintnn.DataError, match="row 3, column 2"):
        fitted.predict(X)
    with pytest.raises(sprintnn.DataError, match="infinite"):
        fitted.predict(X[2:3])


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
def test_the_python_layer_does_not_copy_float32(wrap):
    X = np.random.default_rng(0).random((1000, 500), np.float32)
    estimator = MLPRegressor(**SMALL, max_iter=1).fit(X[:60], X[:60, 0])
    tracemalloc.start()
    predicted = estimator.fit(wrap(X), wrap(X[:, 0])).predict(wrap(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8
    np.testing.assert_array_equal(predicted, estimator.predict(X.astype(np.float64)))


def test_a_tensor_on_another_kind_of_device_is_refused(blobs):
    with pytest.raises(sprintnn.DeviceError, match=r"\.cpu\(\)"):
        MLPClassifier().fit(Tensor(blobs[0], device_type=8), blobs[1])


def test_a_pytorch_tensor_is_exported_while_its_own_gpu_is_current(monkeypatch):
    current = [0]

    class OnSecondGpu:
        """As PyTorch's tensors, it refuses to be exported from another GPU."""

        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, stream):
            if current != [1]:
                raise BufferError("Can't export tensors on a different CUDA device index")
            return "capsule"

    @contextlib.contextmanager
    def device(ordinal):
        current[0] = ordinal
        yield
        current[0] = 0

    torch = SimpleNamespace(Tensor=OnSecondGpu, cuda=SimpleNamespace(device=device))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(sprintnn._core, "GpuTensor", lambda capsule: capsule)
    assert sprintnn._tensors.on_gpu(OnSecondGpu()) == "capsule"
    assert current == [0]


def test_bad_files_raise_fitting_errors(blobs, tmp_path):
    with pytest.raises(FileNotFoundError):
        sprintnn.load(tmp_path / "absent")
    (tmp_path / "text").write_text("no model at all")
    with pytest.raises(ValueError, match="text"):
        sprintnn.load(tmp_path / "text")
    with pytest.raises(OSError, match="absent"):
        MLPClassifier(**SMALL, max_iter=1).fit(*blobs).save(tmp_path / "absent" / "model")

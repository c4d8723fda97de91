"""A trained model, apart from the estimator that made it."""

import json
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import read_columnar
from ._errors import OptionError
from ._features import Features, features_of
from ._tensors import on_host

HOST_DEVICES = ("auto", "cpu")
_READING_OPTIONS = {"separator", "header", "decimal", "dates", "missing", "encoding", "gaps"}


class Model:
    """One or more trained networks with their input encoding and labels.

    It comes from `load` or an estimator's `model_`; the constructor is private.

    Its methods take an array, a tensor, a pandas, polars or Arrow frame, the path of a file that the command
    reads, or that of a Parquet or Feather file. `device` is "auto", "cpu", "cuda" or "cuda:N"; `precision` is
    "auto", "fp32" or "bf16"; `threads` is every usable core unless given. Several threads may share a model.

    New rows are read as the training data was. Keyword arguments override that, as the command's flags do:
    `separator`, `header` (True or False), `decimal` ("point" or "comma"), `dates` ("mdy" or "dmy"), `missing`
    (a list of words or numbers), `encoding`, and `gaps` ("fill" or "error").

    Attributes
    ----------
    classes : ndarray or None
        The labels, in the order of `predict_proba`'s columns. None for a regression. For a multilabel model
        they count the `targets`, and `predict` gives 0 or 1 for each.
    targets : list of str
        The names of what it predicts.
    quantiles : list of float
        If there are any, `predict` gives a column for each of them, target after target.
    n_features : int
        The features that it uses.
    feature_names : list of str
        Their names; empty if it was trained without any.
    """

    def __init__(self, core: _core.Model, classes: NDArray[Any] | None = None, /) -> None:
        description = json.loads(core.describe())
        if classes is None and "classes" in description:
            classes = _typed_labels(description["classes"])
        self._multilabel = description["task"] == "multilabel"
        if self._multilabel:
            classes = np.arange(len(description["targets"]))
        self.classes = classes
        self.targets: list[str] = description["targets"]
        self.quantiles: list[float] = description.get("quantiles", [])
        self.n_features: int = description["features"]
        self.feature_names: list[str] = description["feature_names"]
        self._core = core
        self._threshold: float | None = description.get("threshold")
        self._predicts_likeliest = description["task"] == "classify" and self._threshold is None
        self._takes_numbers = core.takes_numbers()
        self._few_rows = core.few_rows() if self._takes_numbers else 0
        self._one_value = classes is None and len(self.targets) == 1 and len(self.quantiles) < 2

    def predict(
        self,
        X: Any,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        **reading: Any,
    ) -> NDArray[Any]:
        """Each row's likeliest class, or its targets in their original units."""
        if type(X) is np.ndarray and device in HOST_DEVICES and precision == "auto" and not reading:
            predicted = self._predict_few(X)
            if predicted is not None:
                return predicted
        return self._decide(
            self._values(X, {"device": device, "precision": precision, "threads": threads}, reading)
        )

    def predict_proba(
        self,
        X: Any,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        **reading: Any,
    ) -> NDArray[np.float32]:
        """Each row's probability of each of `classes`."""
        if self.classes is None:
            raise OptionError("a regression has no probabilities; use predict")
        if type(X) is np.ndarray and device in HOST_DEVICES and precision == "auto" and not reading:
            values: NDArray[np.float32] | None = self._core.predict_few(X, self._few_rows, False)
            if values is not None:
                return values
        return self._values(X, {"device": device, "precision": precision, "threads": threads}, reading)

    def with_threshold(self, probability: float) -> "Model":
        """The same model, which predicts the second of two classes, or a label, from this probability up."""
        return Model(self._core.with_threshold(probability), self.classes)

    def with_interval(self, share: float) -> "Model":
        """The same regression, whose ONNX export and `predict_interval` give intervals for this share."""
        return Model(self._core.with_interval(share))

    def predict_interval(
        self,
        X: Any,
        share: float | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        **reading: Any,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The low and the high ends, each shaped as `predict`'s values, that hold this share of the targets.

        They are calibrated on the rows that the training held out. After `with_interval`, no share is needed.
        """
        core = self._core if share is None else self._core.with_interval(share)
        data = self._source(X)
        if isinstance(data, Features):
            data, device = data.placed(device)
        execution = {"device": device, "precision": precision, "threads": threads}
        lows, highs = core.intervals(self._dataset(data, reading), execution)
        return self._decide(lows), self._decide(highs)

    def spread(
        self,
        X: Any,
        *,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        **reading: Any,
    ) -> NDArray[np.float32]:
        """For a regression with several members, their standard deviation for each value of `predict`.

        It shows where they disagree, and is not an error bar.
        """
        data = self._source(X)
        if isinstance(data, Features):
            data, device = data.placed(device)
        execution = {"device": device, "precision": precision, "threads": threads}
        return self._decide(self._core.spreads(self._dataset(data, reading), execution))

    def gradients(
        self, X: Any, *, device: str = "auto", threads: int | None = None, **reading: Any
    ) -> NDArray[np.float32]:
        """The derivative of each probability or target by each feature, in their original units.

        The shape is (rows, classes or targets, `n_features`). A category or a missing value has 0, a date's
        unit is a day, and a picture's features lie channel after channel.
        """
        data = self._source(X)
        if isinstance(data, Features):
            data, _ = data.placed("cpu")
        return self._core.gradients(self._dataset(data, reading), {"device": device, "threads": threads})

    @property
    def weights(self) -> dict[str, NDArray[np.float32]]:
        """Copies of the tensors, by their names in a model file, such as "layers.0.weight".

        They act on the encoded inputs, and give the scaled targets.
        """
        return {name: values.reshape(shape) for name, (shape, values) in self._core.weights().items()}

    def with_weights(self, weights: Mapping[str, Any]) -> "Model":
        """A model with these arrays or tensors in place of its `weights` of the same names."""
        arrays = [
            (name, np.array(on_host(values), np.float32, order="C")) for name, values in weights.items()
        ]
        return Model(self._core.with_weights(arrays), self.classes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a safetensors file, whole or not at all.

        A name that ends in .onnx gives ONNX, and one that ends in .c, .h or .cu gives source code.
        """
        self._core.save(path)
        if os.path.splitext(path)[1].lower() not in ("", ".safetensors", ".onnx", ".c", ".h", ".cu"):
            warnings.warn(f"{path} is a safetensors file, despite its name", UserWarning, stacklevel=2)

    def describe(self) -> dict[str, Any]:
        """The network, its inputs and its outputs, as `sprintnn inspect --json` gives them."""
        return dict(json.loads(self._core.describe()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._core.to_bytes(), self.classes)

    def _predict_few(self, rows: NDArray[Any]) -> NDArray[Any] | None:
        """None unless `rows` are few and need no conversion."""
        classes = self.classes
        found = self._core.predict_few(rows, self._few_rows, self._predicts_likeliest)
        if found is None:
            return None
        if classes is None or not self._predicts_likeliest:
            return self._decide(found)
        # For one row a slice takes a third of the time.
        indices: list[int] = found
        return classes[indices[0] : indices[0] + 1].copy() if len(indices) == 1 else classes.take(indices)

    def _decide(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.classes is None:
            return values.ravel() if self._one_value else values
        if self._multilabel:
            return (values >= np.float32(0.5 if self._threshold is None else self._threshold)).astype(
                np.int64
            )
        chosen = (
            values.argmax(axis=1) if self._threshold is None else values[:, 1] >= np.float32(self._threshold)
        )
        return np.asarray(self.classes.take(chosen))

    def _source(self, data: Any) -> Features | str | os.PathLike[str]:
        if isinstance(data, str | os.PathLike):
            if (table := read_columnar(data)) is None:
                return data
            data = table
        return (
            data
            if isinstance(data, Features)
            else features_of(data, not self._takes_numbers, self.feature_names)
        )

    def _values(self, X: Any, execution: dict[str, Any], reading: dict[str, Any]) -> NDArray[Any]:
        data = self._source(X)
        if isinstance(data, Features):
            data, execution["device"] = data.placed(execution["device"])
        on_cpu = execution["device"] in HOST_DEVICES and execution["precision"] in ("auto", "fp32")
        if on_cpu and isinstance(data, Features) and not (data.columns or data.axes or reading):
            values: NDArray[Any] | None = self._core.predict_few(data.rows, self._few_rows, False)
            if values is not None:
                return values
        return self._core.predict(self._dataset(data, reading), execution)

    def _dataset(self, data: Features | str | os.PathLike[str], reading: dict[str, Any]) -> _core.Dataset:
        if unknown := reading.keys() - _READING_OPTIONS:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if (missing := reading.get("missing")) is not None:
            # An empty list still replaces the model's words.
            words = [str(word) for word in np.ravel(np.array(missing, object))] or [""]
            reading = reading | {"missing": words}
        if not isinstance(data, Features):
            return with_warnings(self._core.read(data, reading))
        if data.columns:
            data = self._by_name_or_position(data)
        elif missing is not None or not self._takes_numbers or data.rows.shape[1] != self.n_features:
            data = data.in_float64()
        return with_warnings(data.dataset(self._core, reading))

    def _by_name_or_position(self, frame: Features) -> Features:
        """Integer names may be no more than a count, and then they match any names by position."""
        names = [column.name for column in frame.columns]
        counts = [str(index) for index in range(max(len(names), self.n_features))]
        counted = frame.numbered or self.feature_names == counts[: self.n_features]
        if not self.feature_names and frame.numbered and names != counts and sorted(names) == sorted(counts):
            note = "The model has no names for its features, so the frame's columns are taken in their order"
            warnings.warn(note, UserWarning, stacklevel=5)
        if (
            counted
            and (not frame.numbered or names == counts[: len(names)])
            and not set(names) & set(self.feature_names)
        ):
            return frame.without_names()
        return frame


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model that Python, C++ or the command saved, or an .onnx file."""
    os.stat(path)  # For FileNotFoundError and its kin.
    return Model(_core.Model.load(path))


def with_warnings(data: _core.Dataset) -> _core.Dataset:
    """Tells of each column left out, each guess and each unknown category."""
    for note in data.notes:
        warnings.warn(note, UserWarning, stacklevel=4)
    return data


def _from_bytes(contents: bytes, classes: NDArray[Any] | None) -> Model:
    return Model(_core.Model.from_bytes(contents), classes)


def _typed_labels(spellings: list[str]) -> NDArray[Any]:
    """A file holds labels as text. Those that Python would spell just so become its values again."""
    if sorted(spellings) == ["False", "True"]:
        return np.array([text == "True" for text in spellings])
    for kind in (int, float):
        try:
            if all(str(kind(text)) == text for text in spellings):
                return np.array([kind(text) for text in spellings])
        except ValueError:
            continue
    return np.array(spellings)

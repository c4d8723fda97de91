"""Arrays, tensors and data frames as the library's datasets."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import DataError, DeviceError

# DLPack's codes for ordinary and for pinned host memory.
_HOST_MEMORY = (1, 3)
_MOST_CHANNELS = 4


class ColumnLabel(NamedTuple):
    name: str
    kind: str
    categories: list[str]
    #: Kept even if it looks like an identifier or free text.
    declared: bool = False


@dataclass(frozen=True)
class Features:
    #: Two-dimensional. A frame's categories are codes, and its dates are seconds.
    rows: NDArray[Any]
    #: Empty for an array.
    columns: tuple[ColumnLabel, ...] = ()
    #: Channels, height and width, if a row is a picture.
    picture: tuple[int, ...] = ()

    def take(self, chosen: NDArray[Any]) -> "Features":
        return replace(self, rows=self.rows[chosen])

    def as_columns(self) -> "Features":
        return replace(self, columns=self.columns or (ColumnLabel("", "number", []),) * self.rows.shape[1])

    def dataset(self, model: _core.Model | None = None) -> _core.Dataset:
        """Uses C-ordered float32 in place. A frame's columns are matched to those of `model`."""
        if self.columns:
            return _core.from_columns(np.ascontiguousarray(self.rows.T, np.float64), self.columns, model)
        return _core.from_array(np.require(self.rows, np.float32, ["C", "A"]), self.picture)


def is_frame(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def on_host(data: Any) -> Any:
    """Views another library's tensor as an array, and leaves anything else alone."""
    if isinstance(data, np.ndarray) or not hasattr(data, "__dlpack_device__"):
        return data
    if data.__dlpack_device__()[0] not in _HOST_MEMORY:
        raise DeviceError(
            "sprintnn takes tensors in host memory only; move this one there first, with .cpu() in PyTorch, "
            "jax.device_get() in JAX or .get() in CuPy"
        )
    return np.from_dlpack(data)


def features_of(data: Any) -> Features:
    features = _from_frame(data) if is_frame(data) else _from_array(data)
    if features.rows.size == 0:
        raise DataError(f"X has {features.rows.shape[0]} rows of {features.rows.shape[1]} features")
    return features


def _from_array(data: Any) -> Features:
    array = data.toarray() if hasattr(data, "toarray") else np.asarray(on_host(data))
    if array.dtype.kind not in "biufO":
        raise DataError(f"X must hold real numbers, not {array.dtype}; give words and dates in a data frame")
    if array.ndim < 2:
        raise DataError(f"X must have a row for each sample, not the shape {array.shape}; one row is x[None]")
    # The rule that the command has for a .npy file.
    if array.ndim == 4 and array.shape[3] <= _MOST_CHANNELS < array.shape[1]:
        array = array.transpose(0, 3, 1, 2)
    picture = (1, *array.shape[1:])[-3:] if array.ndim in (3, 4) else ()
    rows = np.require(array, np.float32, ["C", "A"])
    return Features(rows.reshape(len(array), math.prod(array.shape[1:])), picture=picture)


def _from_frame(frame: Any) -> Features:
    named = all(isinstance(name, str) for name in frame.columns)
    values = np.empty(frame.shape[::-1])
    labels = []
    for index, (name, column) in enumerate(frame.items()):
        values[index], label = _encode_column(column)
        labels.append(label._replace(name=name if named else ""))
    return Features(values.T, tuple(labels))


def _encode_column(column: Any) -> tuple[NDArray[Any], ColumnLabel]:
    import pandas as pd

    content = pd.api.types.infer_dtype(column, skipna=True)
    if content == "complex":
        raise DataError(f"the column {column.name!r} holds complex numbers; split it into two real ones")
    if content in ("datetime64", "datetime", "date"):
        column, kind = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"), "date"
        column = column.dt.total_seconds()
    elif content in ("timedelta64", "timedelta"):
        column, kind = pd.to_timedelta(column).dt.total_seconds(), "number"
    elif content in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        kind = "boolean" if content == "boolean" else "number"
    else:
        codes, categories = pd.factorize(column)
        label = ColumnLabel("", "category", [str(word) for word in categories], content == "categorical")
        return np.where(codes < 0, np.nan, codes), label
    return column.to_numpy(np.float64, na_value=np.nan), ColumnLabel("", kind, [])

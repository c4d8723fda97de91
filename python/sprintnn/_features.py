"""Arrays, tensors and data frames as the library's datasets."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import DataError
from ._tensors import GpuRows, on_gpu, on_host


class ColumnLabel(NamedTuple):
    name: str
    kind: str
    categories: list[str]
    #: Kept even if it looks like an identifier or free text.
    declared: bool = False


@dataclass(frozen=True)
class Features:
    #: Two-dimensional. A frame's categories are codes, and its dates are seconds.
    rows: NDArray[Any] | GpuRows
    #: Empty for an array.
    columns: tuple[ColumnLabel, ...] = ()
    #: The shape of a row, if it has several axes. The library decides which of them holds the channels.
    axes: tuple[int, ...] = ()

    def host_rows(self) -> NDArray[Any]:
        return self.rows.to_host() if isinstance(self.rows, GpuRows) else self.rows

    def placed(self, device: str) -> tuple["Features", str]:
        """Rows on a GPU stay there, and settle the device, unless another is named."""
        if not isinstance(self.rows, GpuRows):
            return self, device
        if device in ("auto", "cuda", self.rows.device):
            return self, self.rows.device
        return replace(self, rows=self.host_rows()), device

    def take(self, chosen: NDArray[Any]) -> "Features":
        return replace(self, rows=self.host_rows()[chosen])

    def as_columns(self) -> "Features":
        return replace(self, columns=self.columns or (ColumnLabel("", "number", []),) * self.rows.shape[1])

    def dataset(self, model: _core.Model | None = None) -> _core.Dataset:
        """Uses C-ordered float32 in place. A frame's columns are matched to those of `model`."""
        if self.columns:
            columns = np.ascontiguousarray(self.host_rows().T, np.float64)
            return _core.from_columns(columns, self.columns, model)
        if isinstance(self.rows, GpuRows) and (in_place := self.rows.tensor.dataset(self.axes, model)):
            return in_place
        return _core.from_array(np.require(self.host_rows(), np.float32, ["C", "A"]), self.axes, model)


def is_frame(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def gpu_features(data: Any) -> Features | None:
    """None unless `data` is on a GPU and can be used as it lies."""
    tensor = on_gpu(data)
    if tensor is None or not tensor.is_usable_in_place():
        return None
    return Features(GpuRows(tensor), axes=_axes_of(tensor.shape))


def features_of(data: Any) -> Features:
    features = _from_frame(data) if is_frame(data) else gpu_features(data) or _from_array(data)
    if features.rows.size == 0:
        raise DataError(f"X has {features.rows.shape[0]} rows of {features.rows.shape[1]} features")
    return features


def _from_array(data: Any) -> Features:
    array = data.toarray() if hasattr(data, "toarray") else np.asarray(on_host(data))
    if array.dtype.kind not in "biufO":
        raise DataError(f"X must hold real numbers, not {array.dtype}; give words and dates in a data frame")
    if array.ndim < 2:
        raise DataError(f"X must have a row for each sample, not the shape {array.shape}; one row is x[None]")
    rows = np.require(array, np.float32, ["C", "A"])
    return Features(rows.reshape(len(array), math.prod(array.shape[1:])), axes=_axes_of(array.shape))


def _axes_of(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(shape[1:]) if len(shape) in (3, 4) else ()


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

"""Arrays, tensors and data frames as the library's datasets."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import ColumnLabel, frame_columns, is_frame, is_mixed_array, typed_columns
from ._errors import DataError
from ._tensors import GpuRows, on_gpu, on_host


@dataclass(frozen=True)
class Features:
    #: Two-dimensional. A frame's categories are codes, and its dates are seconds.
    rows: NDArray[Any] | GpuRows
    #: Empty for an array.
    columns: tuple[ColumnLabel, ...] = ()
    #: The shape of a row, if it has several axes. The library decides which of them holds the channels.
    axes: tuple[int, ...] = ()
    #: Whether a frame's names are integers, which pandas gives to columns that have none.
    numbered: bool = False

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

    def without_names(self) -> "Features":
        return replace(self, columns=tuple(column._replace(name="") for column in self.columns))

    def in_float64(self) -> "Features":
        return replace(self, rows=np.asarray(self.host_rows(), np.float64), axes=())

    def dataset(self, model: _core.Model | None, reading: dict[str, Any]) -> _core.Dataset:
        """Uses C-ordered float32 in place. The columns of anything else are matched to those of `model`."""
        if self.columns:
            columns = np.ascontiguousarray(self.host_rows().T, np.float64)
            return _core.from_columns(columns, self.columns, model, reading)
        if isinstance(self.rows, GpuRows) and (
            in_place := self.rows.tensor.dataset(self.axes, model, reading)
        ):
            return in_place
        rows = self.host_rows()
        if rows.dtype == np.float64:
            return _core.from_float64(np.require(rows, np.float64, ["C", "A"]), model, reading)
        return _core.from_array(np.require(rows, np.float32, ["C", "A"]), self.axes, model, reading)


def joined(parts: Sequence[Features]) -> Features:
    """The rows of all. A column takes the kind of its first part that has a value."""
    if len(parts) == 1:
        return parts[0]
    rows = [np.array(part.host_rows()) for part in parts]
    labels = list(parts[0].columns) if all(part.columns for part in parts) else []
    for index in range(len(labels)):
        filled = [part.columns[index] for part in parts if not np.isnan(part.host_rows()[:, index]).all()]
        label = (filled or labels[index:])[0]
        words: list[str] = []
        for part, values in zip(parts, rows, strict=True):
            own = part.columns[index]
            if bool(own.words) != bool(label.words) and not np.isnan(values[:, index]).all():
                raise DataError(f"the column {label.name!r} has changed from {label.kind} to {own.kind}")
            values[:, index] += len(words)
            words += own.words
        labels[index] = label._replace(words=words)
    return replace(parts[0], rows=np.concatenate(rows), columns=tuple(labels))


def float_type_for(array: Any) -> type[np.float32] | type[np.float64]:
    """Float64 if float32 might lose digits, unless it is pictures or a sparse matrix, which are large."""
    dtype = getattr(array, "dtype", None)
    narrow = isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float32)
    return np.float32 if narrow or getattr(array, "ndim", 2) > 2 or hasattr(array, "toarray") else np.float64


def gpu_features(data: Any) -> Features | None:
    """None unless `data` is on a GPU and can be used as it lies."""
    tensor = on_gpu(data)
    if tensor is None or not tensor.is_usable_in_place():
        return None
    return Features(GpuRows(tensor), axes=_axes_of(tensor.shape))


def features_of(data: Any, exact_integers: bool = False, needed: Collection[str] = ()) -> Features:
    """The other arguments are for a model's data, as `typed_columns` takes them."""
    if is_frame(data):
        features = _from_columns(data, exact_integers, needed)
    else:
        features = gpu_features(data) or _from_array(data, exact_integers)
    if features.rows.size == 0:
        rows, columns = features.rows.shape[:2]
        raise DataError(f"X has {rows} rows of {columns} features; it needs at least one of each")
    return features


def _from_array(data: Any, exact_integers: bool) -> Features:
    array = data.astype(np.float32).toarray() if hasattr(data, "toarray") else np.asarray(on_host(data))
    if is_mixed_array(array) or (exact_integers and array.dtype.kind in "iu" and array.ndim == 2):
        return _from_columns(array, exact_integers)
    if array.dtype.kind not in "biufO":
        raise DataError(
            f"X must be a table of real numbers, text or dates, not {array.dtype} of the shape {array.shape}"
        )
    if array.ndim < 2:
        raise DataError(f"X must have a row for each sample, not the shape {array.shape}; one row is x[None]")
    rows = np.require(array, float_type_for(array), ["C", "A"])
    return Features(rows.reshape(len(array), math.prod(array.shape[1:])), axes=_axes_of(array.shape))


def _axes_of(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(shape[1:]) if len(shape) in (3, 4) else ()


def _from_columns(data: Any, exact_integers: bool, needed: Collection[str] = ()) -> Features:
    columns = typed_columns(data, exact_integers, needed)
    values = np.array([values for values, _ in columns], np.float64, ndmin=2)
    numbered = is_frame(data) and all(isinstance(name, int | np.integer) for name in frame_columns(data)[0])
    return Features(values.T, tuple(label for _, label in columns), numbered=numbered)

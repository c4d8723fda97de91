"""The columns of data frames and of mixed arrays, as the library's typed columns. It parses their text."""

import datetime
import decimal
import numbers
import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError

_LARGEST_EXACT_INTEGER = 2.0**53


class ColumnLabel(NamedTuple):
    name: str
    #: "number", "boolean", "date", "category", or "text", which may turn out to be any of those.
    kind: str
    words: list[str]
    zoned: bool | None = None


#: A column's values are numbers, seconds, or indices into its words; NaN is a missing value.
Column = tuple[NDArray[Any], ColumnLabel]


def is_frame(data: object) -> bool:
    if isinstance(data, np.ndarray | list):
        return False
    # Imported here, since predicting from arrays should start quickly.
    from narwhals.dependencies import is_into_dataframe

    return bool(is_into_dataframe(data))


def is_mixed_array(data: object) -> bool:
    """Whether it is an array of text, dates or named fields."""
    if not isinstance(data, np.ndarray):
        return False
    if data.dtype.kind == "O" and data.ndim == 2:
        return any(
            issubclass(kind, str | datetime.date | np.datetime64) for kind in set(map(type, data.flat))
        )
    return data.dtype.names is not None or (data.dtype.kind in "MmUT" and data.ndim == 2)


def frame_columns(frame: Any) -> tuple[list[Any], Iterable[Any]]:
    """Its names, and its columns. Narwhals takes a whole frame only if its names differ."""
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(frame):
        return list(frame.columns), (column for _, column in frame.items())
    if nw.dependencies.is_pyarrow_table(frame):
        return frame.column_names, frame.columns
    whole = nw.from_native(frame, eager_only=True)
    return whole.columns, whole.iter_columns()


def typed_columns(data: Any, exact_integers: bool, needed: Collection[str] = ()) -> list[Column]:
    """Of a frame or a two-dimensional array.

    With `exact_integers`, any that float64 would round become text. If a model's names are `needed`, other
    columns may hold anything.
    """
    if isinstance(data, np.ndarray):
        if data.dtype.names:
            return [_of_array(data[name], name, exact_integers) for name in data.dtype.names]
        return [_of_array(column, "", exact_integers) for column in data.T]
    columns = []
    for name, series in zip(*frame_columns(data), strict=True):
        try:
            columns.append(_of_series(series, str(name), exact_integers))
        except DataError:
            if not needed or str(name) in needed:
                raise
            # Under another name it cannot be taken for a feature that is spelt alike.
            columns.append((np.full(len(series), np.nan), ColumnLabel(f"{name} (unread)", "number", [])))
    return columns


def read_columnar(path: str | os.PathLike[str]) -> Any:
    """The Arrow table in a Parquet or Feather file, and None for any other path."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        start = file.read(8)
    if not start.startswith((b"PAR1\x15", b"ARROW1\0", b"FEA1\0")):
        return None
    try:
        import pyarrow
        from pyarrow import feather, parquet
    except ImportError:
        raise DataError(f"{path}: Parquet and Feather need pyarrow; install sprintnn[parquet]") from None
    try:
        return (parquet if start.startswith(b"PAR1") else feather).read_table(os.fspath(path))
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{path}: it cannot be read ({error}); fetch or save it again") from None


def _of_series(column: Any, name: str, exact_integers: bool) -> Column:
    import narwhals as nw

    series = nw.from_native(column, series_only=True)
    dtype = series.dtype
    if dtype.is_nested():
        raise DataError(f"the column {name!r} holds lists or records; split it into plain columns")
    if dtype.is_numeric() or dtype == nw.Boolean:
        # Arrow refuses to cast an integer that would be rounded, and NumPy has none of 128 bits.
        as_it_is = dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
        values = np.asarray((series if as_it_is else series.cast(nw.Float64)).to_numpy(), np.float64)
        if not (exact_integers and dtype.is_integer() and _is_rounded(values)):
            return values, ColumnLabel(name, "boolean" if dtype == nw.Boolean else "number", [])
    elif dtype in (nw.Date, nw.Datetime, nw.Duration) and (times := series.to_numpy()).dtype.kind in "Mm":
        values, label = _of_array(times, name, exact_integers)
        return values, label._replace(zoned=getattr(dtype, "time_zone", None) is not None)
    cells = [
        None if absent else cell
        for cell, absent in zip(series.to_list(), series.is_null().to_list(), strict=True)
    ]
    if dtype in (nw.Categorical, nw.Enum):
        return _of_words(cells, name, "category")
    return _of_words(cells, name, "text") if dtype == nw.String else _of_objects(cells, name, exact_integers)


def _of_array(values: NDArray[Any], name: str, exact_integers: bool) -> Column:
    kind = values.dtype.kind
    if kind in "Mm":
        microseconds = values.astype(f"{kind}8[us]").astype(np.int64)
        seconds = np.where(np.isnat(values), np.nan, microseconds / 1e6)
        return seconds, ColumnLabel(name, "date" if kind == "M" else "number", [], zoned=False)
    if kind in "bf" or (kind in "iu" and not (exact_integers and _is_rounded(values))):
        return values, ColumnLabel(name, "boolean" if kind == "b" else "number", [])
    return _of_objects([None if is_absent(cell) else cell for cell in values.tolist()], name, exact_integers)


def is_absent(cell: Any) -> bool:
    # pandas' NA compares as NA, which is neither true nor false.
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _is_rounded(values: NDArray[Any]) -> bool:
    return bool((np.abs(values.astype(np.float64)) >= _LARGEST_EXACT_INTEGER).any())


def _of_objects(cells: list[Any], name: str, exact_integers: bool) -> Column:
    kinds = set(map(type, cells)) - {type(None)}

    def all_are(*wanted: Any) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise DataError(f"the column {name!r} holds complex numbers; split it into two real ones")
    if any(issubclass(kind, list | dict | set | np.ndarray) for kind in kinds):
        raise DataError(f"the column {name!r} holds lists or records; split it into plain columns")
    if kinds and all_are(datetime.timedelta, np.timedelta64):
        return _of_array(np.array(cells, "m8[us]"), name, exact_integers)
    if kinds and all_are(datetime.date, np.datetime64):
        zoned = [getattr(cell, "tzinfo", None) is not None for cell in cells]
        in_utc = [
            cell.astimezone(datetime.timezone.utc).replace(tzinfo=None) if has_zone else cell
            for cell, has_zone in zip(cells, zoned, strict=True)
        ]
        values, label = _of_array(np.array(in_utc, "M8[us]"), name, exact_integers)
        return values, label._replace(zoned=any(zoned))
    if all_are(numbers.Real, decimal.Decimal, np.bool_):
        values = np.array([np.nan if cell is None else float(cell) for cell in cells])
        if not (exact_integers and all_are(numbers.Integral) and _is_rounded(values)):
            return values, ColumnLabel(name, "boolean" if kinds and all_are(bool, np.bool_) else "number", [])
    return _of_words(cells, name, "text")


def _of_words(cells: list[Any], name: str, kind: str) -> Column:
    # A gap turns a frame's whole numbers into floats, which must stay the same categories.
    spelt = {
        cell: str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        for cell in set(cells) - {None}
    }
    words = sorted(set(spelt.values()))
    places = {word: float(place) for place, word in enumerate(words)}
    codes = {cell: places[word] for cell, word in spelt.items()} | {None: np.nan}
    return np.fromiter(map(codes.__getitem__, cells), np.float64, len(cells)), ColumnLabel(name, kind, words)

"""The arguments of `fit` that say which rows to validate on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import is_absent
from ._errors import DataError, OptionError
from ._tensors import on_host


@dataclass(frozen=True)
class Split:
    X_val: Any = None
    y_val: Any = None
    groups: Any = None
    times: Any = None

    def __post_init__(self) -> None:
        if (self.X_val is None) != (self.y_val is None):
            raise OptionError("give both X_val and y_val, or neither")
        if sum(given is not None for given in (self.X_val, self.groups, self.times)) > 1:
            raise OptionError("give only one of X_val, groups and times")

    @property
    def is_by_chance(self) -> bool:
        return self.X_val is None and self.groups is None and self.times is None

    def keys(self, rows: int) -> NDArray[np.float64] | None:
        """A number for each row's group, or one that sorts as its time does."""
        name, given = ("groups", self.groups) if self.times is None else ("times", self.times)
        if given is None:
            return None
        # NumPy would turn a NaN in a list of words into the word "nan".
        values = np.array(given, object) if isinstance(given, list) else np.asarray(on_host(given))
        if values.shape not in ((rows,), (rows, 1)):
            raise DataError(
                f"{name} must have a value for each of the {rows} rows, not the shape {values.shape}"
            )
        values = values.ravel()
        absent = (
            np.array([is_absent(value) for value in values]) if values.dtype == object else values != values
        )
        if absent.any():
            raise DataError(f"{name}[{absent.argmax()}] is missing; fill it in, or remove the row")
        if self.times is None:
            codes: dict[Any, int] = {}
            return np.array([codes.setdefault(value, len(codes)) for value in values.tolist()], np.float64)
        if isinstance(values[0], str | bytes):
            raise DataError(
                "times must be dates or numbers, not text; parse them first, as pandas.to_datetime does"
            )
        return np.unique(values, return_inverse=True)[1].astype(np.float64)

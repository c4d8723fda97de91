"""Checked rows with their targets and weights, on their way from an estimator to the library."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, check_consistent_length

from . import _core
from ._columns import frame_columns, is_frame
from ._errors import DataError
from ._features import Features, joined
from ._model import Model, with_warnings
from ._tensors import on_host


@dataclass
class Examples:
    features: Features
    #: A column for each target: its numbers, or indices into `classes`.
    targets: NDArray[np.float64]
    names: list[str]
    weights: NDArray[np.float64] | None
    classes: NDArray[Any] | None = None
    #: Each row's group or time, as a number.
    split_keys: NDArray[np.float64] | None = None
    #: As [row][target][feature].
    derivatives: NDArray[np.float64] | None = None

    def set_derivatives(self, dy_dx: Any) -> None:
        values = np.asarray(on_host(dy_dx), np.float64)
        rows, targets = self.targets.shape
        if values.shape[:-1] not in ((rows, targets), (rows,) if targets == 1 else None):
            wanted = f"({rows}, features)" if targets == 1 else f"({rows}, {targets}, features)"
            raise DataError(f"dy_dx must have the shape {wanted}, not {values.shape}")
        self.derivatives = values

    def keep(self, chosen: NDArray[Any], weights: NDArray[Any]) -> None:
        self.features, self.targets, self.weights = self.features.take(chosen), self.targets[chosen], weights
        if self.split_keys is not None:
            self.split_keys = self.split_keys[chosen]
        if self.derivatives is not None:
            self.derivatives = self.derivatives[chosen]

    def copy(self) -> "Examples":
        """On the host, and apart from the caller's memory."""
        every_row = np.arange(len(self.targets))
        weights = None if self.weights is None else self.weights.copy()
        return replace(
            self, features=self.features.take(every_row), targets=self.targets.copy(), weights=weights
        )

    def drop_weightless(self) -> None:
        """Such rows would still shape the encodings."""
        if self.weights is None or self.weights.all():
            return
        if not self.weights.any():
            raise DataError("every weight is zero; check sample_weight and class_weight")
        self.keep(self.weights > 0, self.weights[self.weights > 0])

    def merge_repeats(self) -> None:
        """Sorts the rows and makes repeats into weights, so that neither order nor form changes the model."""
        whole_rows = np.column_stack([self.features.host_rows(), self.targets])
        _, firsts, places = np.unique(whole_rows, axis=0, return_index=True, return_inverse=True)
        self.keep(firsts, np.bincount(places.ravel(), self.weights))

    def dataset(self, model: Model | None = None) -> _core.Dataset:
        # A weight that underflowed would leave its row out, and perhaps its class.
        least = np.finfo(np.float32).tiny
        return _core.with_targets(
            model._dataset(self.features, {}) if model else with_warnings(self.features.dataset(None, {})),
            np.ascontiguousarray(self.targets.T),
            self.names,
            [] if self.classes is None else [str(label) for label in self.classes],
            None
            if self.weights is None
            else np.maximum(self.weights / self.weights.max(), least, dtype=np.float32),
        )


def all_examples(parts: Sequence[Examples]) -> Examples:
    """Without their weights, which shape no encoding."""
    targets = np.concatenate([part.targets for part in parts])
    return replace(
        parts[0], features=joined([part.features for part in parts]), targets=targets, weights=None
    )


def checked_weights(features: Features, y: NDArray[Any], sample_weight: Any) -> NDArray[np.float64] | None:
    """Also checks that there is a target for each row."""
    check_consistent_length(features.rows, y)
    if sample_weight is None:
        return None
    weights: NDArray[np.float64] = check_array(
        on_host(sample_weight), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (len(y),) or weights.min() < 0:
        raise DataError(f"sample_weight must be {len(y)} numbers, one for each row and none below 0")
    return weights


def target_names(y: Any, count: int) -> list[str]:
    names = frame_columns(y)[0] if is_frame(y) else [getattr(y, "name", None)]
    if len(names) == count and all(isinstance(name, str) for name in names):
        return [str(name) for name in names]
    return ["target"] if count == 1 else [f"target {index + 1}" for index in range(count)]

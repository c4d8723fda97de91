"""scikit-learn's attributes of a fitted estimator: its layers, and the record of its epochs."""

import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from . import _core
from ._errors import DataError
from ._model import Model

_Arrays = tuple[NDArray[Any], ...]

#: Programs read `coefs_` in loops, an element at a time. It is kept apart so that no pickle holds it.
_LAYERS: WeakKeyDictionary[Model, tuple[_Arrays, _Arrays]] = WeakKeyDictionary()


class FittedAttributes(BaseEstimator):
    model_: Model
    #: That of the first X, if it was float32.
    _float_type: type[np.float32] | type[np.float64] = np.float64
    #: The epochs in a row without gain, and the share of an adaptive rate that is left, for `partial_fit`.
    _no_improvement_count = 0
    _adaptive_share = 1.0

    @property
    def coefs_(self) -> _Arrays:
        return self._layers()[0]

    @property
    def intercepts_(self) -> _Arrays:
        return self._layers()[1]

    @property
    def n_layers_(self) -> int:
        return len(self.model_.describe()["layers"]) + 1

    @property
    def out_activation_(self) -> str:
        return _core.output_activation(self.model_._core)

    def _layers(self) -> tuple[_Arrays, _Arrays]:
        model = self.model_
        if model not in _LAYERS:
            try:
                weights, biases = zip(*_core.coefficients(model._core), strict=True)
            except DataError as error:
                raise AttributeError(
                    f"the model has no coefs_ or intercepts_, since {error}; see model_.weights, or give "
                    "hidden_layer_sizes and a table of numbers"
                ) from None
            _LAYERS[model] = self._read_only(weights), self._read_only(biases)
        return _LAYERS[model]

    def _read_only(self, arrays: _Arrays) -> _Arrays:
        """A change to these copies would not reach the model, so it must fail."""
        copies = tuple(array.astype(self._float_type) for array in arrays)
        for copy in copies:
            copy.flags.writeable = False
        return copies

    def _forget_epochs(self) -> None:
        for name in ("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_", "t_"):
            self.__dict__.pop(name, None)
        self._no_improvement_count, self._adaptive_share = 0, 1.0

    def _record_epochs(self, losses: list[float], scores: list[float], rows: int) -> None:
        """Adds to the epochs before, of which an estimator from the first release has no record."""
        record = self.__dict__
        lowest = self._lowest_loss()
        for loss in losses:
            self._count_stall(lowest - loss)
            lowest = min(lowest, loss)
        record.setdefault("loss_curve_", []).extend(losses)
        self.t_: int = record.get("t_", 0) + rows * len(losses)
        self.best_loss_: float | None = (
            None if scores and self.early_stopping not in ("auto", False) else lowest
        )
        record.setdefault("validation_scores_", None)
        record.setdefault("best_validation_score_", None)
        if scores:
            self.validation_scores_: list[float] = [*(record["validation_scores_"] or ()), *scores]
            self.best_validation_score_ = float(np.fmax.reduce(self.validation_scores_))

    def _lowest_loss(self) -> float:
        lowest: float | None = self.__dict__.get("best_loss_")
        return min(self.__dict__.get("loss_curve_", ()), default=math.inf) if lowest is None else lowest

    def _count_stall(self, gain: float) -> None:
        """The library's rule, for `partial_fit` to go on with, since it runs only one epoch in a call."""
        gains = gain >= (1e-4 if self.tol is None else self.tol)
        self._no_improvement_count = 0 if gains else self._no_improvement_count + 1
        if self.learning_rate == "adaptive" and self._no_improvement_count > (self.n_iter_no_change or 10):
            self._no_improvement_count, self._adaptive_share = 0, max(self._adaptive_share / 5, 1e-3)

    def _rate_share(self, rows_seen: int) -> float:
        """Of `learning_rate_init`, for the next pass of `partial_fit`."""
        if self.learning_rate == "invscaling":
            return float((rows_seen + 1) ** -self.power_t)
        return self._adaptive_share if self.learning_rate == "adaptive" else 1.0

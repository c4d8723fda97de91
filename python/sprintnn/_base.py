"""What the two estimators share."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._columns import frame_columns, is_frame, is_mixed_array
from ._errors import DataError
from ._features import Features, features_of, float_type_for, gpu_features, joined
from ._model import HOST_DEVICES, Model, with_warnings
from ._options import library_options
from ._splits import Split
from ._tensors import on_host

#: Of fewer rows the library holds none out, unless it is told to.
_FEWEST_ROWS_TO_FOLD = 50
#: Fewer rows than this do not settle the encoding for `partial_fit`.
_FEWEST_ROWS_TO_ENCODE = 32
_NO_MOMENTS = (0, np.empty(0, np.float32))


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

    def keep(self, chosen: NDArray[Any], weights: NDArray[Any]) -> None:
        self.features, self.targets, self.weights = self.features.take(chosen), self.targets[chosen], weights
        if self.split_keys is not None:
            self.split_keys = self.split_keys[chosen]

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


def _all_examples(parts: Sequence[Examples]) -> Examples:
    """Without their weights, which shape no encoding."""
    targets = np.concatenate([part.targets for part in parts])
    return replace(
        parts[0], features=joined([part.features for part in parts]), targets=targets, weights=None
    )


class BaseMLP(BaseEstimator):
    model_: Model
    #: Whether an array may go straight to the model, with no names to compare.
    _takes_bare_arrays = False
    #: The calls to `partial_fit` so far, while they have too few rows to settle the encoding.
    _first_calls: Sequence[Examples] = ()
    # These are for an estimator that the first release pickled, which lacks the attributes. It took
    # an array of times for counts of its unit.
    metric: str | None = None
    report = False
    _follows_fit: bool | None = None
    _times_are_counts = True

    @property
    def oof_predictions_(self) -> NDArray[np.float64]:
        if "_held_out" not in self.__dict__:
            raise AttributeError("oof_predictions_ needs a fit that held rows out")
        count, rows, values = self._held_out
        predictions = np.full((count, values.shape[1]), np.nan)
        predictions[rows] = values
        return predictions.ravel() if values.shape[1] == 1 else predictions

    def gradients(self, X: Any) -> NDArray[np.float32]:
        """The derivatives of the predictions by the features, as `Model.gradients` gives them."""
        features = self._features_to_predict(X)
        device = "cpu" if self.device.startswith("cuda") else self.device
        return self.model_.gradients(features, device=device, threads=self.threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `model_` for `sprintnn.load`, the command and C++; or as ONNX or C, as `Model.save` does."""
        check_is_fitted(self)
        self.model_.save(path)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class, or its targets in their original units."""
        if self._takes_bare_arrays and type(X) is np.ndarray and self.device in HOST_DEVICES:
            predicted = self.model_._predict_few(X) if self.precision == "auto" else None
            if predicted is not None:
                return predicted
        values = self._values(X)
        return self.model_._decide(values)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _examples(self, X: Any, y: Any, sample_weight: Any, reset: bool, classes: Any = None) -> Examples:
        raise NotImplementedError

    def _features(self, X: Any, reset: bool, y: Any = "no_validation") -> Features:
        checked = X
        in_place = gpu_features(X)
        if in_place and in_place.axes and not self.network:
            in_place = None
        if reset:
            self._times_are_counts = False
        if self._times_are_counts and isinstance(X, np.ndarray) and X.dtype.kind in "Mm":
            warnings.warn(
                "This estimator takes times as counts, so give them in the unit that it was fitted on",
                stacklevel=5,
            )
            checked = X.astype(np.float32)
        if not in_place and not is_frame(checked) and not is_mixed_array(checked):
            on_cpu = on_host(checked)
            # The library finds infinite values, and says where.
            checked = check_array(
                on_cpu,
                accept_sparse="csr",
                dtype=float_type_for(on_cpu),
                order="C",
                ensure_all_finite=False,
                allow_nd=bool(self.network),
                estimator=self,
            )
        features = in_place or features_of(checked, not reset and not self.model_._takes_numbers)
        # scikit-learn refuses names that repeat, which the library numbers.
        names = [column.name for column in features.columns]
        with_names = X if hasattr(X, "columns") and len(set(names)) == len(names) else features.rows
        validate_data(self, with_names, y, reset=reset, skip_check_array=True)
        return features

    def _features_to_predict(self, X: Any) -> Features:
        check_is_fitted(self)
        return self._features(X, reset=False)

    def _values(self, X: Any) -> NDArray[Any]:
        features = self._features_to_predict(X)
        execution = {"device": self.device, "precision": self.precision, "threads": self.threads}
        return self.model_._values(features, execution, {})

    def _options(self, examples: Examples) -> dict[str, Any]:
        """Also moves the features to the host, if they are on a GPU that is not to be used."""
        options = library_options(self.get_params(deep=False), *examples.targets.shape)
        examples.features, device = examples.features.placed(self.device)
        return options | {"task": "regress" if examples.classes is None else "classify", "device": device}

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        split: Split,
        run: Callable[..., dict[str, Any]],
        **limits: Any,
    ) -> dict[str, Any]:
        # A fit that fails must not leave the last model behind the new data's names.
        for stale in ("model_", "leaderboard_", "report_", "feature_importances_", "_held_out"):
            self.__dict__.pop(stale, None)
        self._takes_bare_arrays = False
        examples = self._examples(X, y, sample_weight, reset=True)
        count = len(examples.targets)
        examples.split_keys = split.keys(count)
        origins = np.arange(count) if examples.weights is None else np.flatnonzero(examples.weights)
        examples.drop_weightless()
        all_rows_train = split.is_by_chance and self.early_stopping in ("auto", False)
        if len(examples.targets) < _FEWEST_ROWS_TO_FOLD and self.shuffle and all_rows_train:
            examples.merge_repeats()
        on_epoch = _print_epoch if self.verbose else None
        options = self._options(examples) | limits | {"report": bool(self.report)}
        if self.report:
            # The importances shuffle the rows on the host.
            examples.features, _ = examples.features.placed("cpu")
        if split.X_val is not None:
            options["read_validation"] = lambda core: self._validation_data(
                Model(core, examples.classes), split
            )
            options["validation_fraction"] = None if self.early_stopping else 0.0
        data = examples.dataset()
        if examples.split_keys is not None:
            data = _core.with_split_keys(data, examples.split_keys, split.times is not None)
        outcome = run(data, options, on_epoch)
        self._adopt(outcome["model"], examples)
        self._moments, self._follows_fit, self._first_calls = _NO_MOMENTS, True, ()
        self.n_iter_: int = outcome["epochs"]
        self.loss_: float = outcome["loss"]
        self.validation_: dict[str, float] = outcome["validation"]
        self.params_: dict[str, Any] = outcome["settings"]
        self.baseline_: dict[str, float] = outcome["baseline"]
        if outcome["held_out"] and split.X_val is None:
            rows, values = outcome["held_out"]
            self._held_out: tuple[int, NDArray[Any], NDArray[np.float64]] = count, origins[rows], values
        if outcome["report"]:
            self.report_: str = outcome["report"]
        if outcome["importances"] is not None:
            self.feature_importances_: NDArray[np.float64] = outcome["importances"]
        return outcome

    def _validation_data(self, untrained: Model, split: Split) -> _core.Dataset:
        """Reads the rows as a fitted estimator would, which this one is for the length of the call."""
        self.model_ = untrained
        try:
            return self._examples(split.X_val, split.y_val, None, False, untrained.classes).dataset(untrained)
        except ValueError as error:
            raise DataError(f"in X_val and y_val: {error}") from error
        finally:
            del self.model_

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> None:
        model = self.model_ if self.__sklearn_is_fitted__() else None
        examples = self._examples(X, y, sample_weight, model is None, classes)
        examples.drop_weightless()
        options = self._options(examples)
        passes = self.n_iter_ + 1 if model else 1
        if model and not self._first_calls:
            if self._follows_fit is None:
                self._follows_fit = self._moments[0] == 0
            self._pass_over([examples], model, self._moments, options)
        else:
            # The encoding is fitted again on all the rows so far, and their passes are repeated under it.
            calls = [*(self._first_calls if model else ()), examples]
            fresh = Model(_core.untrained_model(_all_examples(calls).dataset(), options), examples.classes)
            self._follows_fit = False
            self._pass_over(calls, fresh, _NO_MOMENTS, options)
            settled = sum(len(call.targets) for call in calls) >= _FEWEST_ROWS_TO_ENCODE
            self._first_calls = () if settled else [*calls[:-1], examples.copy()]
        self.n_iter_ = passes

    def _pass_over(
        self,
        calls: Sequence[Examples],
        model: Model,
        state: tuple[int, NDArray[np.float32]],
        options: dict[str, Any],
    ) -> None:
        """Changes the estimator only once every pass has succeeded."""
        core, (steps, moments) = model._core, state
        for examples in calls:
            core, steps, moments, loss = _core.train_further(
                core, steps, moments, bool(self._follows_fit), examples.dataset(model), options
            )
        self._adopt(core, calls[-1])
        self._moments, self.loss_ = (steps, moments), loss

    def _adopt(self, core: _core.Model, examples: Examples) -> None:
        self.model_ = Model(core, examples.classes)
        named = hasattr(self, "feature_names_in_")
        self._takes_bare_arrays = not named and self.model_.n_features == self.n_features_in_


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


def _print_epoch(
    setting: int, settings: int, network: int, networks: int, refitting: bool, epoch: int, loss: float
) -> None:
    place = f"Network {network} of {networks}"
    place += f" of setting {setting}" if settings > 1 else ""
    place += ", on all rows" if refitting else ""
    print(f"{place}, epoch {epoch}: loss {loss:.6g}", file=sys.stderr)

"""What the two estimators share."""

import os
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._attributes import FittedAttributes
from ._columns import is_frame, is_mixed_array
from ._errors import DataError
from ._examples import Examples, all_examples
from ._features import Features, features_of, float_type_for, gpu_features
from ._model import HOST_DEVICES, Model
from ._options import library_options, rate_ratio
from ._solvers import FULL_BATCH, unused_by_partial_fit, warn_of_no_effect
from ._splits import Split
from ._tensors import on_host

Estimator = TypeVar("Estimator", bound="BaseMLP")

#: Of fewer rows the library holds none out, unless it is told to.
_FEWEST_ROWS_TO_FOLD = 50
#: Fewer rows than this do not settle the encoding for `partial_fit`.
_FEWEST_ROWS_TO_ENCODE = 32
_NO_MOMENTS = (0, np.empty(0, np.float32))
#: A model that goes on learning has settled these.
_STRUCTURE = (
    *("hidden_layer_sizes", "activation", "network", "dropout", "members", "bins"),
    *("effort", "scaling", "periodic", "sigma", "input_dropout"),
)


class BaseMLP(FittedAttributes):
    #: Whether an array may go straight to the model, with no names to compare.
    _takes_bare_arrays = False
    #: The calls to `partial_fit` so far, while they have too few rows to settle the encoding.
    _first_calls: Sequence[Examples] = ()
    # These are for an estimator that the first release pickled, which lacks the attributes. It took
    # an array of times for counts of its unit.
    metric: str | None = None
    report = False
    _follows_fit: bool | None = None
    tol: float | None = None
    n_iter_no_change: float | None = None
    max_fun = 15000
    warm_start = False
    nesterovs_momentum = False
    power_t = 0.5
    beta_2 = 0.999
    epsilon = 1e-8
    effort = "auto"
    scaling = "auto"
    periodic: int | None = None
    sigma: float | None = None
    input_dropout: float | None = None
    _structure: dict[str, str] | None = None
    _seed: int | None = None
    _times_are_counts = True

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Takes the `locals()` of a constructor, whose signature scikit-learn reads."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def fit(
        self: Estimator,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        times: Any = None,
        dy_dx: Any = None,
    ) -> Estimator:
        """Trains a new model, or the fitted one under `warm_start`. It releases the GIL, and Ctrl-C ends it.

        It validates on `X_val` and `y_val`, on whole `groups`, or on the newest rows by `times`, if one of
        those is given. After `times` it trains again on all the rows.

        `dy_dx` holds derivatives to fit along with `y`, as (rows, features) or (rows, targets, features).
        They need the solver "lm", which then replaces the default one.
        """
        self._fit(X, y, sample_weight, Split(X_val, y_val, groups, times), _core.train, dy_dx)
        return self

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

    def _options(self, examples: Examples, has_validation_rows: bool = False) -> dict[str, Any]:
        """Also moves the features to the host, if they are on a GPU that is not to be used."""
        rows, targets = examples.targets.shape
        parameters = self.get_params(deep=False)
        if examples.derivatives is not None and self.solver == "adamw":
            parameters["solver"] = "lm"
        if parameters["solver"] in FULL_BATCH and examples.weights is not None:
            rows = examples.weights.sum()
        options = library_options(parameters, rows, targets, has_validation_rows)
        on_cpu = parameters["solver"] == "lm" and self.device == "auto"
        examples.features, device = examples.features.placed("cpu" if on_cpu else self.device)
        return options | {"task": "regress" if examples.classes is None else "classify", "device": device}

    def _forget_model(self, X: Any) -> None:
        """A fit that fails must not leave the last model behind the new data's names."""
        self.__dict__.pop("model_", None)
        self._takes_bare_arrays = False
        self._forget_epochs()
        self._structure = {name: repr(getattr(self, name)) for name in _STRUCTURE}
        self._float_type = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64

    def _warn_of_new_structure(self) -> None:
        changed = [
            name for name, text in (self._structure or {}).items() if repr(getattr(self, name)) != text
        ]
        warn_of_no_effect(changed, "on a model that goes on learning; fit a clone instead")

    def _warm_options(self, start: Model, examples: Examples) -> dict[str, Any]:
        """What replaces the options of a first fit."""
        self._warn_of_new_structure()
        before, now = start.classes, examples.classes
        if (
            before is not None
            and now is not None
            and not start._multilabel
            and not np.array_equal(before, now)
        ):
            # In scikit-learn's words, which its users' programs may look for.
            raise DataError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {before}, `y` has {now}"
            )
        options = dict.fromkeys(_STRUCTURE)
        # Another seed would hold out rows that the model has learnt.
        return options if isinstance(self.random_state, Integral) else options | {"random_state": self._seed}

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        split: Split,
        run: Callable[..., dict[str, Any]],
        dy_dx: Any = None,
        **limits: Any,
    ) -> dict[str, Any]:
        start = self.model_ if self.warm_start and self.__sklearn_is_fitted__() else None
        for stale in ("leaderboard_", "report_", "feature_importances_", "_held_out"):
            self.__dict__.pop(stale, None)
        if not start:
            self._forget_model(X)
        examples = self._examples(X, y, sample_weight, reset=not start)
        count = len(examples.targets)
        examples.split_keys = split.keys(count)
        if dy_dx is not None:
            examples.set_derivatives(dy_dx)
        origins = np.arange(count) if examples.weights is None else np.flatnonzero(examples.weights)
        examples.drop_weightless()
        all_rows_train = split.is_by_chance and self.early_stopping in ("auto", False)
        if len(examples.targets) < _FEWEST_ROWS_TO_FOLD and self.shuffle and all_rows_train and dy_dx is None:
            examples.merge_repeats()
        on_epoch = _print_epoch if self.verbose else None
        options = self._options(examples, split.X_val is not None) | limits | {"report": bool(self.report)}
        if run is _core.search and self.learning_rate_init is None:
            options["learning_rate_init"] = None
        if start:
            options |= self._warm_options(start, examples)
            run = partial(_core.fine_tune, start._core)
        if self.report or start:
            # The importances shuffle the rows on the host, and fine-tuning reads them there.
            examples.features, _ = examples.features.placed("cpu")
        if split.X_val is not None:
            options["read_validation"] = lambda core: self._validation_data(
                Model(core, examples.classes), split
            )
            options["validation_fraction"] = None if self.early_stopping else 0.0
        data = examples.dataset(start)
        if examples.split_keys is not None:
            data = _core.with_split_keys(data, examples.split_keys, split.times is not None)
        if examples.derivatives is not None:
            data = _core.with_derivatives(data, np.ascontiguousarray(examples.derivatives))
        outcome = run(data, options, on_epoch)
        self._adopt(outcome["model"], examples)
        self._moments, self._follows_fit, self._first_calls = _NO_MOMENTS, True, ()
        self._seed = options["random_state"]
        self._record_outcome(outcome, count, origins, split)
        if not outcome["converged"] and (
            self.solver == "lbfgs" or self.tol is not None or self.n_iter_no_change
        ):
            limits_to_raise = "max_iter or max_fun" if self.solver == "lbfgs" else "max_iter"
            message = f"The training reached its limit before it converged; raise {limits_to_raise}, or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return outcome

    def _record_outcome(
        self, outcome: dict[str, Any], count: int, origins: NDArray[Any], split: Split
    ) -> None:
        """`origins` has the places, among the `count` rows of X, of those that have any weight."""
        self._no_improvement_count, self._adaptive_share = 0, 1.0
        self._record_epochs(outcome["losses"], outcome["scores"], len(origins))
        self.n_iter_: int = len(outcome["losses"])
        self.loss_: float = outcome["loss"]
        self.validation_: dict[str, float] = outcome["validation"]
        self.params_: dict[str, Any] = outcome["settings"]
        if (ratio := rate_ratio(self.get_params(deep=False), len(self.model_.targets))) > 1:
            for settings in (self.params_, *(trial["params"] for trial in outcome.get("leaderboard", ()))):
                settings["learning_rate_init"] /= ratio
        self.baseline_: dict[str, float] = outcome["baseline"]
        if outcome["held_out"] and split.X_val is None:
            rows, values = outcome["held_out"]
            self._held_out: tuple[int, NDArray[Any], NDArray[np.float64]] = count, origins[rows], values
        if outcome["report"]:
            self.report_: str = outcome["report"]
        if outcome["importances"] is not None:
            self.feature_importances_: NDArray[np.float64] = outcome["importances"]

    def _validation_data(self, untrained: Model, split: Split) -> _core.Dataset:
        """Reads the rows as a fitted estimator would, which this one is for the length of the call."""
        fitted, self.model_ = self.__dict__.get("model_"), untrained
        try:
            return self._examples(split.X_val, split.y_val, None, False, untrained.classes).dataset(untrained)
        except ValueError as error:
            raise DataError(f"in X_val and y_val: {error}") from error
        finally:
            del self.model_
            if fitted:
                self.model_ = fitted

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> None:
        model = self.model_ if self.__sklearn_is_fitted__() else None
        if model:
            self._warn_of_new_structure()
        else:
            self._forget_model(X)
            warn_of_no_effect(unused_by_partial_fit(self.get_params(deep=False)), "in partial_fit")
        examples = self._examples(X, y, sample_weight, model is None, classes)
        examples.drop_weightless()
        options = self._options(examples)
        passes = self.n_iter_ + 1 if model else 1
        if model and not self._first_calls:
            if self._follows_fit is None:
                self._follows_fit = self._moments[0] == 0
            self._pass_over([examples], model, self._moments, getattr(self, "t_", 0), options)
        else:
            # The encoding is fitted again on all the rows so far, and their passes are repeated under it.
            calls = [*(self._first_calls if model else ()), examples]
            fresh = Model(_core.untrained_model(all_examples(calls).dataset(), options), examples.classes)
            self._follows_fit = False
            self._pass_over(calls, fresh, _NO_MOMENTS, 0, options)
            settled = sum(len(call.targets) for call in calls) >= _FEWEST_ROWS_TO_ENCODE
            self._first_calls = () if settled else [*calls[:-1], examples.copy()]
        self.n_iter_ = passes
        self._record_epochs([self.loss_], [], len(examples.targets))
        if self.verbose:
            print(f"Pass {passes}: loss {self.loss_:.6g}", file=sys.stderr)

    def _pass_over(
        self,
        calls: Sequence[Examples],
        model: Model,
        state: tuple[int, NDArray[np.float32]],
        rows_seen: int,
        options: dict[str, Any],
    ) -> None:
        """Changes the estimator only once every pass has succeeded."""
        core, (steps, moments) = model._core, state
        for examples in calls:
            share = self._rate_share(rows_seen)
            core, steps, moments, loss = _core.train_further(
                core, steps, moments, bool(self._follows_fit), share, examples.dataset(model), options
            )
            rows_seen += len(examples.targets)
        self._adopt(core, calls[-1])
        self._moments, self.loss_ = (steps, moments), loss

    def _adopt(self, core: _core.Model, examples: Examples) -> None:
        self.model_ = Model(core, examples.classes)
        named = hasattr(self, "feature_names_in_")
        self._takes_bare_arrays = not named and self.model_.n_features == self.n_features_in_


def _print_epoch(
    setting: int, settings: int, network: int, networks: int, refitting: bool, epoch: int, loss: float
) -> None:
    place = f"Network {network} of {networks}"
    place += f" of setting {setting}" if settings > 1 else ""
    place += ", on all rows" if refitting else ""
    print(f"{place}, epoch {epoch}: loss {loss:.6g}", file=sys.stderr)

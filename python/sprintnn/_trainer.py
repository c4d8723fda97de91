"""Further training of a model: a step at a time in the caller's own loop, or for whole epochs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import frame_columns, is_frame
from ._errors import DataError, OptionError
from ._features import Features
from ._model import Model
from ._splits import Split
from ._tensors import on_host

_FINE_TUNING_PARAMETERS = {
    *("solver", "learning_rate", "learning_rate_init", "momentum", "weight_decay", "loss", "metric"),
    *("max_iter", "batch_size", "validation_fraction", "shuffle", "random_state"),
    *("tol", "n_iter_no_change", "max_fun", "power_t", "beta_2", "epsilon"),
    *("device", "precision", "threads"),
}


class Trainer:
    """Goes on training a model, on rows that the caller supplies a step at a time.

    The model may be trained, loaded or imported, and is not changed. Its encoding of the inputs and outputs
    stays as it is, and each member of an ensemble learns from every row.

    Parameters
    ----------
    model : Model
        From `load`, or an estimator's `model_`.
    learning_rate : float, optional
        0.001 unless given, or 0.01 for SGD. It is also an attribute, which may be set between steps.
    optimizer : {"adamw", "adam", "sgd", "nesterov"}
    momentum : float
        SGD's momentum, and Adam's first decay rate.
    second_decay, epsilon : float, optional
        Adam's; 0.999 and 1e-8 unless given.
    weight_decay : float, optional
        0.01 for AdamW unless given, and otherwise 0. Biases do not decay.
    loss : str, optional
        As the command's `--loss`. Unless given, it is a cross-entropy for probabilities, the model's own
        deviance or quantiles, and otherwise "squared". For an imported network whose outputs are logits, give
        "cross-entropy" or "binary-cross-entropy".
    label_smoothing : float
    seed : int
        Of the dropout.
    device, precision, threads
        As for `Model`. "auto" takes a GPU if that should be faster over a thousand steps.
    """

    def __init__(
        self,
        model: Model,
        learning_rate: float | None = None,
        *,
        optimizer: str = "adamw",
        momentum: float = 0.9,
        second_decay: float | None = None,
        epsilon: float | None = None,
        weight_decay: float | None = None,
        loss: str | None = None,
        label_smoothing: float = 0.0,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
    ) -> None:
        _require_model(model)
        device = "cuda:0" if device == "cuda" else device
        self._core = _core.Trainer(
            model._core,
            {
                "learning_rate": learning_rate,
                "optimizer": optimizer,
                "momentum": momentum,
                "second_decay": second_decay,
                "epsilon": epsilon,
                "weight_decay": weight_decay,
                "loss": loss,
                "label_smoothing": label_smoothing,
                "seed": seed,
                "device": device,
                "precision": precision,
                "threads": threads,
            },
        )
        self._start = model
        # Rows that are on a GPU stay there only if the steps are sure to run on it.
        self._home = "cpu" if device == "auto" else device
        self._codes = _codes_of(model)

    @property
    def learning_rate(self) -> float:
        return self._core.learning_rate()

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._core.set_learning_rate(rate)

    def step(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Takes one step of the optimiser on all these rows.

        `X` is anything that `Model.predict` takes, and `y` has each row's label, or its targets in their
        original units. Returns the mean loss before the step, on the scaled targets. A `DataError` leaves the
        trainer as it was; after a `DivergenceError` its weights are lost.
        """
        data = self._dataset(X)
        weights = None if sample_weight is None else np.array(on_host(sample_weight), np.float32, ndmin=1)
        return self._core.step(data, _targets_for(self._start, self._codes, y), weights)

    def predict(self, X: Any) -> NDArray[Any]:
        """As `Model.predict`, under the present weights. On a GPU it has the steps' precision."""
        return self._start._decide(self._core.predict(self._dataset(X)))

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """As `Model.predict_proba`, under the present weights."""
        if self._start.classes is None:
            raise OptionError("a regression has no probabilities; use predict")
        return self._core.predict(self._dataset(X)).astype(np.float32)

    def model(self) -> Model:
        """A copy, which later steps leave alone."""
        return Model(self._core.model(), self._start.classes)

    def _dataset(self, X: Any) -> _core.Dataset:
        data = self._start._source(X)
        if isinstance(data, Features):
            data, _ = data.placed(self._home)
        return self._start._dataset(data, {})


def fine_tune(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    groups: Any = None,
    times: Any = None,
    **parameters: Any,
) -> Model:
    """Trains a copy of `model` for whole epochs, and keeps the best, as the command's `train --init` does.

    `X` and `y` are as for `Trainer.step`, and the arguments after them as for an estimator's `fit`. The
    `parameters` have the estimators' names: `solver`, `learning_rate` (the schedule), `learning_rate_init`
    (0.001 unless given), `momentum`, `weight_decay`, `metric`, `max_iter`, `batch_size`,
    `validation_fraction` (0 keeps the last epoch), `shuffle`, `random_state` (a number), `tol`,
    `n_iter_no_change`, `max_fun`, `power_t`, `beta_2`, `epsilon`, `device`, `precision` and `threads`. `loss`
    is as for `Trainer`.
    """
    _require_model(model)
    if unknown := parameters.keys() - _FINE_TUNING_PARAMETERS:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    split = Split(X_val, y_val, groups, times)
    codes = _codes_of(model)
    classes = [str(label) for label in model.describe().get("classes", [])]

    def with_targets(X: Any, y: Any, weights: Any = None) -> _core.Dataset:
        features = model._source(X)
        if isinstance(features, Features):
            features, _ = features.placed("cpu")
        targets = _targets_for(model, codes, y)
        columns = np.ascontiguousarray(targets.reshape(len(targets), -1).T)
        # Logits have a class for each row, and not a target for each output.
        names = model.targets if len(columns) == len(model.targets) else ["y"] * len(columns)
        shares = None if weights is None else np.array(on_host(weights), np.float32, ndmin=1)
        return _core.with_targets(model._dataset(features, {}), columns, names, classes, shares)

    data = with_targets(X, y, sample_weight)
    if (keys := split.keys(len(y))) is not None:
        data = _core.with_split_keys(data, keys, times is not None)
    if X_val is not None:
        parameters["read_validation"] = lambda _: with_targets(X_val, y_val)
    return Model(_core.fine_tune(model._core, data, parameters, None)["model"], model.classes)


def _require_model(model: Any) -> None:
    if not isinstance(model, Model):
        kind = type(model).__name__
        raise TypeError(f"model must be a Model, from load or an estimator's model_, not {kind}")


def _codes_of(model: Model) -> dict[Any, int]:
    """Each class's index. A file holds its labels as text, so "1" and 1 may be one class."""
    labels = [] if model.classes is None or model._multilabel else model.classes.tolist()
    return {key: code for code, label in enumerate(labels) for key in (str(label), label)}


def _targets_for(model: Model, codes: dict[Any, int], y: Any) -> NDArray[np.float64]:
    """Each row's code, or its numbers in the order of the model's targets."""
    values = np.asarray(on_host(y))
    if codes:
        try:
            return np.array([codes[label] for label in values.ravel().tolist()], np.float64)
        except KeyError as error:
            known = model.classes
            raise DataError(f"y has the label {error}, but the model's classes are {known}") from None
    wanted = model.targets
    names = frame_columns(y)[0] if is_frame(y) else []
    if sorted(map(str, names)) == sorted(wanted):
        values = values[:, [[*map(str, names)].index(name) for name in wanted]]
    if values.ndim > 1 and values[:1].size not in (1, len(wanted)):
        raise DataError(f"y has the shape {values.shape}, but the model has {len(wanted)} targets in a row")
    try:
        return np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"y must be numbers for this model: {error}") from None

"""Training a step at a time, inside the caller's own loop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import frame_columns, is_frame
from ._errors import DataError, OptionError
from ._features import Features
from ._model import Model
from ._tensors import on_host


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
    optimizer : {"adamw", "adam", "sgd"}
    momentum : float
        SGD's momentum, and Adam's first decay rate.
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
        weight_decay: float | None = None,
        loss: str | None = None,
        label_smoothing: float = 0.0,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(
                f"model must be a Model, from load or an estimator's model_, not {type(model).__name__}"
            )
        device = "cuda:0" if device == "cuda" else device
        self._core = _core.Trainer(
            model._core,
            {
                "learning_rate": learning_rate,
                "optimizer": optimizer,
                "momentum": momentum,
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
        labels = [] if model.classes is None or model._multilabel else model.classes.tolist()
        # A file holds its labels as text, so "1" and 1 may be one class.
        self._codes = {key: code for code, label in enumerate(labels) for key in (str(label), label)}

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
        return self._core.step(data, self._targets(y), weights)

    def predict(self, X: Any) -> NDArray[Any]:
        """As `Model.predict`, under the present weights."""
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

    def _targets(self, y: Any) -> NDArray[np.float64]:
        values = np.asarray(on_host(y))
        if self._codes:
            try:
                return np.array([self._codes[label] for label in values.ravel().tolist()], np.float64)
            except KeyError as error:
                known = self._start.classes
                raise DataError(f"y has the label {error}, but the model's classes are {known}") from None
        wanted = self._start.targets
        names = frame_columns(y)[0] if is_frame(y) else []
        if sorted(map(str, names)) == sorted(wanted):
            values = values[:, [[*map(str, names)].index(name) for name in wanted]]
        if values.ndim > 1 and values[:1].size not in (1, len(wanted)):
            raise DataError(
                f"y has the shape {values.shape}, but the model has {len(wanted)} targets in a row"
            )
        try:
            return np.ascontiguousarray(values, np.float64)
        except (TypeError, ValueError) as error:
            raise DataError(f"y must be numbers for this model: {error}") from None

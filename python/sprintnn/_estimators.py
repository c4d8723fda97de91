"""The scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from . import _core
from ._base import BaseMLP, Estimator
from ._errors import DataError, OptionError
from ._examples import Examples, checked_weights, target_names
from ._features import Features
from ._model import HOST_DEVICES
from ._options import SHARED_DOCUMENTATION
from ._solvers import FULL_BATCH
from ._splits import Split
from ._tensors import on_host


def _takes_batches(estimator: BaseMLP) -> bool:
    if estimator.solver in FULL_BATCH:
        title = "L-BFGS" if estimator.solver == "lbfgs" else "Levenberg-Marquardt"
        raise AttributeError(
            f"{title} needs all the rows in each step; use fit with warm_start, or another solver"
        )
    return True


class MLPClassifier(ClassifierMixin, BaseMLP):
    __doc__ = SHARED_DOCUMENTATION.format(
        summary="A neural network, or an ensemble of them, that predicts a class or several labels.",
        parameter="""class_weight : dict, "balanced" or None
        Multiplies the loss of each row of a class. "balanced" gives every class the same weight in all.""",
        attribute="""
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns. If y has several columns of 0 and 1, each is a
        label of its own, and these count them.""",
    )

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | None = None,
        activation: str | None = None,
        *,
        network: str | None = None,
        dropout: float | None = None,
        solver: str = "adamw",
        alpha: float | None = None,
        weight_decay: float | None = None,
        batch_size: int | str = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | None = None,
        max_iter: int | None = None,
        momentum: float = 0.9,
        beta_1: float = 0.9,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        members: int | None = None,
        bins: int | None = None,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        metric: str | None = None,
        report: bool = False,
        tol: float | None = None,
        n_iter_no_change: float | None = None,
        max_fun: int = 15000,
        warm_start: bool = False,
        nesterovs_momentum: bool = False,
        power_t: float = 0.5,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        effort: str = "auto",
        scaling: str = "auto",
        periodic: int | None = None,
        sigma: float | None = None,
        input_dropout: float | None = None,
    ) -> None:
        self._set_parameters(locals())

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self.model_.classes)

    @property
    def n_outputs_(self) -> int:
        return 1 if len(self.classes_) == 2 and not self.model_._multilabel else len(self.classes_)

    @available_if(_takes_batches)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> "MLPClassifier":
        """Makes one more pass over these rows, at a constant rate unless that is "invscaling" or "adaptive".

        Unless `fit` came before, the first call needs all the `classes`. The encoding is fixed by the first
        calls that have 32 rows between them.
        """
        if self.class_weight == "balanced":
            raise OptionError("partial_fit sees too few rows for class_weight='balanced'; give a dict")
        if self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise DataError(f"classes must stay {self.classes_.tolist()}")
            classes = self.classes_
        elif classes is None:
            raise OptionError("classes must be passed on the first call to partial_fit")
        self._partial_fit(X, y, sample_weight, np.unique(classes))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """Each row's probability of each of `classes_`."""
        if self._takes_bare_arrays and type(X) is np.ndarray and self.device in HOST_DEVICES:
            model = self.model_
            values: NDArray[np.float32] | None = model._core.predict_few(X, model._few_rows, False)
            if values is not None and self.precision == "auto":
                return values
        return self._values(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float32]:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _label_examples(self, features: Features, y: Any, sample_weight: Any) -> Examples:
        table = check_array(on_host(y), accept_sparse=True, dtype=None, input_name="y")
        answers = table.toarray() if hasattr(table, "toarray") else table
        if not np.isin(answers, (0, 1)).all():
            raise DataError(
                "a y of several columns must hold only 0 and 1; otherwise fit a model to each column"
            )
        if self.class_weight is not None:
            raise OptionError("class_weight is for one class a row; for several labels, use sample_weight")
        weights = checked_weights(features, answers, sample_weight)
        names = target_names(y, answers.shape[1])
        return Examples(features, answers.astype(np.float64), names, weights, np.arange(2))

    def _examples(self, X: Any, y: Any, sample_weight: Any, reset: bool, classes: Any = None) -> Examples:
        features = self._features(X, reset, y)
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
        if len(shape) == 2 and shape[1] > 1:
            return self._label_examples(features, y, sample_weight)
        labels = check_array(column_or_1d(on_host(y), warn=True), ensure_2d=False, dtype=None, input_name="y")
        weights = checked_weights(features, labels, sample_weight)
        check_classification_targets(labels)
        if classes is None:
            classes = np.unique(labels)
        elif unknown := set(np.unique(labels).tolist()) - set(classes.tolist()):
            raise DataError(f"y holds {sorted(unknown)}, and the classes are {classes.tolist()}")
        if len(classes) < 2:
            raise DataError(f"there is only one class, {classes.tolist()}; a classifier needs two or more")
        codes = np.searchsorted(classes, labels)
        if self.class_weight is not None:
            of_classes = self._class_weights(classes, np.bincount(codes, weights, len(classes)))
            weights = of_classes[codes] * (1 if weights is None else weights)
        return Examples(features, codes[:, None].astype(np.float64), target_names(y, 1), weights, classes)

    def _class_weights(self, classes: NDArray[Any], totals: NDArray[Any]) -> NDArray[np.float64]:
        if self.class_weight == "balanced":
            return 1 / np.where(totals > 0, totals, np.inf)
        given = self.class_weight
        if not isinstance(given, Mapping) or not all(0 <= weight < np.inf for weight in given.values()):
            raise OptionError(f"class_weight must be 'balanced' or a dict of weights from 0, not {given!r}")
        labels = classes.tolist()
        # A fold may lack a class; but a key that is none, beside a class without a key, is a slip.
        if given.keys() - labels and set(labels) - given.keys():
            raise DataError(f"class_weight names {list(given)}, but the classes are {labels}")
        return np.array([given.get(label, 1) for label in labels], np.float64)


class MLPRegressor(RegressorMixin, BaseMLP):
    __doc__ = SHARED_DOCUMENTATION.format(
        summary="A neural network, or an ensemble of them, that predicts one or more numbers.",
        parameter="""loss : str
        "squared_error", "absolute_error" or "huber", on standardised targets. "poisson", "gamma" and
        "tweedie:1.5" never predict below zero. With "quantile:0.1,0.5,0.9", `predict` gives a column for each
        quantile of each target, and they never cross. An expression in `prediction` and `target`, such as
        "abs(prediction - target)^1.5", has y's own units.
    target_transform : "log" or None
        Learns the logarithm of y. Predictions are still in its own units.""",
        attribute="",
    )
    #: For an estimator that the first release pickled.
    target_transform: str | None = None

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | None = None,
        activation: str | None = None,
        *,
        network: str | None = None,
        dropout: float | None = None,
        solver: str = "adamw",
        alpha: float | None = None,
        weight_decay: float | None = None,
        batch_size: int | str = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | None = None,
        max_iter: int | None = None,
        momentum: float = 0.9,
        beta_1: float = 0.9,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        members: int | None = None,
        bins: int | None = None,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
        device: str = "auto",
        precision: str = "auto",
        threads: int | None = None,
        loss: str = "squared_error",
        target_transform: str | None = None,
        metric: str | None = None,
        report: bool = False,
        tol: float | None = None,
        n_iter_no_change: float | None = None,
        max_fun: int = 15000,
        warm_start: bool = False,
        nesterovs_momentum: bool = False,
        power_t: float = 0.5,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        effort: str = "auto",
        scaling: str = "auto",
        periodic: int | None = None,
        sigma: float | None = None,
        input_dropout: float | None = None,
    ) -> None:
        self._set_parameters(locals())

    @property
    def n_outputs_(self) -> int:
        return len(self.model_.targets)

    @available_if(_takes_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "MLPRegressor":
        """Makes one more pass over these rows, at a constant rate unless that is "invscaling" or "adaptive".

        Unless `fit` came before, the encoding is fixed by the first calls that have 32 rows between them.
        """
        self._partial_fit(X, y, sample_weight)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for quantiles their mean D²: the share of a constant's pinball loss that they save."""
        predicted = self.predict(X)
        quantiles = self.model_.quantiles
        if not quantiles:
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        predicted = predicted.reshape(len(predicted), -1, len(quantiles))
        shares = [
            d2_pinball_score(y, predicted[:, :, index], sample_weight=sample_weight, alpha=quantile)
            for index, quantile in enumerate(quantiles)
        ]
        return float(np.mean(shares))

    def predict_interval(self, X: Any, share: float = 0.9) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The low and the high ends that hold this share of the targets; see `Model.predict_interval`."""
        features = self._features_to_predict(X)
        return self.model_.predict_interval(
            features, share, device=self.device, precision=self.precision, threads=self.threads
        )

    def spread(self, X: Any) -> NDArray[np.float32]:
        """The members' standard deviation for each value of `predict`, as `Model.spread` gives it."""
        features = self._features_to_predict(X)
        return self.model_.spread(
            features, device=self.device, precision=self.precision, threads=self.threads
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _examples(self, X: Any, y: Any, sample_weight: Any, reset: bool, classes: Any = None) -> Examples:
        features = self._features(X, reset, y)
        numbers = check_array(on_host(y), ensure_2d=False, dtype=np.float64, input_name="y")
        targets = numbers.reshape(len(numbers), -1)
        weights = checked_weights(features, targets, sample_weight)
        return Examples(features, targets, target_names(y, targets.shape[1]), weights)


def search(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    trials: int = 20,
    seconds: float | None = None,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    groups: Any = None,
    times: Any = None,
) -> Estimator:
    """Tries random layers, activations, dropout, rates, decays and epochs by cross-validation.

    Whatever `estimator` sets stays fixed. Trials that would end after `seconds` are given up, though one is
    always finished. Returns a fitted copy of `estimator` that averages the best trials. Its `leaderboard_`
    lists the trials, the best first, each with `params`, `screening`, `validation` and `in_model`. The last
    four arguments are those of `fit`.
    """
    if not isinstance(estimator, BaseMLP):
        raise TypeError(f"search takes one of sprintnn's estimators, not {type(estimator).__name__}")
    fitted: Estimator = clone(estimator)
    split = Split(X_val, y_val, groups, times)
    outcome = fitted._fit(X, y, sample_weight, split, _core.search, trials=trials, seconds=seconds)
    fitted.leaderboard_ = outcome["leaderboard"]
    return fitted

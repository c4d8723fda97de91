"""The estimators' parameters: what they mean, and the library's options that they become."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._errors import OptionError
from ._solvers import FULL_BATCH, in_effect, solver_options

SHARED_DOCUMENTATION = """{summary}

    X is an array, in which NaN is a missing value, a tensor in host memory or on a CUDA device, or a pandas,
    polars or Arrow frame that may also hold categories, text and dates. It needs no scaling. What is left
    at None or "auto" is chosen to suit the data. A parameter that the others leave without a use gives a
    warning.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, optional
        The widths; () is a linear model. Without this or `network`, a table gets a blend of
        unlike networks.
    activation : str, optional
        "relu", "leaky_relu", "tanh", "logistic", "gelu", "silu", "softplus", "sine", "elu", "selu", "mish",
        "hardswish", "gelu_tanh", "exp", "identity", a clamp with its bounds, such as "clamp:0:6", or an
        expression in z, such as "z + sin(z)^2".
    network : str, optional
        In place of those two and `dropout`, layers such as "conv:16:3,relu,maxpool:2,dense:64,relu"
        or "dense:64,relu,residual(dense:64,relu,dense:64),skip(dense:32,relu)".
        X may then be pictures, with or without an axis of channels.
    dropout : float, optional
        The share of each hidden layer's units that a step silences.
    solver : str
        "adamw", "adam", "sgd", "lbfgs" or "lm". L-BFGS takes all the rows in each step, and suits small,
        smooth problems. Unless told, it trains one layer of 100 units for up to 200 iterations, on all rows.
        Levenberg-Marquardt fits a smooth function without noise to many more digits, with a small network.
    alpha : float, optional
        scikit-learn's L2 penalty, on the scaled data. It turns "adamw" into "adam", and an "auto" batch
        into 200 rows.
    weight_decay : float, optional
        In place of `alpha`: AdamW's decay, or the other solvers' penalty on the mean loss.
    batch_size : int or "auto"
        The rows in a step.
    learning_rate : str
        How the rate changes: "one_cycle" and "cosine" span `max_iter`, and "constant" never changes.
        "invscaling" divides the rate by the rows seen to the power `power_t`, after each epoch. "adaptive"
        divides it by 5 wherever `tol` would end the training, until it is 1e-6 or less. "auto" is
        "one_cycle", or "constant" with `tol`, `n_iter_no_change` or `warm_start`.
    learning_rate_init : float, optional
        The peak rate. Under "invscaling", "adaptive" or an "auto" that is constant, it is 0.001 unless given,
        or 0.01 for SGD. For several labels, SGD's applies to the sum of their losses, as in scikit-learn.
    power_t : float
        For "invscaling".
    max_iter : int, optional
        The most epochs, or iterations of L-BFGS.
    tol, n_iter_no_change : float, int, optional
        If either is given, training ends after more than `n_iter_no_change` epochs in a row (10) that gain
        less than `tol` (1e-4): in `metric` if held-out rows choose the epoch, and otherwise in the loss.
        L-BFGS ends when no part of the gradient is above `tol`. Reaching `max_iter` first then gives a
        ConvergenceWarning.
    max_fun : int
        The most evaluations of the loss by L-BFGS.
    warm_start : bool
        Makes `fit` go on from the fitted model, with its layers and its encoding. The optimiser and the
        rate's schedule start afresh.
    momentum, nesterovs_momentum : float, bool
        SGD's momentum, and whether it is Nesterov's.
    beta_1, beta_2, epsilon : float
        Adam's decay rates, and what it adds to the root of the second moment.
    early_stopping : bool or "auto"
        Whether held-out rows choose the epoch to keep. "auto" holds some out if there are enough.
    validation_fraction : float
        The share held out if `early_stopping` is True.
    members : int, optional
        The networks whose predictions are averaged.
    bins : int, optional
        Scales each number robustly, and adds up to this many piecewise-linear bins.
    effort : str
        For that blend: "quick" tries up to 6 settings and "thorough" 16. "auto" is "thorough" with a GPU.
    scaling : str
        Of numbers: "standard", "robust" or "quantile". "auto" is "robust" with `bins`, else "standard".
    periodic, sigma : int, float, optional
        Gives each input a learned scale, and each number so many learned waves, whose first frequencies
        have the deviation `sigma` (0.3).
    input_dropout : float, optional
        The share of the first hidden layer's inputs that a step silences.
    shuffle : bool
        Whether each epoch takes the rows in a new order.
    random_state : int, RandomState or None
        With a number, the same data and device give a bit-identical model.
    verbose : bool
        Prints the epochs' losses to standard error.
    device : str
        "auto", "cpu", "cuda" or "cuda:N".
    precision : str
        "fp32", or "bf16" on a GPU. "auto" is "bf16" for training on a GPU, and otherwise "fp32".
    threads : int, optional
        Unless given, OMP_NUM_THREADS or every usable core.
    {parameter}
    metric : str, optional
        What chooses the epochs and the settings on the held-out rows: "log_loss", "accuracy" or "auc" for
        classes, and "rmse" or "mae" for numbers. Unless given, the log loss or the error of `loss`.
    report : bool
        Makes `fit` set `report_` and `feature_importances_`.

    Attributes
    ----------
    model_ : Model
        What was trained.{attribute}
    coefs_, intercepts_ : tuple of ndarray
        Read-only copies of each layer's weights, as (inputs, units), and biases, in the units of X and y.
        Only one chain of dense layers on plain numbers has them; an ensemble, for instance, does not.
    n_layers_, n_outputs_, out_activation_ : int, int, str
        As in scikit-learn: the inputs count as a layer, and two classes have one "logistic" output.
    n_iter_, loss_ : int, float
        The epochs, and the mean training loss of the one that was kept, on the scaled targets and without any
        penalty.
    loss_curve_, best_loss_, t_ : list, float, int
        The first member's loss in each epoch, the lowest of those unless `early_stopping` is True, and the
        rows of X times the epochs. They go on across warm starts and `partial_fit`.
    validation_scores_, best_validation_score_ : list, float
        Its accuracy or R² on the held-out rows after each epoch, and the highest; None without such rows.
    validation_, baseline_ : dict
        After `fit`, the scores of the model and of a constant prediction on the held-out rows, if there were
        any: "accuracy" and "log_loss", with "auc" and "average_precision" for two classes; or "rmse", "mae"
        and "r2", with "deviance", or "pinball_loss" and "coverage", under those losses.
    oof_predictions_ : ndarray
        For each row of X, the probabilities or values from the members that did not learn from it. NaN for a
        row that none held out.
    feature_importances_ : ndarray
        For each column of X, how much the error that the report plots grows when it is shuffled. Not
        set for pictures, or above 500 features.
    report_ : str
        An HTML page on the training.
    params_ : dict
        After `fit`, the first member's settings, with those that were left open filled in.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

_UNCHANGED = (
    "network",
    "dropout",
    "max_iter",
    "members",
    "metric",
    "bins",
    "effort",
    "scaling",
    "periodic",
    "sigma",
    "input_dropout",
    "weight_decay",
    "device",
    "precision",
    "threads",
)
_LIBRARY_NAMES = {"logistic": "sigmoid", "squared_error": "squared", "absolute_error": "absolute"}
_SCIKIT_LEARN_BATCH = 200


def library_options(
    given: dict[str, Any], rows: float, targets: int, has_validation_rows: bool
) -> dict[str, Any]:
    """`rows` is what the penalty `alpha` is spread over, unless a batch has fewer."""
    parameters = in_effect(given, has_validation_rows)
    options = {name: parameters[name] for name in _UNCHANGED} | solver_options(parameters)
    for name in ("activation", "loss"):
        options[name] = _LIBRARY_NAMES.get(parameters.get(name, ""), parameters.get(name))
    options["target_transform"] = parameters.get("target_transform")
    options["hidden_layer_sizes"] = _hidden_layers(parameters["hidden_layer_sizes"])
    options["shuffle"] = bool(parameters["shuffle"])
    options["batch_size"] = None if parameters["batch_size"] == "auto" else parameters["batch_size"]
    options["validation_fraction"] = _held_out_share(parameters)
    options["random_state"] = _seed(parameters["random_state"])
    if isinstance(options["learning_rate_init"], Real):
        options["learning_rate_init"] *= rate_ratio(given, targets)
    if parameters["alpha"] is not None:
        _add_penalty(options, parameters["alpha"], rows, targets)
    return options


def rate_ratio(parameters: dict[str, Any], targets: int) -> int:
    """Our loss of several labels is their mean, so SGD needs this much more than scikit-learn's rate."""
    return targets if "loss" not in parameters and parameters["solver"] in ("sgd", "nesterov") else 1


def _hidden_layers(sizes: Any) -> list[int] | None:
    if sizes is None:
        return None
    widths = list(sizes) if np.iterable(sizes) else [sizes]
    if not all(isinstance(width, Integral) and int(width) > 0 for width in widths):
        raise OptionError(f"hidden_layer_sizes must be whole numbers above 0, not {sizes!r}")
    # To the library, one layer of no width is a linear model.
    return widths or [0]


def _held_out_share(parameters: dict[str, Any]) -> Any:
    early_stopping = parameters["early_stopping"]
    if early_stopping not in ("auto", True, False):
        raise OptionError(f"early_stopping must be 'auto', True or False, not {early_stopping!r}")
    if early_stopping == "auto":
        return None
    return parameters["validation_fraction"] if early_stopping else 0.0


def _seed(random_state: Any) -> int:
    """A number gives the same model as the command's --seed."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _add_penalty(options: dict[str, Any], alpha: float, rows: float, targets: int) -> None:
    """scikit-learn adds alpha × weight to the gradient of a batch's summed loss."""
    if options["weight_decay"] is not None:
        raise OptionError("give alpha or weight_decay, not both")
    if not alpha >= 0:
        raise OptionError(f"alpha must be 0 or more, not {alpha!r}")
    if options["solver"] == "adamw":
        options["solver"] = "adam"
    if options["solver"] not in FULL_BATCH:
        if options["batch_size"] is None:
            options["batch_size"] = _SCIKIT_LEARN_BATCH
        rows = max(1, min(options["batch_size"], rows))
    # Its losses are sums over the targets, and ours are means. It halves squares and deviances.
    loss_ratio = {"squared": 2 / targets, "poisson": 2 / targets, None: 1 / targets}.get(options["loss"], 1)
    options["weight_decay"] = alpha * loss_ratio / rows

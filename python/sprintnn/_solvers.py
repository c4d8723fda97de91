"""The estimators' parameters that only some solvers use, and those that end a training early."""

import math
import warnings
from typing import Any

#: The library then reports every epoch, for `loss_curve_`, and still runs them all.
_ENDLESS_PATIENCE = 2**31 - 1
FULL_BATCH = ("lbfgs", "lm")
_DEFAULTS = {
    "momentum": 0.9,
    "nesterovs_momentum": False,
    "beta_1": 0.9,
    "beta_2": 0.999,
    "epsilon": 1e-8,
    "learning_rate": "auto",
    "learning_rate_init": None,
    "batch_size": "auto",
    "power_t": 0.5,
    "max_fun": 15000,
    "validation_fraction": 0.1,
}


def warn_of_no_effect(names: list[str], reason: str) -> None:
    """Not an error, since a grid search may pair any solver with any parameter."""
    if names:
        verb = "has" if len(names) == 1 else "have"
        warnings.warn(f"{', '.join(names)} {verb} no effect {reason}", UserWarning, stacklevel=2)


def in_effect(parameters: dict[str, Any], has_validation_rows: bool) -> dict[str, Any]:
    """With None for those that the others leave without a use."""
    solver = parameters["solver"]
    with_solver = f"with solver={solver!r}"
    uses = [
        (("momentum", "nesterovs_momentum"), solver in ("sgd", "nesterov"), with_solver),
        (("beta_1", "beta_2", "epsilon"), solver in ("adam", "adamw"), with_solver),
        (("learning_rate", "learning_rate_init", "batch_size"), solver not in FULL_BATCH, with_solver),
        (("power_t",), solver not in FULL_BATCH, with_solver),
        (("max_fun",), solver == "lbfgs", with_solver),
        (("power_t",), parameters["learning_rate"] == "invscaling", "unless learning_rate='invscaling'"),
        (("validation_fraction",), not has_validation_rows, "with X_val"),
        (
            ("validation_fraction",),
            parameters["early_stopping"] not in ("auto", False),
            "unless early_stopping=True",
        ),
    ]
    kept = dict(parameters)
    for names, is_used, reason in uses:
        if not is_used:
            warn_of_no_effect([name for name in names if kept[name] not in (_DEFAULTS[name], None)], reason)
            kept |= dict.fromkeys(names)
    return kept


def solver_options(parameters: dict[str, Any]) -> dict[str, Any]:
    """The library's options for parameters that `in_effect` gave."""
    options = {name: parameters[name] for name in ("beta_2", "epsilon", "power_t", "max_fun", "tol")}
    options["solver"] = "nesterov" if parameters["nesterovs_momentum"] else parameters["solver"]
    options["momentum"] = parameters["beta_1" if parameters["momentum"] is None else "momentum"]
    patience = parameters["n_iter_no_change"]
    may_stall = parameters["tol"] is not None or parameters["learning_rate"] == "adaptive"
    runs_on = parameters["solver"] == "lbfgs" or (not may_stall and parameters["solver"] != "lm")
    if patience == math.inf or (patience is None and runs_on):
        patience = _ENDLESS_PATIENCE
    return options | _rate_options(parameters, may_stall) | {"n_iter_no_change": patience}


def _rate_options(parameters: dict[str, Any], may_stall: bool) -> dict[str, Any]:
    schedule, rate = parameters["learning_rate"], parameters["learning_rate_init"]
    # A cycle must know the training's length.
    is_open = may_stall or parameters["n_iter_no_change"] is not None or parameters["warm_start"]
    if rate is None and (schedule in ("invscaling", "adaptive") or (schedule == "auto" and is_open)):
        # Those of `partial_fit`. Without a warm-up, a cycle's peak may diverge.
        rate = 1e-3 if parameters["solver"] in ("adam", "adamw") else 1e-2
    if schedule == "auto":
        schedule = "constant" if is_open else "one_cycle"
    return {"learning_rate": schedule, "learning_rate_init": rate}


def unused_by_partial_fit(parameters: dict[str, Any]) -> list[str]:
    """Those that are set, and that only `fit` heeds."""
    is_adaptive = parameters["learning_rate"] == "adaptive"
    is_set = {
        "max_iter": parameters["max_iter"] not in (None, 1),
        "early_stopping": parameters["early_stopping"] not in ("auto", False),
        "learning_rate": parameters["learning_rate"] == "cosine",
        "tol": parameters["tol"] is not None and not is_adaptive,
        "n_iter_no_change": parameters["n_iter_no_change"] is not None and not is_adaptive,
        "metric": parameters["metric"] is not None,
        "report": parameters["report"],
    }
    return [name for name, given in is_set.items() if given]

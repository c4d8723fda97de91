"""Differential equations, solved by a network that is trained to leave no residual."""

import json
import os
import re
import sys
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from . import _core
from ._errors import DataError
from ._model import Model


class Solution(Model):
    """A problem's model, with what the solver found. A file keeps only the model."""

    #: The root mean square of the equations' residuals, on fresh points.
    residual: float
    converged: bool
    unknowns: dict[str, float]
    #: Such as which faces `boundary` stood for, and what was left out of the data.
    notes: list[str]


def solve_pde(
    problem: Mapping[str, Any] | str | os.PathLike[str],
    *,
    time: float | None = None,
    iterations: int | None = None,
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    device: str = "auto",
    threads: int | None = None,
) -> Solution:
    """Solves a problem as `sprintnn pde` does, and warns if it has not converged.

    Parameters
    ----------
    problem : the path of a problem file, or a dict with its keys
    time, iterations, seed
        As the command's flags.
    report : path, optional
        Where to write an HTML page with the solution, the residual and the convergence.
    verbose : bool
        Prints the progress to standard error.
    """
    options = {"time": time, "iterations": iterations, "seed": seed, "report": report}
    execution = {"device": device, "threads": threads}
    watch = _print_progress if verbose else None
    if isinstance(problem, Mapping):
        outcome = _solve_mapping(problem, options | execution, watch)
    else:
        outcome = _core.solve_pde_file(problem, options | execution, watch)
    if not outcome["converged"]:
        warnings.warn(outcome["verdict"], RuntimeWarning, stacklevel=2)
    solution = Solution(outcome["model"])
    solution.residual, solution.converged = outcome["residual"], outcome["converged"]
    solution.unknowns, solution.notes = outcome["unknowns"], outcome["notes"]
    return solution


def _solve_mapping(problem: Mapping[str, Any], options: dict[str, Any], watch: Any) -> dict[str, Any]:
    """It goes through the file's reader, with a line for each key, so that the two are checked alike."""
    keys = [key for key, value in problem.items() if value is not None]
    text = "\n".join(f"{_as_toml(key)} = {_as_toml(problem[key])}" for key in keys)
    try:
        return _core.solve_pde_text(text, options, watch)
    except DataError as error:
        by_key = re.sub(
            r"^the problem, line (\d+)", lambda at: f"the problem, {keys[int(at[1]) - 1]!r}", str(error)
        )
        raise DataError(by_key) from None


def _as_toml(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return json.dumps(os.fspath(value), ensure_ascii=False)
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_toml(key)} = {_as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | np.ndarray):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    raise DataError(f"a problem holds texts, numbers, lists and dicts, and not {type(value).__name__}")


def _print_progress(iteration: int, residual: float) -> None:
    if iteration % 50 == 0:
        print(f"Iteration {iteration}: residual {residual:.2e}", file=sys.stderr)

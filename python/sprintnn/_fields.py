"""Neural fields: a picture or a volume, fitted as a function of its coordinates."""

import operator
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import DataError, Error, OptionError
from ._model import Model
from ._tensors import on_host


def fit_field(
    data: Any,
    *,
    network: str | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    report: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
) -> Model:
    """Fits a model to a picture or a volume, as `sprintnn field` does.

    Parameters
    ----------
    data : array, tensor, or the path of a PNG, JPEG or .npy file
        An array is (height, width) or (depth, height, width), and may have channels after those. Of three
        axes, a last one of up to 4 counts as channels.
    network, steps, batch_size, learning_rate, seed
        As the command's `--network`, `--steps`, `--batch`, `--lr` and `--seed`.
    report : path, optional
        Where to write an HTML page with the original, the fit and the error.
    verbose : bool
        Prints the progress and the final PSNR to standard error.

    The model's features are x, y and z from 0 to 1, at the centres of the cells; x runs along the last axis.
    It gives a PNG or JPEG file's values from 0 to 1, and an array's in their own units.
    """
    options: dict[str, Any] = {
        "network": network,
        "steps": steps,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
    }
    options |= {"seed": seed, "report": report}
    execution = {"device": device, "precision": precision, "threads": threads}
    watch = _printer() if verbose else None
    try:
        if isinstance(data, str | os.PathLike):
            core, psnr = _core.fit_field_file(data, options | execution, watch)
        else:
            core, psnr = _core.fit_field_array(_numbers(data), options | execution, watch)
    except Error as error:
        raise type(error)(str(error).replace("learning_rate_init", "learning_rate")) from None
    if verbose:
        print(f"PSNR over all the values: {psnr:.2f} dB", file=sys.stderr)
    return Model(core)


def render(
    model: Model,
    size: Sequence[int] | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
) -> NDArray[np.float32]:
    """A field's predictions at the centres of cells, shaped as the array that `fit_field` takes.

    `size` is (width, height) or (width, height, depth), and by default the size that it was fitted at.
    Without a depth, a volume gives its middle slice.
    """
    sides = [] if size is None else [operator.index(side) for side in np.atleast_1d(size)]
    if any(side < 1 for side in sides):
        raise OptionError(f"size must be above 0, not {size}")
    execution = {"device": device, "precision": precision, "threads": threads}
    shape, values = _core.render(model._core, sides, execution)
    return values.reshape(shape)


def _numbers(data: Any) -> NDArray[Any]:
    if np.ma.is_masked(data):
        raise DataError("the array has masked values, and a field needs a number in every cell; fill them")
    array = np.asarray(on_host(data))
    if array.dtype.kind not in "buif" or array.itemsize > 8:
        raise DataError(f"a field holds real numbers, not {array.dtype}; convert it to float32")
    return np.require(array, np.uint8 if array.dtype == bool else array.dtype.newbyteorder("="), ["C"])


def _printer() -> Callable[[int, int, float], None]:
    tenths = 0

    def show(done: int, steps: int, psnr: float) -> None:
        nonlocal tenths
        if 10 * done // steps > tenths:
            tenths = 10 * done // steps
            print(f"Step {done}/{steps}: PSNR {psnr:.2f} dB", file=sys.stderr)

    return show

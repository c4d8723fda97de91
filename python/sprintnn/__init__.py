"""Fast training and prediction for small neural networks, on CPUs and NVIDIA GPUs."""

from typing import TYPE_CHECKING, Any

from ._core import version as __version__
from ._equations import solve_pde
from ._errors import (
    DataError,
    DeviceError,
    DivergenceError,
    Error,
    FileError,
    OptionError,
    SingularMatrixError,
)
from ._fields import fit_field, render
from ._matrices import inv, matmul
from ._model import Model, load
from ._trainer import Trainer, fine_tune

if TYPE_CHECKING:
    from ._estimators import MLPClassifier, MLPRegressor, search

__all__ = [
    "DataError",
    "DeviceError",
    "DivergenceError",
    "Error",
    "FileError",
    "MLPClassifier",
    "MLPRegressor",
    "Model",
    "OptionError",
    "SingularMatrixError",
    "Trainer",
    "__version__",
    "fine_tune",
    "fit_field",
    "inv",
    "load",
    "matmul",
    "render",
    "search",
    "solve_pde",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and serving a model does not need it.
    if name not in __all__:
        raise AttributeError(f"module 'sprintnn' has no attribute {name!r}")
    from . import _estimators

    globals()[name] = getattr(_estimators, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

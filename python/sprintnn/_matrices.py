"""Products and inverses, with NumPy's rules for shapes."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._errors import DataError
from ._tensors import on_host


def matmul(a: ArrayLike, b: ArrayLike, *, device: str = "auto", threads: int | None = None) -> NDArray[Any]:
    """The product of two matrices, vectors or stacks of matrices, as `numpy.matmul` shapes it.

    The result is float32 if that type holds both factors' types, and otherwise float64. Factors of the
    result's type are read in place, whatever their strides.
    """
    first, second = _as_floats(a, b)
    if first.ndim == 0 or second.ndim == 0:
        raise DataError("matmul takes vectors and matrices; multiply by a number with *")
    left = first[None] if first.ndim == 1 else first
    right = second[:, None] if second.ndim == 1 else second
    if left.shape[-1] != right.shape[-2]:
        raise DataError(f"the shapes {first.shape} and {second.shape} cannot be multiplied")
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = stack + first.shape[-2:-1] + (second.shape[-1:] if second.ndim > 1 else ())
    if left.size == 0 or right.size == 0:
        return np.zeros(shape, left.dtype)
    product = np.empty(math.prod(shape), left.dtype)
    _core.matmul(_batch(left, stack), _batch(right, stack), product, {"device": device, "threads": threads})
    return product.reshape(shape)


def inv(a: ArrayLike, *, device: str = "auto", threads: int | None = None) -> NDArray[Any]:
    """The inverse of a matrix, or of each in a stack, in float32 or float64 as for `matmul`.

    Raises `SingularMatrixError`, which is a `numpy.linalg.LinAlgError`. Gives a `RuntimeWarning` if the
    condition number vouches for fewer than two digits of the result.
    """
    (matrix,) = _as_floats(a)
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise DataError(f"only square matrices have an inverse, and the shape is {matrix.shape}")
    result = np.empty(matrix.shape, matrix.dtype)
    if result.size == 0:
        return result
    options = {"device": device, "threads": threads}
    condition, in_doubt = _core.inverse(_batch(matrix, matrix.shape[:-2]), result, options)
    if in_doubt:
        message = f"the condition number is {condition:.1e}, so the inverse may have no correct digit"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return result


def _as_floats(*operands: ArrayLike) -> list[NDArray[Any]]:
    arrays = [np.asarray(on_host(operand)) for operand in operands]
    for array in arrays:
        if array.dtype.kind not in "biuf":
            raise DataError(f"a matrix must hold real numbers, not {array.dtype}")
    single = np.result_type(np.float32, *(array.dtype for array in arrays)) == np.float32
    return [np.require(array, np.float32 if single else np.float64, ["A"]) for array in arrays]


def _batch(matrices: NDArray[Any], stack: tuple[int, ...]) -> NDArray[Any]:
    if matrices.ndim == 2:
        return matrices[None]
    return np.broadcast_to(matrices, stack + matrices.shape[-2:]).reshape(-1, *matrices.shape[-2:])

"""Other libraries' tensors, through DLPack."""

import math
import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import DataError, DeviceError

# DLPack's codes for ordinary and pinned host memory, for a CUDA device, and for kinds of numbers.
_HOST_MEMORY = (1, 3)
_CUDA = 2
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_BFLOAT16 = (4, 16)
_DEFAULT_STREAM = 1


class GpuRows:
    """Float32 features that are used where they lie, on a GPU. `shape` is that of the flattened rows."""

    def __init__(self, tensor: _core.GpuTensor) -> None:
        self.tensor = tensor
        self.device = f"cuda:{tensor.ordinal}"
        self.shape = (tensor.shape[0], math.prod(tensor.shape[1:]))
        self.size = math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def to_host(self) -> NDArray[np.float32]:
        return np.require(_download(self.tensor).reshape(self.shape), np.float32, ["C", "A"])


def on_gpu(data: Any) -> _core.GpuTensor | None:
    """None unless `data` is a tensor on a CUDA device."""
    if isinstance(data, np.ndarray) or not hasattr(data, "__dlpack_device__"):
        return None
    kind, ordinal = data.__dlpack_device__()
    if kind != _CUDA:
        return None
    # PyTorch exports a tensor only while its GPU is the current one.
    torch = sys.modules.get("torch")
    with torch.cuda.device(ordinal) if torch and isinstance(data, torch.Tensor) else nullcontext():
        return _core.GpuTensor(data.__dlpack__(stream=_DEFAULT_STREAM))


def on_host(data: Any) -> Any:
    """Views another library's tensor as an array, or copies it from its GPU. Leaves anything else alone."""
    if isinstance(data, np.ndarray) or not hasattr(data, "__dlpack_device__"):
        return data
    if data.__dlpack_device__()[0] in _HOST_MEMORY:
        return np.from_dlpack(data)
    if tensor := on_gpu(data):
        return _download(tensor)
    raise DeviceError(
        "sprintnn takes tensors in host memory or on a CUDA device; move this one to the host first, with "
        ".cpu() in PyTorch or jax.device_get() in JAX"
    )


def _download(tensor: _core.GpuTensor) -> NDArray[Any]:
    code, bits = tensor.type
    if tensor.type == _BFLOAT16:
        return (_view(tensor, "u2").astype(np.uint32) << 16).view(np.float32)
    if code not in _KINDS or bits < 8:
        raise DataError(f"a tensor holds numbers of {bits} bits that NumPy lacks; convert it to float32")
    return _view(tensor, f"{_KINDS[code]}{bits // 8}")


def _view(tensor: _core.GpuTensor, dtype: str) -> NDArray[Any]:
    contents, offset, strides = tensor.download()
    return np.ndarray(tensor.shape, dtype, contents, offset, strides)

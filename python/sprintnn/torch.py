"""A PyTorch layer whose forward and backward passes are sprintnn's fused kernels."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import _core, _torch_operators
from ._errors import DataError, OptionError
from ._model import Model

__all__ = ["Network"]

_MOST_VALUES = 2**24


class Network(nn.Module):
    """A whole network as one layer, on the CPU or on an NVIDIA GPU.

    Parameters
    ----------
    inputs : int, or (channels, height, width)
    spec : str
        The hidden layers, as the command's `--network` spells them: "dense:64,relu,dense:64,relu".
    outputs : int
        The units of the linear layer that follows them.
    precision : "auto", "fp32" or "bf16"
        Of the products on a GPU. "auto" is bf16 under `torch.autocast`, and otherwise fp32, as it always is
        for `fourier` and `sine:omega`. The parameters, the outputs and the gradients are always float32.

    The parameters have the names of a model file, such as "layers.0.weight", and the shapes of `torch.nn`'s.
    They start from PyTorch's random seed, which also decides the dropout.
    """

    def __init__(
        self, inputs: int | Sequence[int], spec: str, outputs: int, *, precision: str = "auto"
    ) -> None:
        shape = [operator.index(size) for size in np.atleast_1d(inputs)]
        sizes = (*shape, math.prod(shape), operator.index(outputs))
        if len(shape) not in (1, 3) or not all(1 <= size <= _MOST_VALUES for size in sizes):
            raise OptionError(
                f"inputs must be a count or (channels, height, width), and outputs a count, each of 1 to "
                f"{_MOST_VALUES:,} values; they are {inputs} and {outputs}"
            )
        seed = int(torch.randint(2**62, (), device="cpu"))
        self._set_up(Model(_core.layer_model(shape, spec, outputs, seed)), precision)

    @classmethod
    def from_model(cls, model: Model, *, precision: str = "auto") -> "Network":
        """A layer with a copy of the model's weights, which takes features in the data's own units.

        It gives a regression's predictions, or else the scores before the softmax or the sigmoid. The model
        must be one network on numbers.
        """
        network = cls.__new__(cls)
        network._set_up(model, precision)
        return network

    def to_model(self, classes: Sequence[Any] | None = None) -> Model:
        """A `Model` with the present weights. Given `classes`, it takes the outputs for their scores."""
        model = self._kernels.model.with_weights(
            {name: self._tensor(name).detach().float().cpu() for name in self._names}
        )
        if classes is None:
            return model
        return Model(_core.as_classifier(model._core, [str(label) for label in classes]), np.array(classes))

    def forward(self, x: Tensor) -> Tensor:
        """`x` ends in the inputs, or in a picture's three axes. The axes before those are kept."""
        is_picture = bool(self._picture) and tuple(x.shape[-3:]) == self._picture
        if not is_picture and (x.dim() == 0 or x.shape[-1] != self.in_features):
            wanted = self._picture or (self.in_features,)
            raise DataError(f"the input's shape is {tuple(x.shape)}, and must end in {wanted}")
        flat = torch.cat([self._tensor(name).reshape(-1) for name in self._names])
        if flat.dtype != torch.float32 or x.dtype == torch.float64:
            raise DataError("sprintnn.torch.Network works in float32; call .float() on it and on its input")
        if flat.device != x.device:
            raise DataError(
                f"the input is on {x.device} and the network on {flat.device}; move one with .to()"
            )

        rows = x.reshape(-1, self.in_features).float()
        if self._source is not None:
            rows = (rows.index_select(1, self._source) - self._shift) * self._scale
        drops = self._drops and self.training
        key = torch.randint(2**31 - 1, (1,), dtype=torch.int32, device=x.device) if drops else None
        automatic = self.precision == "auto"
        bf16 = x.is_cuda and (torch.is_autocast_enabled("cuda") if automatic else self.precision == "bf16")
        y = _torch_operators.forward(rows, flat, key, self._kernels.number, self.out_features, bf16)
        if self._mean is not None:
            y = torch.addcmul(self._mean, y, self._deviation)
        if self._exponential:
            y = y.exp()
        return y.reshape(*x.shape[: -3 if is_picture else -1], self.out_features)

    def extra_repr(self) -> str:
        return f"inputs={self._picture or self.in_features}, outputs={self.out_features}"

    def _set_up(self, model: Model, precision: str) -> None:
        if precision not in ("auto", "fp32", "bf16"):
            raise OptionError(f"precision must be 'auto', 'fp32' or 'bf16', not {precision!r}")
        facts = _core.layer_facts(model._core)
        super().__init__()
        self.precision = "fp32" if precision == "auto" and facts["needs_float32"] else precision
        self.in_features = model.n_features
        self.out_features = len(facts["mean"])
        self._kernels = _torch_operators.Kernels(model)
        self._picture = tuple(facts["picture"])
        self._drops = facts["drops"]
        self._exponential = facts["exponential"]
        self._names = [name for name, _ in facts["parameters"]]
        weights = model.weights
        for name, learns in facts["parameters"]:
            self._register(name, torch.tensor(weights[name]), learns)

        # A scaling that changes nothing is left out, since each of its steps would be a kernel.
        in_order = facts["source"] == list(range(self.in_features))
        scales_inputs = not in_order or any(facts["shift"]) or set(facts["scale"]) != {1}
        scales_outputs = any(facts["mean"]) or set(facts["deviation"]) != {1}
        for name in ("source", "shift", "scale", "mean", "deviation"):
            needed = scales_outputs if name in ("mean", "deviation") else scales_inputs
            self.register_buffer(f"_{name}", torch.tensor(facts[name]) if needed else None, persistent=False)

    def _register(self, name: str, values: Tensor, learns: bool) -> None:
        group, number, role = name.split(".")
        if not hasattr(self, group):
            self.add_module(group, nn.ModuleDict())
        owners = getattr(self, group)
        if number not in owners:
            owners[number] = nn.Module()
        if learns:
            owners[number].register_parameter(role, nn.Parameter(values))
        else:
            owners[number].register_buffer(role, values)

    def _tensor(self, name: str) -> Tensor:
        group, number, role = name.split(".")
        return getattr(getattr(self, group)[number], role)

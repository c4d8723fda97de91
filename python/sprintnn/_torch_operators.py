"""The fused passes as operators of `torch.library`, which `torch.compile` can call."""

import itertools
import weakref
from typing import Any

import torch
from torch import Tensor

from . import _core
from ._errors import DeviceError
from ._model import Model

_ALIGNMENT = 16
_numbers = itertools.count()
# An operator takes only tensors and numbers, so it finds its kernels here.
_by_number: "weakref.WeakValueDictionary[int, Kernels]" = weakref.WeakValueDictionary()


class Kernels:
    """One module's plans and scratch memory, for each device and precision. A copy starts without any."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.number = next(_numbers)
        self._layers: dict[tuple[torch.device, bool, int], _core.Layer] = {}
        _by_number[self.number] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernels, (self.model,)

    def run(
        self, inputs: Tensor, bf16: bool, key: Tensor | None, second_order: bool = False, **arrays: Tensor
    ) -> None:
        device = inputs.device
        if device.type not in ("cpu", "cuda"):
            raise DeviceError(f"sprintnn runs on the CPU and on CUDA, and not on {device.type}")
        on_gpu = device.type == "cuda"
        threads = 1 if on_gpu else torch.get_num_threads()
        if (device, bf16, threads) not in self._layers:
            precision = "bf16" if bf16 else "fp32"
            self._layers[device, bf16, threads] = _core.Layer(
                self.model._core, str(device), precision, threads
            )
        self._layers[device, bf16, threads].run(
            rows=len(inputs),
            stream=torch.cuda.current_stream(device).cuda_stream if on_gpu else 0,
            inputs=inputs.data_ptr(),
            second_order=second_order,
            dropout_key=0 if key is None else key.data_ptr(),
            **{name: array.data_ptr() if array.numel() else 0 for name, array in arrays.items()},
        )


def _dense(tensor: Tensor) -> Tensor:
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % _ALIGNMENT else tensor


@torch.library.custom_op("sprintnn::forward", mutates_args=())
def forward(x: Tensor, flat: Tensor, key: Tensor | None, kernels: int, outputs: int, bf16: bool) -> Tensor:
    result = x.new_empty(len(x), outputs)
    if len(x):
        _by_number[kernels].run(_dense(x), bf16, key, parameters=_dense(flat), outputs=result)
    return result


@torch.library.custom_op("sprintnn::backward", mutates_args=())
def backward(
    x: Tensor, flat: Tensor, key: Tensor | None, seed: Tensor, kernels: int, bf16: bool, to_inputs: bool
) -> tuple[Tensor, Tensor]:
    by_inputs, by_parameters = _backward_shapes(x, flat, key, seed, kernels, bf16, to_inputs)
    if not len(x):
        return by_inputs, by_parameters.zero_()
    _by_number[kernels].run(
        _dense(x),
        bf16,
        key,
        parameters=_dense(flat),
        output_gradient=_dense(seed),
        parameter_gradient=by_parameters,
        input_gradient=by_inputs,
    )
    return by_inputs, by_parameters


@torch.library.custom_op("sprintnn::double_backward", mutates_args=())
def double_backward(
    x: Tensor, flat: Tensor, seed: Tensor, direction: Tensor, kernels: int, bf16: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients, by the first three, of the inputs' gradient times `direction`."""
    by_inputs, by_parameters, by_seed = _double_backward_shapes(x, flat, seed, direction, kernels, bf16)
    if not len(x):
        return by_inputs, by_parameters.zero_(), by_seed
    _by_number[kernels].run(
        torch.cat([x, direction], dim=1).contiguous(),
        bf16,
        None,
        second_order=True,
        parameters=_dense(flat),
        outputs=by_seed,
        output_gradient=_dense(seed),
        parameter_gradient=by_parameters,
        input_gradient=by_inputs,
    )
    return by_inputs, by_parameters, by_seed


def _forward_shape(
    x: Tensor, flat: Tensor, key: Tensor | None, kernels: int, outputs: int, bf16: bool
) -> Tensor:
    return x.new_empty(x.shape[0], outputs)


def _backward_shapes(
    x: Tensor, flat: Tensor, key: Tensor | None, seed: Tensor, kernels: int, bf16: bool, to_inputs: bool
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape if to_inputs else 0), flat.new_empty(flat.shape)


def _double_backward_shapes(
    x: Tensor, flat: Tensor, seed: Tensor, direction: Tensor, kernels: int, bf16: bool
) -> tuple[Tensor, Tensor, Tensor]:
    return x.new_empty(x.shape), flat.new_empty(flat.shape), seed.new_empty(seed.shape)


def _keep_kernels(ctx: Any) -> None:
    # The module may be gone before the backward pass. While PyTorch traces, the number may be a symbol.
    ctx.owner = _by_number[ctx.kernels] if isinstance(ctx.kernels, int) else None


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, flat, key, ctx.kernels, _, ctx.bf16 = inputs
    ctx.save_for_backward(x, flat, key)
    _keep_kernels(ctx)


def _differentiate(ctx: Any, seed: Tensor) -> tuple[Tensor | None, ...]:
    to_inputs = ctx.needs_input_grad[0]
    by_inputs, by_parameters = backward(*ctx.saved_tensors, seed, ctx.kernels, ctx.bf16, to_inputs)
    return by_inputs if to_inputs else None, by_parameters, None, None, None, None


def _save_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, flat, key, seed, ctx.kernels, ctx.bf16, ctx.to_inputs = inputs
    ctx.save_for_backward(x, flat, seed)
    ctx.drops = key is not None
    # A gradient that the loss does not hold then arrives as None.
    ctx.set_materialize_grads(False)
    _keep_kernels(ctx)


def _differentiate_twice(
    ctx: Any, direction: Tensor | None, of_parameters: Tensor | None
) -> tuple[Tensor | None, ...]:
    if of_parameters is not None:
        raise NotImplementedError(
            "sprintnn.torch.Network takes a loss that holds the gradient by its inputs, and not that by its "
            "parameters; use torch.nn for this"
        )
    if ctx.drops:
        raise NotImplementedError("sprintnn.torch.Network has no second derivatives under dropout; remove it")
    if direction is None or not ctx.to_inputs:
        return (None,) * 7
    by_inputs, by_parameters, by_seed = double_backward(*ctx.saved_tensors, direction, ctx.kernels, ctx.bf16)
    return by_inputs, by_parameters, None, by_seed, None, None, None


def _refuse_third_derivatives(ctx: Any, *gradients: Tensor) -> None:
    raise NotImplementedError(
        "sprintnn.torch.Network has no third derivatives, which a loss on second ones needs; use "
        "sprintnn.solve_pde, or torch.nn"
    )


forward.register_fake(_forward_shape)
forward.register_autograd(_differentiate, setup_context=_save)
backward.register_fake(_backward_shapes)
backward.register_autograd(_differentiate_twice, setup_context=_save_backward)
double_backward.register_fake(_double_backward_shapes)
double_backward.register_autograd(_refuse_third_derivatives)

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import (
    Derivative,
    Native,
    Operator,
    Plugin,
    conform,
    dense_layout,
    hookimpl,
    require_strided,
)

_KERNEL_TYPES = frozenset(
    {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64}
)


def add(x: Tensor, y: Tensor) -> Tensor:
    """x + y, with the broadcasting, type promotion and rounding of `torch.add`."""
    return torch.ops.ops_multimodal_fusion.add.default(x, y)


def _device(x: Tensor, y: Tensor) -> torch.device:
    if x.device == y.device or (y.is_cpu and y.dim() == 0):
        return x.device
    if x.is_cpu and x.dim() == 0:
        return y.device
    raise RuntimeError(
        f"add: takes tensors on one device, or a 0-d CPU tensor, got {x.device} and {y.device}"
    )


def _result_layout(x: Tensor, y: Tensor) -> Tensor:
    """A meta tensor, laid out like the first operand that needs no broadcast."""
    require_strided("add", x)
    require_strided("add", y)
    dtype = torch.result_type(x, y)
    try:
        shape = torch.broadcast_tensors(x, y)[0].shape
    except RuntimeError:
        raise RuntimeError(
            f"add: takes shapes that broadcast, got {tuple(x.shape)} and {tuple(y.shape)}"
        ) from None
    for operand in (x, y):
        if operand.shape == shape:
            return dense_layout(operand, dtype)
    return torch.empty(shape, dtype=dtype, device="meta")


def _empty(like: Tensor, device: torch.device) -> Tensor:
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=device)


def _fake(x: Tensor, y: Tensor) -> Tensor:
    return _empty(_result_layout(x, y), _device(x, y))


def _compute(
    native: Native, kernel: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor
) -> Tensor:
    if _alike(x, y) and x.dtype in _KERNEL_TYPES and native.serves(x):
        return kernel(x, y)
    device = _device(x, y)
    like = _result_layout(x, y)
    if like.dtype in _KERNEL_TYPES and native.serves(x if x.device == device else y, like.dtype):
        return kernel(_operand(x, like, device), _operand(y, like, device))
    if device.type == "npu":
        native.hand_over("add", str(like.dtype), to="torch_npu's add")
    return conform(torch.add(x, y), like)


def _operand(x: Tensor, like: Tensor, device: torch.device) -> Tensor:
    if x.device == device:
        return conform(x, like)
    # A 0-d CPU tensor. Copying it would make the host wait for the device; filling does not.
    return _empty(like, device).fill_(x.to(like.dtype).item())


def _alike(x: Tensor, y: Tensor) -> bool:
    """The common case, which needs no preparation."""
    return (
        x.dtype is y.dtype
        and x.layout is y.layout is torch.strided
        and x.shape == y.shape
        and ((x.is_cpu and y.is_cpu) or x.device == y.device)
        and x.is_contiguous()
        and y.is_contiguous()
    )


def _save(operands: tuple[Tensor, ...], result: Tensor) -> tuple[Any, ...]:
    """No tensors, so that operands and result may be changed in place, as after `torch.add`."""
    return [x.is_complex() for x in operands], result.shape, result.dtype, result.device


def _backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor, ...]:
    """Autograd itself sums each gradient over the broadcast dimensions, and casts it."""
    is_complex = saved[0]
    return tuple(gradient.real if any(is_complex) and not c else gradient for c in is_complex)


def _forward(saved: tuple[Any, ...], dx: Tensor | None, dy: Tensor | None) -> Tensor:
    _, shape, dtype, device = saved
    tangents = [tangent for tangent in (dx, dy) if tangent is not None]
    if len(tangents) == 2:
        return add(*tangents)
    return tangents[0].to(device, dtype).expand(shape).clone()


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    x = torch.tensor([1.0, -2.5]).to(device)
    return add(x, x), [2.0, -5.0]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    kernel = native.kernel("add(Tensor x, Tensor y) -> Tensor")
    operator = Operator(
        schema="add(Tensor x, Tensor y) -> Tensor",
        function=add,
        compute=partial(_compute, native, kernel),
        fake=_fake,
        derivative=Derivative(save=_save, backward=_backward, forward=_forward),
    )
    return Plugin(api=1, self_test=_self_test, native=native, operators=[operator])

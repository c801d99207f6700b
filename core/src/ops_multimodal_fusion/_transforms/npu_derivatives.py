"""Runs an operator's rules within the NPU's limits, so that no rule need know of them.

CANN has no product, `masked_fill` and much else for float64 or complex types. There a rule runs on
the host, as the operator did. The copies are differentiable, so higher orders follow.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._host.npu_formats import in_plain_format
from .._host.spec import Derivative

_HOST_TYPES = (torch.float64, torch.complex64, torch.complex128)


def _each(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)([_each(change, x) for x in value])
    return change(value) if isinstance(value, Tensor) else value


def _download(x: Tensor) -> Tensor:
    # torch_npu's copies to the host miss a lazy negation, and may conjugate twice.
    x = in_plain_format(x).resolve_neg()
    return x.conj().cpu().conj() if x.is_conj() else x.cpu()


def _upload(device: torch.device, x: Tensor) -> Tensor:
    # A copy between devices wants a contiguous tensor, and a tangent the layout of its result.
    x = x.resolve_conj().resolve_neg()
    if x.dim() > 1 and not x.is_contiguous() and x.mT.is_contiguous():
        return x.mT.to(device).mT
    return x.contiguous().to(device)


def _device_to_leave(arguments: tuple[Any, ...], result: Any) -> torch.device | None:
    results = result if isinstance(result, tuple | list) else [result]
    # A 0-d argument may be float64 beside a narrower result, and is then only cast.
    for x in (*results, *(x for x in arguments if isinstance(x, Tensor) and x.dim())):
        if isinstance(x, Tensor) and x.dtype in _HOST_TYPES and x.device.type == "npu":
            return x.device
    return None


def _is_float64_variable(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dtype is torch.float64 and x.requires_grad and not x.dim()


def _as_float64_number(gradient: Tensor | None) -> Tensor | None:
    """Autograd would cast it without naming a device, which torch_npu turns into float32."""
    if gradient is None or gradient.dtype is torch.float64:
        return gradient
    return gradient.sum().to(gradient.device, torch.float64)


def for_npu(derivative: Derivative) -> Derivative:
    def save(arguments: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
        device = None if derivative.stays_on_npu else _device_to_leave(arguments, result)
        numbers = [place for place, x in enumerate(arguments) if _is_float64_variable(x)]
        return device, numbers, *derivative.save(arguments, result)

    def run(rule: Callable[..., Any], saved: tuple[Any, ...], *given: Tensor | None) -> Any:
        device, arguments = saved[0], (saved[2:], *given)
        if device is None:
            return rule(*_each(in_plain_format, arguments))
        return _each(partial(_upload, device), rule(*_each(_download, arguments)))

    def backward(saved: tuple[Any, ...], *gradients: Tensor | None) -> tuple[Any, ...]:
        found = enumerate(run(derivative.backward, saved, *gradients))
        return tuple(_as_float64_number(x) if place in saved[1] else x for place, x in found)

    forward = partial(run, derivative.forward)
    return replace(derivative, save=save, backward=backward, forward=forward)

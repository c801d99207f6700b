"""The route to a declared kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._host.layout import conform
from .._host.libraries import Native
from .._host.spec import NAMESPACE, CppRoute, Derivative, Route
from . import operands
from .declaration import Declared

_INTEGERS = frozenset(
    {torch.bool, torch.int8, torch.int16, torch.int32, torch.int64}
    | {torch.uint8, torch.uint16, torch.uint32, torch.uint64}
)


def _torchs_layout(aten: str, arguments: tuple[Any, ...], dtype: torch.dtype) -> Tensor:
    def on_meta(x: Tensor) -> Tensor:
        return torch.empty_strided(x.shape, x.stride(), dtype=dtype, device="meta")

    return getattr(torch.ops.aten, aten).default(
        *(on_meta(x) if isinstance(x, Tensor) else x for x in arguments)
    )


def declared_route(
    aten: str,
    declared: Declared,
    native: Native,
    *,
    fixed: tuple[float, ...],
    devices: Sequence[str],
    saves: Sequence[str],
    adds_halves: bool,
    adds_derivative: bool,
    declines: Callable[..., str | None] | None,
    derivative: Derivative,
) -> Route:
    floats = operands.FLOATS
    follows_layouts = torch.Tag.pointwise in getattr(torch.ops.aten, aten).default.tags

    def split(arguments: tuple[Any, ...]) -> tuple[list[Tensor], list[Any]]:
        inputs = [x for x in arguments if isinstance(x, Tensor)]
        return inputs, [*(x for x in arguments if not isinstance(x, Tensor)), *fixed]

    def refusal(*arguments: Any) -> str | None:
        if not declared.scalars:
            for x in arguments:
                if not (x.is_cpu and x.dtype in floats):
                    break
            else:
                return None
        inputs, values = split(arguments)
        for scalar, value in zip(declared.scalars, values, strict=False):
            if not scalar.allows(value):
                return f"{scalar.name} is not from {scalar.min} to {scalar.max}"
        placed = [x for x in inputs if not (x.is_cpu and x.dim() == 0)] or inputs
        if any(x.device != placed[0].device for x in placed):
            return "the tensors are on different devices"
        others = {x.dtype for x in inputs} - floats - _INTEGERS
        dtype = others.pop() if others else operands.float_type(aten, inputs)
        if dtype in floats and native.serves(placed[0], dtype):
            return None
        problem = None if placed[0].is_cpu else native._npu_problem
        return problem or f"no kernel for {str(dtype).removeprefix('torch.')}"

    def compute(*arguments: Any) -> Tensor | str:
        if reason := refusal(*arguments):
            return reason
        inputs, values = split(arguments)
        if declines and (reason := declines(*inputs)):
            return reason
        if declines or not all(x.is_cpu for x in inputs):
            result = getattr(getattr(torch.ops, NAMESPACE), declared.name).default(*inputs, *values)
            if result.is_cpu and not all(x.is_contiguous() for x in inputs):
                return conform(result, _torchs_layout(aten, arguments, result.dtype))
            return result if follows_layouts else result.contiguous()
        # Cast as torch would, the call is one that C++ takes, and lays out as torch would.
        dtype = operands.float_type(aten, inputs)
        cast = (x.to(dtype) if isinstance(x, Tensor) else x for x in arguments)
        return getattr(torch.ops.aten, aten).default(*cast)

    in_cpp = CppRoute(name=declared.name, scalars=lambda: fixed, compute_casts=True)
    return Route(
        aten=aten,
        compute=compute,
        devices=devices,
        refusal=refusal,
        derivative=derivative if saves else None,
        saves=saves,
        adds_halves=adds_halves,
        adds_derivative=adds_derivative,
        cpp=CppRoute() if declines else in_cpp,
    )

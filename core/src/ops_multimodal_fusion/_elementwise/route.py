"""The route to a declared kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._host.libraries import Native
from .._host.spec import NAMESPACE, CppRoute, Derivative, Route
from . import operands
from .declaration import Declared

_INTEGERS = frozenset(
    {torch.bool, torch.int8, torch.int16, torch.int32, torch.int64}
    | {torch.uint8, torch.uint16, torch.uint32, torch.uint64}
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
    adds_derivative_in: str | None,
    ceiling: tuple[str, int] | None,
    ceiling_on_cpu: int | None,
    in_float64: Callable[..., Tensor | None] | None,
    unrounded: Callable[[], int],
    derivative: Derivative,
    slopes: Callable[[], Sequence[str]],
) -> Route:
    floats = operands.FLOATS
    capped, most = (declared.inputs.index(ceiling[0]), ceiling[1]) if ceiling else (-1, 0)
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
        if all(x.is_cpu for x in inputs):  # C++ has handed back only the output
            return getattr(torch.ops.aten, aten).default(*arguments)
        if ceiling and inputs[capped].is_cpu and inputs[capped].item() > most:
            return f"an input has an element above {most}"
        result = getattr(getattr(torch.ops, NAMESPACE), declared.name).default(*inputs, *values)
        return result if follows_layouts else result.contiguous()

    def for_cpp() -> tuple[float, ...]:
        """First the settings of omf/elementwise/cpu_route.h."""
        return unrounded(), capped, most if ceiling_on_cpu is None else ceiling_on_cpu, most, *fixed

    return Route(
        aten=aten,
        compute=compute,
        devices=devices,
        refusal=refusal,
        derivative=derivative if saves else None,
        saves=saves,
        adds_halves=adds_halves,
        adds_derivative=adds_derivative,
        adds_derivative_in=adds_derivative_in,
        in_float64=in_float64,
        cpp=CppRoute(name=declared.name, scalars=for_cpp, compute_casts=True, slopes=slopes),
    )

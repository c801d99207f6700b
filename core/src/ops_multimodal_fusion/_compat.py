"""`elementwise()`, for plugins whose kernel of one tensor and an order is written out by hand."""

from collections.abc import Callable

import torch
from torch import Tensor

from ._elementwise.operands import FLOATS, float_type
from ._host.layout import conform, dense
from ._host.libraries import Native
from ._host.spec import Derivative, Operator


def _chain_rule(slope: Callable[..., Tensor]) -> Derivative:
    return Derivative(
        save=lambda arguments, result: arguments,
        backward=lambda arguments, gradient: (gradient * slope(*arguments),),
        forward=lambda arguments, tangent: tangent * slope(*arguments),
    )


def elementwise(
    schema: str,
    *,
    native: Native,
    kernel: Callable[[Tensor, int], Tensor],
    portable: Callable[..., Tensor],
    function: Callable[..., Tensor] | None = None,
    order: Callable[..., int] = lambda: 0,
    slope: Callable[..., Tensor] | None = None,
) -> Operator:
    """An operator `name(Tensor x, ...)` that applies `kernel(x, order(...))` to each element.

    It is kept for plugins written for core 0.1. New ones use `Kernels`.

    `order` checks the arguments after `x` and picks the kernel's order. `portable(x, ...)` is the
    same function in torch's operators, for float32 and float64 on devices without our kernels.
    `slope(x, ...)` is its derivative, in differentiable operators.
    """
    name = schema.partition("(")[0]

    def compute(x: Tensor, *arguments: int) -> Tensor:
        chosen = order(*arguments)
        # The common case is spelt out, because each further call is a few percent of a small one.
        if not (x.dtype in FLOATS and x.layout is torch.strided and x.is_contiguous()):
            x = dense(x, float_type(name, [x]))
        if native.serves(x):
            return kernel(x, chosen)
        if x.device.type == "npu":
            native.hand_over(name, str(x.dtype), to="our CPU kernel")
            return conform(kernel(dense(x.cpu(), x.dtype), chosen).to(x.device), x)
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return portable(wide, *arguments).to(x.dtype)

    def fake(x: Tensor, *arguments: int) -> Tensor:
        order(*arguments)
        return torch.empty_like(x, dtype=float_type(name, [x]))

    return Operator(
        schema=schema,
        compute=compute,
        fake=fake,
        function=function,
        derivative=_chain_rule(slope) if slope else None,
        core_dims=0,
    )

"""The Python half of a real function of one tensor."""

from collections.abc import Callable

import torch
from torch import Tensor

from ._layout import conform, dense, require_strided
from ._native import Native
from ._spec import Derivative, Operator

_FLOATS = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64})


def _result_type(name: str, x: Tensor) -> torch.dtype:
    require_strided(name, x)
    dtype = x.dtype
    if dtype in _FLOATS:
        return dtype
    if dtype.is_floating_point or dtype.is_complex or x.is_quantized:
        raise RuntimeError(
            f"{name}: takes float16, bfloat16, float32, float64, integers or bool, got {dtype}"
        )
    return torch.get_default_dtype()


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

    `order` checks the arguments after `x` and picks the kernel's order. `portable(x, ...)` is the
    same function in torch's operators, for float32 and float64 on devices without our kernels.
    `slope(x, ...)` is its derivative, in differentiable operators.
    """
    name = schema.partition("(")[0]

    def compute(x: Tensor, *arguments: int) -> Tensor:
        chosen = order(*arguments)
        # The common case is spelt out, because each further call is a few percent of a small one.
        if not (x.dtype in _FLOATS and x.layout is torch.strided and x.is_contiguous()):
            x = dense(x, _result_type(name, x))
        if native.serves(x):
            return kernel(x, chosen)
        if x.device.type == "npu":
            native.hand_over(name, str(x.dtype), to="our CPU kernel")
            return conform(kernel(dense(x.cpu(), x.dtype), chosen).to(x.device), x)
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return portable(wide, *arguments).to(x.dtype)

    def fake(x: Tensor, *arguments: int) -> Tensor:
        order(*arguments)
        return torch.empty_like(x, dtype=_result_type(name, x))

    return Operator(
        schema=schema,
        compute=compute,
        fake=fake,
        function=function,
        derivative=_chain_rule(slope) if slope else None,
        core_dims=0,
    )

"""The `vmap` rule: the mapped dimension becomes one more leading dimension of a single call."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._spec import Operator


def _sample(argument: Any, dim: int | None) -> Any:
    """What the mapped function takes `argument` to be, as a meta tensor."""
    if not isinstance(argument, Tensor):
        return argument
    shape = [size for d, size in enumerate(argument.shape) if d != dim]
    return torch.empty(shape, dtype=argument.dtype, device="meta")


def vmap_rule(operator: Operator, overload: Any) -> Callable[..., Any]:
    def rule(info: Any, dims: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        pairs = list(zip(arguments, dims, strict=True))
        ranks = [a.dim() - (dim is not None) for a, dim in pairs if isinstance(a, Tensor)]
        dtype = None
        # The extra dimension must neither complete a matrix nor change how 0-d operands promote.
        if min(ranks) < operator.core_dims or (len(ranks) > 1 and min(ranks) == 0):
            dtype = operator.fake(*(_sample(*pair) for pair in pairs)).dtype

        def leading(argument: Any, dim: int | None) -> Any:
            if dtype and isinstance(argument, Tensor):
                argument = argument.to(dtype)
            if dim is None:
                return argument
            moved = argument.movedim(dim, 0)
            return moved[(slice(None), *[None] * (1 + max(ranks) - moved.dim()))]

        result = overload(*(leading(*pair) for pair in pairs))
        return result, (0,) * len(result) if isinstance(result, tuple) else 0

    return rule

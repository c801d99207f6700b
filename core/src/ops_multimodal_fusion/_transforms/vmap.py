"""`vmap` rules. With `core_dims`, the mapped dimension becomes a leading one of a single call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._elementwise.operands import common_type
from .._host.schema import has_tensor_list
from .._host.spec import Operator


def vmap_rule(operator: Operator, overload: Any) -> Callable[..., Any] | None:
    """None leaves the operator to torch, which loops."""
    if operator.vmap_rule:
        return operator.vmap_rule
    if operator.core_dims is not None:
        return partial(_one_call, operator, overload)
    # torch's loop refuses lists.
    return partial(_loop, overload) if has_tensor_list(_torch.schema_of(overload)) else None


def _loop(overload: Any, info: Any, dims: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if info.batch_size == 0:
        raise RuntimeError(f"{overload}: vmap has to loop here, and cannot over an empty dimension")

    def call(index: int) -> Any:
        sample = _torch.pytree.tree_map(
            lambda x, d: x if d is None else x.select(d, index), arguments, dims
        )
        return overload(*sample, **keywords)

    return _torch.pytree.tree_map(
        lambda *parts: torch.stack(parts), *map(call, range(info.batch_size))
    ), 0


def _one_call(
    operator: Operator, overload: Any, info: Any, dims: Any, /, *arguments: Any, **keywords: Any
) -> Any:
    pairs = zip(_torch.pytree.tree_leaves(arguments), _torch.pytree.tree_leaves(dims), strict=True)
    operands = [(x, dim) for x, dim in pairs if isinstance(x, Tensor)]
    ranks = [x.dim() - (dim is not None) for x, dim in operands]
    # The extra dimension must neither complete a matrix nor change how 0-d operands promote.
    if min(ranks) < (operator.core_dims or 0):
        return _loop(overload, info, dims, *arguments, **keywords)
    if min(ranks) == 0 and len({x.dtype for x, _ in operands}) > 1:
        dtype = common_type([_sample(*operand) for operand in operands])
        if dtype != common_type([x for x, _ in operands]):
            results = operator.fake(*_torch.pytree.tree_map(_sample, arguments, dims), **keywords)
            if any(result.dtype != dtype for result in _torch.pytree.tree_leaves(results)):
                return _loop(overload, info, dims, *arguments, **keywords)
            arguments = _torch.pytree.tree_map_only(Tensor, partial(_promoted, dtype), arguments)

    def leading(argument: Any, dim: int | None) -> Any:
        if dim is None:
            return argument
        moved = argument.movedim(dim, 0)
        return moved[(slice(None), *[None] * (1 + max(ranks) - moved.dim()))]

    return overload(*_torch.pytree.tree_map(leading, arguments, dims), **keywords), 0


def _sample(argument: Any, dim: int | None) -> Any:
    """What the mapped function takes `argument` to be, as a meta tensor."""
    if not isinstance(argument, Tensor):
        return argument
    shape = [size for d, size in enumerate(argument.shape) if d != dim]
    return torch.empty(shape, dtype=argument.dtype, device="meta")


def _promoted(dtype: torch.dtype, x: Tensor) -> Tensor:
    """Masks, and integers beside floats, have no say in the result's type and so keep theirs."""
    is_inexact = x.is_floating_point() or x.is_complex()
    return x.to(dtype) if is_inexact or torch.can_cast(dtype, x.dtype) else x

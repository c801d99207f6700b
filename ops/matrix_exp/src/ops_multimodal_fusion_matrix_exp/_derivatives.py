"""The derivatives of the exponential, of any order.

Each is linear and symmetric in its directions. Its adjoint in one of them is the same derivative,
with `a` and the other directions conjugated and transposed.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative

_ours = torch.ops.ops_multimodal_fusion


def blocks(top_left: Tensor, top_right: Tensor, bottom_left: Tensor) -> Tensor:
    """A matrix of four blocks, whose last is its first again."""
    own, above, below = torch.broadcast_tensors(top_left, top_right, bottom_left)
    return torch.cat([torch.cat([own, above], -1), torch.cat([below, own], -1)], -2)


def one_order_more(lower: Callable[..., Tensor], a: Tensor, *directions: Tensor) -> Tensor:
    """The derivative of `lower` along the last direction E: a block of it at [[A, E], [0, A]]."""
    n, zeros = a.shape[-1], torch.zeros_like(a)
    doubled = [blocks(x, zeros, zeros) for x in directions[:-1]]
    return lower(blocks(a, directions[-1], zeros), *doubled)[..., :n, n:].contiguous()


def derivative(a: Tensor, *directions: Tensor) -> Tensor:
    """Of the order that is their number."""
    if not directions:
        return _ours.matrix_exp.default(a)
    if len(directions) == 1:
        return _ours._matrix_exp_first.default(a, *directions)
    if len(directions) == 2:
        return _ours._matrix_exp_second.default(a, *directions)
    return one_order_more(derivative, a, *directions)


def _backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor, ...]:
    a, *directions = (x.mH for x in saved)
    others = (directions[:i] + directions[i + 1 :] for i in range(len(directions)))
    return derivative(a, *directions, gradient), *(derivative(a, *x, gradient) for x in others)


def _forward(saved: tuple[Any, ...], da: Tensor | None, *tangents: Tensor | None) -> Tensor:
    a, *directions = saved
    terms = [] if da is None else [derivative(a, *directions, da)]
    for i, tangent in enumerate(tangents):
        if tangent is not None:
            terms.append(derivative(a, *directions[:i], tangent, *directions[i + 1 :]))
    return sum(terms[1:], terms[0])


RULES = Derivative(
    save=lambda arguments, _: arguments, backward=_backward, forward=_forward, by_shard=True
)

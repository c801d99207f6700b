"""The derivatives of a triangular solve: T dx = db - dT x. Half types take them in float32."""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

from ._declared import MAX_ORDER

_OURS = torch.ops.ops_multimodal_fusion
_product, _widened = matrices.product, matrices.widened
Saved = tuple[Any, ...]


def _save(arguments: Saved, x: Tensor) -> Saved:
    """b's shape is kept only if it was broadcast, since a shard has another."""
    a, b, *options = arguments
    shape = None if b.shape == x.shape else b.shape
    return a, b if a.dtype in matrices.HALVES else x, shape, *options


def _system(saved: Saved) -> tuple[Tensor, Tensor]:
    """a and the solution x, which for half types is computed again."""
    a, other, _, *options = saved
    if a.dtype not in matrices.HALVES:
        return a, other
    return a.float(), _OURS.solve_triangular.default(a.float(), other.float(), *options)


def _read_part(a: Tensor, upper: bool, unitriangular: bool) -> Tensor:
    return a.triu(int(unitriangular)) if upper else a.tril(-int(unitriangular))


def _forward(saved: Saved, da: Tensor | None, db: Tensor | None) -> Tensor:
    (a, x), (upper, left, unitriangular) = _system(saved), saved[3:]
    if da is None:
        moved = torch.zeros_like(x)
    else:
        change = -_read_part(_widened(da), upper, unitriangular)
        moved = _product(change, x) if left else _product(x, change)
    moved = moved if db is None else moved + db
    return _OURS.solve_triangular.default(a, moved, upper, left, unitriangular).to(saved[0].dtype)


def pull_back(left: Tensor, right: Tensor, upper: bool, unitriangular: bool) -> Tensor:
    """What the kernel `_solve_triangular_backward` computes, in steps that have derivatives."""
    return _read_part(-_product(left, right), upper, unitriangular)


def _backward(saved: Saved, gradient: Tensor) -> tuple[Tensor, Tensor]:
    (a, x), (upper, left, unitriangular) = _system(saved), saved[3:]
    of_b = _OURS.solve_triangular.default(a.mH, _widened(gradient), not upper, left, unitriangular)
    is_final = matrices.suits_final_kernel(x, MAX_ORDER)
    rule = _OURS._solve_triangular_backward.default if is_final else pull_back
    first, second = (of_b, x.mH) if left else (x.mH, of_b)
    of_a = rule(first, second, upper, unitriangular).sum_to_size(a.shape)
    return of_a.to(gradient.dtype), of_b.sum_to_size(saved[2] or of_b.shape).to(gradient.dtype)


SOLVE = Derivative(save=_save, backward=_backward, forward=_forward, by_shard=True)

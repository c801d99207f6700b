"""The derivatives of x = P b at constant rank, where P is the pseudoinverse. P's own have b = I.

With r = b - A x, dx = P (db - dA x) + P Pᴴ dAᴴ r + (I - P A) dAᴴ Pᴴ x. The second term is zero at
full row rank, and the third at full column rank. There they are dropped, since in mixed units
their rounding would outweigh the first.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

_product, _widened = matrices.product, matrices.widened
_OURS = torch.ops.ops_multimodal_fusion


class _Problem:
    """Products are ordered so that none is m by m, and none leaves the range before the result."""

    def __init__(self, a: Tensor, b: Tensor | None, x: Tensor, inverse: Tensor, rank: Tensor):
        self.a, self.b, self.x, self.inverse = a, b, x, inverse
        self.has_residual, self.has_null_space = (
            (rank < side)[..., None, None] for side in a.shape[-2:]
        )
        top = a.detach().abs().amax((-2, -1), keepdim=True) if a.numel() else a.new_ones(())
        self.unit = top.where(top != 0, 1)
        self.gram = _product(inverse * self.unit, inverse.mH)  # P Pᴴ, times the unit

    def tangent(self, da: Tensor) -> Tensor:
        a, b, x, inverse = self.a, self.b, self.x, self.inverse
        moved, small = _product(inverse, da), da.mH / self.unit
        pulled = (small if b is None else _product(small, b)) - _product(_product(small, a), x)
        turned = _product(moved.mH, x)
        free = turned - _product(_product(inverse, a), turned)
        of_residual = _product(self.gram, pulled).where(self.has_residual, 0)
        return of_residual + free.where(self.has_null_space, 0) - _product(moved, x)

    def gradient(self, g: Tensor) -> Tensor:
        a, b, x, inverse = self.a, self.b, self.x, self.inverse
        small = g.mH / self.unit
        outer = _product(x, small)
        pulled = (small if b is None else _product(b, small)) - _product(a, outer)
        free = (outer - _product(outer, _product(inverse, a))).where(self.has_null_space, 0)
        of_residual = _product(pulled, self.gram).where(self.has_residual, 0)
        return of_residual + _product(inverse.mH * self.unit, free - outer.mH)


def _problem(a: Tensor, b: Tensor, x: Tensor, rcond: float | None) -> _Problem:
    if a.dtype in matrices.HALVES:  # the residual of a rounded x would have no digits
        a, b = a.float(), b.float()
        x = _OURS._lstsq_matrices.default(a, b, rcond)
    return _Problem(a, b, x, *_OURS._lstsq_inverse.default(a, rcond))


def _forward(saved: tuple[Any, ...], da: Tensor | None, db: Tensor | None) -> Tensor:
    problem = _problem(*saved)
    dx = torch.zeros_like(problem.x)
    if da is not None:
        dx = dx + problem.tangent(_widened(da))
    if db is not None:
        dx = dx + _product(problem.inverse, _widened(db))
    return matrices.column_major(dx).to(saved[0].dtype)


def _backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor, ...]:
    problem, g = _problem(*saved), _widened(gradient)
    found = problem.gradient(g), _product(problem.inverse.mH, g)
    return tuple(y.sum_to_size(x.shape).to(x.dtype) for x, y in zip(saved, found, strict=False))


def _of_inverse(a: Tensor, inverse: Tensor, rank: Tensor) -> _Problem:
    return _Problem(a, None, inverse, inverse, rank)


SOLUTION = Derivative(
    save=lambda arguments, x: (*arguments[:2], x, arguments[2]),
    backward=_backward,
    forward=_forward,
    by_shard=True,
)
INVERSE = Derivative(
    save=lambda arguments, results: (arguments[0], *results),
    backward=lambda saved, gradient, _: (_of_inverse(*saved).gradient(gradient),),
    forward=lambda saved, da: (_of_inverse(*saved).tangent(da), None),
)

"""The derivatives of cholesky_solve and cholesky_inverse. Half types take them in float32.

With A = L Lᴴ, A dx = db - (dL Lᴴ + L dLᴴ) x, and the inverse is the x of a constant identity. The
triangle that is not read has no gradient. The gradient of A is never formed, since it may leave the
range where that of L does not.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

_OURS = torch.ops.ops_multimodal_fusion
_product, _widened = matrices.product, matrices.widened
Saved = tuple[Any, ...]


def _lower(factor: Tensor, upper: bool) -> Tensor:
    return _widened(factor.mH if upper else factor).tril()


def _change_of_a(factor: Tensor, d_factor: Tensor, upper: bool) -> Tensor:
    half = _product(_lower(d_factor, upper), _lower(factor, upper).mH)
    return half + half.mH


def _gradient_of_factor(factor: Tensor, pulled: Tensor, upper: bool) -> Tensor:
    of_lower = -pulled.sum_to_size(factor.shape).tril()
    return (of_lower.mH.resolve_conj() if upper else of_lower).to(factor.dtype)


def _save_system(arguments: Saved, x: Tensor) -> Saved:
    """b's shape is kept only if it was broadcast, since a shard has another."""
    b, factor, upper = arguments
    shape = None if b.shape == x.shape else b.shape
    return b if x.dtype in matrices.HALVES else x, factor, upper, shape


def _solve(saved: Saved, b: Tensor) -> Tensor:
    return _OURS.cholesky_solve.default(_widened(b), _widened(saved[1]), saved[2])


def _solution(saved: Saved) -> Tensor:
    return _solve(saved, saved[0]) if saved[0].dtype in matrices.HALVES else saved[0]


def _solve_forward(saved: Saved, db: Tensor | None, d_factor: Tensor | None) -> Tensor:
    x, (_, factor, upper, _) = _solution(saved), saved
    if d_factor is None:
        moved = torch.zeros_like(x)
    else:
        moved = _product(-_change_of_a(factor, d_factor, upper), x)
    return _solve(saved, moved if db is None else moved + db).to(factor.dtype)


def _solve_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor, Tensor]:
    _, factor, upper, shape = saved
    of_b, x, lower = _solve(saved, gradient), _solution(saved), _lower(factor, upper)
    pulled = _product(of_b, _product(x.mH, lower)) + _product(x, _product(of_b.mH, lower))
    of_b = of_b.sum_to_size(shape or of_b.shape).to(gradient.dtype)
    return of_b, _gradient_of_factor(factor, pulled, upper)


def _inverse(saved: Saved) -> Tensor:
    factor, upper, inverse = saved
    if factor.dtype in matrices.HALVES:
        return _OURS.cholesky_inverse.default(factor.float(), upper)
    return inverse


def _inverse_forward(saved: Saved, d_factor: Tensor) -> Tensor:
    inverse, change = _inverse(saved), _change_of_a(saved[0], d_factor, saved[1])
    return matrices.column_major(-_product(_product(inverse, change), inverse)).to(d_factor.dtype)


def _inverse_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor]:
    (factor, upper, _), g = saved, _widened(gradient)
    inverted = _OURS._cholesky_inverse_factor.default(_lower(factor, upper))
    pulled = _product(_inverse(saved), _product(g + g.mH, inverted.mH))
    return (_gradient_of_factor(factor, pulled, upper),)


SOLVE = Derivative(
    save=_save_system, backward=_solve_backward, forward=_solve_forward, by_shard=True
)
INVERSE = Derivative(
    save=lambda arguments, inverse: (*arguments, inverse),
    backward=_inverse_backward,
    forward=_inverse_forward,
)

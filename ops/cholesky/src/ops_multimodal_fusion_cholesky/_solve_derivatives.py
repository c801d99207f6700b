"""The derivatives of cholesky_solve and cholesky_inverse. Half types take them in float32.

With A = L Lᴴ, A dx = db - (dL Lᴴ + L dLᴴ) x, and the inverse is the x of a constant identity. The
triangle that is not read has no gradient. The gradient of A is never formed, since it may leave the
range where that of L does not.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

from ._declared import MAX_ORDER

_OURS = torch.ops.ops_multimodal_fusion
_product, _widened = matrices.product, matrices.widened
Saved = tuple[Any, ...]


def _lower(factor: Tensor, upper: bool) -> Tensor:
    return _widened(factor.mH if upper else factor).tril()


def _change_of_a(factor: Tensor, d_factor: Tensor, upper: bool) -> Tensor:
    half = _product(_lower(d_factor, upper), _lower(factor, upper).mH)
    return half + half.mH


def _gradient_of_factor(pulled: Tensor, upper: bool) -> Tensor:
    of_lower = -pulled.tril()
    return of_lower.mH.resolve_conj() if upper else of_lower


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


def pull_back_solve(factor: Tensor, x: Tensor, of_b: Tensor, upper: bool) -> Tensor:
    """What the kernel `_cholesky_solve_backward` computes, in steps that have derivatives."""
    lower = _lower(factor, upper)
    pulled = _product(of_b, _product(x.mH, lower)) + _product(x, _product(of_b.mH, lower))
    return _gradient_of_factor(pulled, upper)


def _solve_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor, Tensor]:
    (_, factor, upper, shape), of_b = saved, _solve(saved, gradient)
    is_final = matrices.suits_final_kernel(gradient, MAX_ORDER)
    rule = _OURS._cholesky_solve_backward.default if is_final else pull_back_solve
    of_factor = rule(_widened(factor), _solution(saved), of_b, upper).sum_to_size(factor.shape)
    return of_b.sum_to_size(shape or of_b.shape).to(gradient.dtype), of_factor.to(factor.dtype)


def _inverse(saved: Saved) -> Tensor:
    factor, upper, inverse = saved
    if factor.dtype in matrices.HALVES:
        return _OURS.cholesky_inverse.default(factor.float(), upper)
    return inverse


def _inverse_forward(saved: Saved, d_factor: Tensor) -> Tensor:
    inverse, change = _inverse(saved), _change_of_a(saved[0], d_factor, saved[1])
    return matrices.column_major(-_product(_product(inverse, change), inverse)).to(d_factor.dtype)


def pull_back_inverse(factor: Tensor, inverse: Tensor, g: Tensor, upper: bool) -> Tensor:
    """What the kernel `_cholesky_inverse_backward` computes, in steps that have derivatives."""
    inverted = _OURS._cholesky_inverse_factor.default(_lower(factor, upper))
    return _gradient_of_factor(_product(inverse, _product(g + g.mH, inverted.mH)), upper)


def _inverse_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor]:
    factor, upper, _ = saved
    is_final = matrices.suits_final_kernel(gradient, MAX_ORDER)
    rule = _OURS._cholesky_inverse_backward.default if is_final else pull_back_inverse
    return (rule(_widened(factor), _inverse(saved), _widened(gradient), upper).to(factor.dtype),)


SOLVE = Derivative(
    save=_save_system, backward=_solve_backward, forward=_solve_forward, by_shard=True
)
INVERSE = Derivative(
    save=lambda arguments, inverse: (*arguments, inverse),
    backward=_inverse_backward,
    forward=_inverse_forward,
)

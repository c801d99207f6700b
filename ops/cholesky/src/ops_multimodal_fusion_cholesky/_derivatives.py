"""The derivatives of the Cholesky factor.

For a Hermitian da, dL = L Φ(L⁻¹ da L⁻ᴴ), where Φ keeps the lower triangle and halves the diagonal.
Any other da counts by its Hermitian part, so the gradient is Hermitian, as torch's is.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

_OURS = torch.ops.ops_multimodal_fusion
_product, _hermitian_part = matrices.product, matrices.hermitian_part


def _save(arguments: tuple[Any, ...], factor: Tensor) -> tuple[Any, ...]:
    # Rounding to a half type spoils the factor's inverse, so there it is computed again.
    return arguments if factor.dtype in matrices.HALVES else (factor, arguments[1])


def _factor(saved: Tensor, upper: bool) -> Tensor:
    return _OURS.cholesky.default(saved.float(), upper) if saved.dtype in matrices.HALVES else saved


def _lower_and_inverse(factor: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    lower = factor.mH if upper else factor
    return lower, _OURS._cholesky_inverse_factor.default(lower)


def _lower_half(x: Tensor) -> Tensor:
    """Φ."""
    return (x.tril() + x.tril(-1)) * 0.5


def _forward(saved: tuple[Any, ...], da: Tensor) -> Tensor:
    lower, inverse = _lower_and_inverse(_factor(*saved), saved[1])
    whitened = _product(_product(inverse, _hermitian_part(matrices.widened(da))), inverse.mH)
    moved = _product(lower, _lower_half(whitened))
    return matrices.column_major(moved.mH.resolve_conj() if saved[1] else moved).to(da.dtype)


def pull_back(factor: Tensor, gradient: Tensor, upper: bool) -> Tensor:
    """What the kernel `_cholesky_backward` computes, in steps that have derivatives."""
    lower, inverse = _lower_and_inverse(factor, upper)
    whitened = _lower_half(_product(lower.mH, (gradient.mH if upper else gradient).tril()))
    return _hermitian_part(_product(_product(inverse.mH, whitened), inverse))


def _backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor]:
    rule = pull_back if matrices.may_be_differentiated() else _OURS._cholesky_backward.default
    return (rule(_factor(*saved), matrices.widened(gradient), saved[1]).to(gradient.dtype),)


def _inverse_forward(saved: tuple[Any, ...], d_lower: Tensor) -> Tensor:
    (inverse,) = saved
    return matrices.column_major(-_product(_product(inverse, d_lower.tril()), inverse))


def _inverse_backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor]:
    adjoint = saved[0].mH
    return (-_product(_product(adjoint, gradient), adjoint).tril(),)


FACTOR = Derivative(save=_save, backward=_backward, forward=_forward)
INVERSE_FACTOR = Derivative(
    save=lambda _, inverse: (inverse,), backward=_inverse_backward, forward=_inverse_forward
)

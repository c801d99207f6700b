"""The derivatives of the Cholesky factor.

For a Hermitian da, dL = L Φ(L⁻¹ da L⁻ᴴ), where Φ keeps the lower triangle and halves the diagonal.
Any other da counts by its Hermitian part, so the gradient is Hermitian, as torch's is.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

_product, _hermitian_part = matrices.product, matrices.hermitian_part


def _save(arguments: tuple[Any, ...], factor: Tensor) -> tuple[Any, ...]:
    # Rounding to a half type spoils the factor's inverse, so there it is computed again.
    return arguments if factor.dtype in matrices.HALVES else (factor, arguments[1])


def _lower_and_inverse(saved: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    ours = torch.ops.ops_multimodal_fusion
    if saved.dtype in matrices.HALVES:
        saved = ours.cholesky.default(saved.float(), upper)
    lower = saved.mH if upper else saved
    return lower, ours._cholesky_inverse_factor.default(lower)


def _lower_half(x: Tensor) -> Tensor:
    """Φ."""
    return (x.tril() + x.tril(-1)) * 0.5


def _forward(saved: tuple[Any, ...], da: Tensor) -> Tensor:
    lower, inverse = _lower_and_inverse(*saved)
    whitened = _product(_product(inverse, _hermitian_part(matrices.widened(da))), inverse.mH)
    moved = _product(lower, _lower_half(whitened))
    return matrices.column_major(moved.mH.resolve_conj() if saved[1] else moved).to(da.dtype)


def _backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor]:
    lower, inverse = _lower_and_inverse(*saved)
    of_lower = matrices.widened(gradient.mH if saved[1] else gradient).tril()
    whitened = _lower_half(_product(lower.mH, of_lower))
    return (_hermitian_part(_product(_product(inverse.mH, whitened), inverse)).to(gradient.dtype),)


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

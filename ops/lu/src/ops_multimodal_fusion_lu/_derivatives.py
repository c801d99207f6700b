"""The derivatives of det, slogdet, inv and solve. Half types are differentiated in float32."""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

from ._declared import MAX_ORDER

_OURS = torch.ops.ops_multimodal_fusion
_product, _widened = matrices.product, matrices.widened
Saved = tuple[Any, ...]


def _inputs(arguments: Saved, _: Any) -> Saved:
    return arguments


def _per_matrix(x: Tensor) -> Tensor:
    return x[..., None, None]


def _inner(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum((-2, -1))


def _det_forward(saved: Saved, da: Tensor) -> Tensor:
    return _inner(_OURS._cofactors.default(_widened(saved[0])), da).to(da.dtype)


def _det_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor]:
    cofactors = _OURS._cofactors.default(_widened(saved[0]))
    return ((_per_matrix(gradient) * cofactors.conj()).to(gradient.dtype),)


def _size(a: Tensor) -> Tensor:
    size = matrices.detached(a).abs().amax((-2, -1), keepdim=True)
    return size.where(size > 0, torch.ones_like(size))


def _cofactors_forward(saved: Saved, da: Tensor) -> Tensor:
    """Each row of cofactors is linear in each other row of a, which holds at any rank.

    So the change is a sum over the n matrices that take one row from da, less that row's own
    cofactors. That costs n times the work, so larger matrices go by the inverse, and need one.
    """
    (a,) = saved
    n = a.shape[-1]
    if n > MAX_ORDER or n == 0:
        cofactors, inverse = _OURS._cofactors.default(a), _OURS.inv.default(a).mT
        moved = _product(_product(cofactors, da.mT), inverse)
        return (_per_matrix(_inner(inverse, da)) * cofactors - moved).contiguous()
    size_of_a, size_of_da = _size(a), _size(da)  # rows of unlike sizes would mislead the pivoting
    is_replaced = torch.diag_embed(torch.ones_like(a.detach()[..., 0].abs())).unsqueeze(-1) > 0
    mixed = torch.where(is_replaced, (da / size_of_da * size_of_a).unsqueeze(-3), a.unsqueeze(-3))
    total = _OURS._cofactors.default(mixed).masked_fill(is_replaced, 0).sum(-3)
    return (total / size_of_a * size_of_da).contiguous()


def _cofactors_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor]:
    """The determinant's second derivatives are symmetric."""
    return (_cofactors_forward(saved, gradient.conj()).conj().resolve_conj(),)


def _slogdet_forward(saved: Saved, da: Tensor) -> tuple[Tensor, Tensor]:
    a, sign = saved
    trace = _inner(_OURS.inv.default(_widened(a)).mT, da)
    if a.is_complex():
        return 1j * trace.imag * sign, trace.real.contiguous()
    return torch.zeros_like(sign), trace.to(a.dtype)


def _slogdet_backward(
    saved: Saved, of_sign: Tensor | None, of_logarithm: Tensor | None
) -> tuple[Tensor]:
    a, sign = saved
    weight = torch.zeros_like(sign) if of_logarithm is None else of_logarithm
    if a.is_complex() and of_sign is not None:
        weight = weight + 1j * (of_sign * sign.conj()).imag
    elif of_logarithm is None:
        return (torch.zeros_like(a),)
    return ((_per_matrix(weight) * _OURS.inv.default(_widened(a)).mH).to(a.dtype),)


def _save_inverse(arguments: Saved, inverse: Tensor) -> Saved:
    return arguments if inverse.dtype in matrices.HALVES else (inverse,)


def _inverse(saved: Saved) -> Tensor:
    return _OURS.inv.default(saved[0].float()) if saved[0].dtype in matrices.HALVES else saved[0]


def _inv_forward(saved: Saved, da: Tensor) -> Tensor:
    inverse = _inverse(saved)
    return matrices.column_major(-_product(_product(inverse, _widened(da)), inverse)).to(da.dtype)


def _inv_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor]:
    adjoint = _inverse(saved).mH
    return (-_product(_product(adjoint, _widened(gradient)), adjoint).to(gradient.dtype),)


def _save_system(arguments: Saved, x: Tensor) -> Saved:
    """b's shape is kept only if it was broadcast, since a shard has another."""
    a, b, _ = arguments
    return a, b if a.dtype in matrices.HALVES else x, None if b.shape == x.shape else b.shape


def _system(saved: Saved) -> tuple[Tensor, Tensor]:
    """a and the solution x, which for half types is computed again in float32."""
    a, other, _ = saved
    if a.dtype not in matrices.HALVES:
        return a, other
    return a.float(), _OURS._solve_matrices.default(a.float(), other.float())


def _solve_forward(saved: Saved, da: Tensor | None, db: Tensor | None) -> Tensor:
    a, x = _system(saved)
    moved = torch.zeros_like(x) if da is None else -_product(_widened(da), x)
    moved = moved if db is None else moved + db
    return _OURS._solve_matrices.default(a, moved).to(saved[0].dtype)


def _solve_backward(saved: Saved, gradient: Tensor) -> tuple[Tensor, Tensor]:
    a, x = _system(saved)
    of_b = _OURS._solve_matrices.default(a.mH, _widened(gradient))
    of_a = -_product(of_b, x.mH).sum_to_size(a.shape)
    return of_a.to(gradient.dtype), of_b.sum_to_size(saved[2] or of_b.shape).to(gradient.dtype)


DET = Derivative(
    save=_inputs, backward=_det_backward, forward=_det_forward, slope=("_cofactors", MAX_ORDER)
)
COFACTORS = Derivative(save=_inputs, backward=_cofactors_backward, forward=_cofactors_forward)
SLOGDET = Derivative(
    save=lambda arguments, results: (arguments[0], results[0]),
    backward=_slogdet_backward,
    forward=_slogdet_forward,
)
INV = Derivative(save=_save_inverse, backward=_inv_backward, forward=_inv_forward)
SOLVE = Derivative(
    save=_save_system, backward=_solve_backward, forward=_solve_forward, by_shard=True
)

"""Large and complex matrices, and devices without our kernels. Edge cases are as in the kernels."""

import math

import torch
from torch import Tensor


def _where_sound(x: Tensor, a: Tensor, info: Tensor | int = 0) -> Tensor:
    return x.where((a.isfinite().flatten(-2).all(-1) & (info == 0))[..., None, None], torch.nan)


def slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    """Exponents are summed apart, since large logarithms that cancel would leave their rounding."""
    sign, _, lu, _ = torch.ops.aten._linalg_slogdet(a)
    mantissas, exponents = lu.diagonal(0, -2, -1).abs().frexp()
    power = (exponents.sum(-1) - a.shape[-1]).to(mantissas.dtype)
    return sign, (2 * mantissas).log().sum(-1) + power * math.log(2)


def _is_lost(determinant: Tensor) -> Tensor:
    """Out of range, though perhaps only on the way, in a plain product of pivots."""
    return ~determinant.isfinite() | (determinant.abs() < torch.finfo(determinant.dtype).tiny)


def _doubled(a: Tensor) -> Tensor:
    return a.to(torch.promote_types(a.dtype, torch.float64))


def det(a: Tensor) -> Tensor:
    found = torch.linalg.det(a)
    if (lost := _is_lost(found)).any():
        sign, logarithm = torch.linalg.slogdet(_doubled(a[lost]))
        found[lost] = (sign * logarithm.exp()).to(a.dtype)
    return found


def inv(a: Tensor) -> Tensor:
    inverse, info = torch.linalg.inv_ex(a)
    return _where_sound(inverse, a, info)


def solve(a: Tensor, b: Tensor, as_vectors: bool) -> Tensor:
    lu, pivots, info = torch.linalg.lu_factor_ex(a)  # solve_ex might take b for vectors
    return _where_sound(torch.linalg.lu_solve(lu, pivots, b), a, info)


def _cofactors_by_svd(a: Tensor) -> Tensor:
    """adj(U S Vᴴ) = det(U Vᴴ) V adj(S) Uᴴ, where adj(S) has the products of all but one value."""
    u, s, vh = torch.linalg.svd(a.nan_to_num(0, 0, 0))
    one = torch.ones_like(s[..., :1])
    before = torch.cat([one, s[..., :-1]], -1).cumprod(-1)
    after = torch.cat([one, s.flip(-1)[..., :-1]], -1).cumprod(-1).flip(-1)
    phase = torch.linalg.det(u @ vh)[..., None, None]
    found = phase * (u * (before * after).unsqueeze(-2) @ vh).conj()
    is_zero = (a == 0).all(-1, keepdim=True).long()
    another_row_is_zero = is_zero.sum(-2, keepdim=True) > is_zero  # then exactly 0, not rounding
    return _where_sound(found.masked_fill(another_row_is_zero, 0), a)


def cofactors(a: Tensor) -> Tensor:
    """The determinant times the inverse is accurate at any condition, if they share factors."""
    n = a.shape[-1]
    lu, pivots, _ = torch.linalg.lu_factor_ex(a)
    swaps = (pivots != torch.arange(1, n + 1, device=a.device)).sum(-1)
    determinant = lu.diagonal(0, -2, -1).prod(-1) * (1 - swaps % 2 * 2)
    inverse = torch.linalg.lu_solve(lu, pivots, torch.eye(n, dtype=a.dtype, device=a.device))
    found = inverse.mT * determinant[..., None, None]
    lost = _is_lost(determinant) | ~found.isfinite().flatten(-2).all(-1)
    if lost.any():
        found[lost] = _cofactors_by_svd(_doubled(a[lost])).to(a.dtype)
    return found

"""The derivatives of svd and svdvals.

For a tall a = U diag(s) Vᴴ, split P = Uᴴ da V into its Hermitian part H and the rest K. Then

    ds = diag H,    Uᴴ dU = H / gaps + K / sums,    Vᴴ dV = H / gaps - K / sums,

with gaps_ij = s_j - s_i (the diagonal left out) and sums_ij = s_i + s_j. No singular value is
squared, so nothing overflows or underflows before the result does. Outside its own span, U moves by
da V / s, and the further columns of a full U move just enough to stay orthogonal to it. With
`select`, the factors are the selected ones, and the resolvent says how both move outside their
spans. The reverse rule is the adjoint of all this.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices, selection, ties

from ._tall import Tall, half_sums, has_pole_at_zero, restored

product, widened = matrices.product, matrices.widened

Factors = tuple[Tensor, Tensor, Tensor]


def _save(arguments: tuple[Any, ...], factors: Factors) -> tuple[Any, ...]:
    a, full_matrices, select = arguments
    # Rounding to a half type makes distinct singular values equal, so those are computed again.
    if a.dtype in matrices.HALVES:
        return arguments
    return None if select is None else a, full_matrices, select, *factors


def _like(saved: tuple[Any, ...], x: Tensor) -> Tensor:
    a = saved[0]
    return x.to(a.dtype) if a is not None and a.dtype in matrices.HALVES else x


def _tall_forward(tall: Tall, da: Tensor) -> Factors:
    u, thin, row, v = tall.u, tall.thin, tall.row, tall.v
    m, n = da.shape[-2:]
    moved = product(da, v)
    p = product(thin.mH, moved)
    gaps, sums, diagonal = ties.half_gaps(row), half_sums(row), ties.on_diagonal(row)
    quarter = p * 0.25
    common = ties.quotient(quarter + quarter.mH, gaps, ties.tied(row, gaps, tall.full[0]), diagonal)
    # The diagonal of a real K is zero, and off it a zero sum is a tie too.
    spoilt, filling = (matrices.is_tie(sums), torch.nan) if u.is_complex() else (diagonal, 1)
    opposed = (quarter - quarter.mH) / sums.masked_fill(spoilt, filling)
    du, dv = product(thin, common + opposed), product(v, common - opposed)
    if tall.select is not None:
        left, right = tall.toward_rest(moved, product(da.mH, thin))
        du, dv = du + left, dv + right
    elif m > n:
        outside = ties.quotient(moved - product(thin, p), row, matrices.is_tie(row))
        du = du + outside
        if u.shape[-1] > n:
            du = torch.cat([du, -product(thin, product(outside.mH, u.narrow(-1, n, m - n)))], -1)
    return du, torch.real(p.diagonal(0, -2, -1)), dv


def _svd_forward(saved: tuple[Any, ...], da: Tensor) -> tuple[Tensor, ...]:
    tall = restored(*saved)
    du, ds, dv = _tall_forward(tall, tall.oriented(da.to(tall.u.dtype)))
    if tall.is_adjoint:
        du, dv = dv, du
    # A tangent takes its result's layout, which for U and Vh is column-major.
    du, dvh = matrices.column_major(du), dv.conj().resolve_conj().contiguous().mT
    return tuple(_like(saved, x) for x in (du, ds.contiguous(), dvh))


def _tall_backward(
    tall: Tall, gu: Tensor | None, slopes: Tensor | None, gv: Tensor | None, dtype: torch.dtype
) -> Tensor:
    """For a loss of some vectors, computed in `dtype`."""
    u, thin, row, v = tall.u, tall.thin, tall.row, tall.v
    m, n, count = u.shape[-2], v.shape[-2], v.shape[-1]
    has_u, has_both = gu is not None, gu is not None and gv is not None
    gu, gv = torch.zeros_like(u) if gu is None else gu, torch.zeros_like(v) if gv is None else gv
    g_thin = gu.narrow(-1, 0, count)
    x, y = product(thin.mH, g_thin), product(v.mH, gv)
    common = torch.ops.ops_multimodal_fusion._svd_phase_checked(x, y) if u.is_complex() else x + y
    opposed = x - y
    common, opposed = (common - common.mH) * 0.25, (opposed - opposed.mH) * 0.25
    gaps, sums, diagonal = ties.half_gaps(row), half_sums(row), ties.on_diagonal(row)

    tied = zero_sums = idle_gaps = idle_sums = idle_outside = errors = None
    if not ties.are_all_apart(tall.full[0], from_zero=has_pole_at_zero(u, v)):
        tied, zero_sums = ties.tied(row, gaps, tall.full[0]), matrices.is_tie(sums)
        if slopes is None:
            errors = selection.columns(ties.rounding(*tall.full), tall.select)
            noise = ties.noise(g_thin, dtype) + ties.noise(gv, dtype)
            of_pairs = noise + noise.mT
            idle_gaps = ties.close(gaps, errors) & (common.abs() <= of_pairs)
            idle_sums = ties.close(sums, errors) & (opposed.abs() <= of_pairs)
    # The diagonal of the second turns a left vector's phase against its right one's.
    unneeded = None if u.is_complex() and has_both else diagonal
    p = ties.quotient(common, gaps, tied, diagonal, idle_gaps)
    moved = product(thin, p + ties.quotient(opposed, sums, zero_sums, unneeded, idle_sums))
    if slopes is not None:
        moved = moved + thin * slopes

    if tall.select is not None:
        left, right = tall.toward_rest(gu, gv, only_right=not has_u)
        return product(moved + left, v.mH) + product(thin, right.mH)
    if m > n and has_u:
        outside = g_thin - product(thin, x)
        if u.shape[-1] > n:
            further, g_further = u.narrow(-1, n, m - n), gu.narrow(-1, n, m - n)
            outside = outside - product(further, product(g_further.mH, thin))
        if errors is not None:
            noise = noise + ties.noise(gu[..., n:], dtype).sum(-1, keepdim=True)
            idle_outside = (row < 4 * errors) & (outside.abs() <= noise).all(-2, keepdim=True)
        moved = moved + ties.quotient(outside, row, matrices.is_tie(row), None, idle_outside)
    return product(moved, v.mH)


def _backward(
    saved: tuple[Any, ...], gu: Tensor | None, gs: Tensor | None, gvh: Tensor | None
) -> tuple[Tensor]:
    tall, slopes = restored(*saved), None if gs is None else widened(gs).unsqueeze(-2)
    if (given := gvh if gu is None else gu) is not None:
        gu, gv = None if gu is None else widened(gu), None if gvh is None else widened(gvh).mH
        if tall.is_adjoint:
            gu, gv = gv, gu
        gradient = _tall_backward(tall, gu, slopes, gv, given.dtype)
    else:
        assert slopes is not None
        gradient = product(tall.thin * slopes, tall.v.mH)
    return (_like(saved, tall.oriented(gradient).resolve_conj()),)


def _svdvals_forward(saved: tuple[Any, ...], da: Tensor) -> Tensor:
    tall = restored(*saved)
    moved = product(tall.oriented(da.to(tall.u.dtype)), tall.v)
    return _like(saved, torch.real((tall.u.conj() * moved).sum(-2)).contiguous())


SVD = Derivative(save=_save, backward=_backward, forward=_svd_forward)
SVDVALS = Derivative(
    save=lambda arguments, _: (*arguments, False, None),
    backward=lambda saved, gs: _backward(saved, None, gs, None),
    forward=_svdvals_forward,
)

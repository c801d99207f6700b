"""The derivatives of svd and svdvals.

For a tall a = U diag(s) Vᴴ, split P = Uᴴ da V into its Hermitian part H and the rest K. Then

    ds = diag H,    Uᴴ dU = H / gaps + K / sums,    Vᴴ dV = H / gaps - K / sums,

with gaps_ij = s_j - s_i (the diagonal left out) and sums_ij = s_i + s_j. No singular value is
squared, so nothing overflows or underflows before the result does. Outside its own span, U moves by
da V / s, and the further columns of a full U move just enough to stay orthogonal to it. A wide
matrix is handled as its adjoint. The reverse rule is the adjoint of all this. It leaves out a
quotient by zero if the loss uses none of the vectors which that quotient moves.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

from ._shapes import Factors

product, widened = matrices.product, matrices.widened


def _svd(a: Tensor, full_matrices: bool) -> Factors:
    return torch.ops.ops_multimodal_fusion.svd.default(widened(a), full_matrices)


def _save(arguments: tuple[Any, ...], factors: Factors) -> tuple[Any, ...]:
    # Rounding to a half type makes distinct singular values equal, so those are computed again.
    return arguments if arguments[0].dtype in matrices.HALVES else tuple(factors)


def _factors(saved: tuple[Any, ...]) -> Factors:
    return _svd(*saved) if saved[0].dtype in matrices.HALVES else saved


def _like(saved: tuple[Any, ...], x: Tensor) -> Tensor:
    return x.to(saved[0].dtype) if saved[0].dtype in matrices.HALVES else x


def _divisors(s: Tensor, is_complex: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The diagonal's mask, the gaps and half the sums, with 1 where no quotient is needed."""
    diagonal = torch.diag_embed(torch.ones_like(s)) > 0
    rows, columns = s.unsqueeze(-1), s.unsqueeze(-2)
    gaps, means = (columns - rows).masked_fill(diagonal, 1), columns * 0.5 + rows * 0.5
    return diagonal, gaps, means if is_complex else means.masked_fill(diagonal, 1)


def _zero_without_slope(x: Tensor, mask: Tensor) -> Tensor:
    """`x` with zeros under `mask`, through which a further derivative is NaN, not a wrong zero."""
    if not torch.is_grad_enabled():
        return x.masked_fill(mask, 0)
    return (x * 0).masked_fill(~mask, 1).sqrt().where(mask, x)


def _divide_at_ties(x: Tensor, gaps: Tensor, unused: Tensor) -> Tensor:
    """x / gaps for a reverse rule, but 0 at a tie where `unused`. Other ties give inf or NaN.

    For a pair of vectors, `unused` is `c & c.mT` with c from `unused_columns`. Testing x for zero
    would be wrong: x is also zero for a loss of V diag(w) Vᴴ, where the quotient's limit is not.
    A forward rule divides plainly, which spoils the tangents of the tied columns alone.
    """
    idle = unused & matrices.is_tie(gaps)
    return _zero_without_slope(x, idle) / gaps.masked_fill(idle, 1)


def _tall_forward(u: Tensor, s: Tensor, v: Tensor, da: Tensor) -> Factors:
    m, n = u.shape[-2], v.shape[-1]
    thin = u.narrow(-1, 0, n)
    moved = product(da, v)
    p = product(thin.mH, moved)
    diagonal, gaps, means = _divisors(s, u.is_complex())
    common = ((p + p.mH) * 0.5 / gaps).masked_fill(diagonal, 0)
    opposed = (p - p.mH) * 0.25 / means
    du = product(thin, common + opposed)
    if m > n:
        outside = (moved - product(thin, p)) / s.unsqueeze(-2)
        du = du + outside
        if u.shape[-1] > n:
            du = torch.cat([du, -product(thin, product(outside.mH, u.narrow(-1, n, m - n)))], -1)
    return du, torch.real(p.diagonal(0, -2, -1)), product(v, common - opposed)


def _svd_forward(saved: tuple[Any, ...], da: Tensor) -> tuple[Tensor, ...]:
    u, s, vh = _factors(saved)
    da = da.to(u.dtype)
    if da.shape[-2] >= da.shape[-1]:
        du, ds, dv = _tall_forward(u, s, vh.mH, da)
    else:
        dv, ds, du = _tall_forward(vh.mH, s, u, da.mH)
    # A tangent takes its result's layout, which for U and Vh is column-major.
    du, dvh = matrices.column_major(du), dv.conj().resolve_conj().contiguous().mT
    return tuple(_like(saved, x) for x in (du, ds.contiguous(), dvh))


def _tall_backward(u: Tensor, s: Tensor, v: Tensor, gu: Tensor, gv: Tensor) -> Tensor:
    """The part of the gradient that comes through the singular vectors."""
    m, n = u.shape[-2], v.shape[-1]
    unused_u, unused_v = matrices.unused_columns(gu), matrices.unused_columns(gv)
    unused_thin = unused_u.narrow(-1, 0, n)
    unused = unused_thin & unused_v
    pairs = unused & unused.mT
    thin, g_thin = u.narrow(-1, 0, n), gu.narrow(-1, 0, n)
    x, y = product(thin.mH, g_thin), product(v.mH, gv)
    common = torch.ops.ops_multimodal_fusion._svd_phase_checked(x, y) if u.is_complex() else x + y
    opposed = x - y
    diagonal, gaps, means = _divisors(s, u.is_complex())
    p = _divide_at_ties((common - common.mH) * 0.5, gaps, pairs).masked_fill(diagonal, 0)
    if u.is_complex():  # the diagonal turns a left vector's phase against its right one's
        pairs = pairs | (diagonal & (unused_thin | unused_v))
    p = p + _divide_at_ties((opposed - opposed.mH) * 0.25, means, pairs)
    moved = product(thin, p)
    if m > n:
        outside = g_thin - product(thin, x)
        if u.shape[-1] > n:
            further, g_further = u.narrow(-1, n, m - n), gu.narrow(-1, n, m - n)
            outside = outside - product(further, product(g_further.mH, thin))
            unused_thin = unused_thin & unused_u.narrow(-1, n, m - n).all(-1, keepdim=True)
        moved = moved + _divide_at_ties(outside, s.unsqueeze(-2), unused_thin)
    return product(moved, v.mH)


def _through_values(u: Tensor, s: Tensor, vh: Tensor, gs: Tensor) -> Tensor:
    gs, rank = widened(gs), gs.shape[-1]
    if torch.is_grad_enabled():
        # A weight of zero hides its vectors from the second derivative, which needs them if the
        # weight moves, as that of sum(S²) does at S = 0.
        is_square = u.shape[-2] == vh.shape[-1]
        loose = matrices.is_tie(_divisors(s, False)[1]).any(-1)
        if u.is_complex() or not is_square:
            loose = loose | matrices.is_tie(s)
        gs = _zero_without_slope(gs, loose & (gs == 0))
    return product(u.narrow(-1, 0, rank) * gs.unsqueeze(-2), vh.narrow(-2, 0, rank))


def _svd_backward(
    saved: tuple[Any, ...], gu: Tensor | None, gs: Tensor | None, gvh: Tensor | None
) -> tuple[Tensor]:
    u, s, vh = _factors(saved)
    terms = [] if gs is None else [_through_values(u, s, vh, gs)]
    if gu is not None or gvh is not None:
        gu = torch.zeros_like(u) if gu is None else widened(gu)
        gvh = torch.zeros_like(vh) if gvh is None else widened(gvh)
        if u.shape[-2] >= vh.shape[-1]:
            terms.append(_tall_backward(u, s, vh.mH, gu, gvh.mH))
        else:
            terms.append(_tall_backward(vh.mH, s, u, gvh.mH, gu).mH.resolve_conj())
    return (_like(saved, sum(terms[1:], terms[0])),)


def _svdvals_backward(saved: tuple[Any, ...], gs: Tensor) -> tuple[Tensor]:
    return (_like(saved, _through_values(*_svd(saved[0], False), gs)),)


def _svdvals_forward(saved: tuple[Any, ...], da: Tensor) -> Tensor:
    u, _, vh = _svd(saved[0], False)
    moved = product(da.to(u.dtype), vh.mH)
    return _like(saved, torch.real((u.conj() * moved).sum(-2)).contiguous())


SVD = Derivative(save=_save, backward=_svd_backward, forward=_svd_forward)
SVDVALS = Derivative(
    save=lambda arguments, _: arguments, backward=_svdvals_backward, forward=_svdvals_forward
)

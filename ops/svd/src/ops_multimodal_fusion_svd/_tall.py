"""A decomposition as the derivatives see it: that of a tall matrix, or of a wide one's adjoint."""

from typing import NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, selection, ties

product = matrices.product
_ours = torch.ops.ops_multimodal_fusion


class Tall(NamedTuple):
    a: Tensor | None
    u: Tensor
    thin: Tensor  # u without the further columns of full_matrices
    row: Tensor
    v: Tensor
    full: tuple[Tensor, Tensor, Tensor]  # row, thin and v before any selection, as constants
    select: list[int] | None
    is_adjoint: bool

    def oriented(self, x: Tensor) -> Tensor:
        """From the shape of the user's matrix to the tall one, or back."""
        return x.mH if self.is_adjoint else x

    def toward_rest(self, left: Tensor, right: Tensor, only_right: bool = False) -> list[Tensor]:
        """The resolvent of [[0, a], [aᴴ, 0]], whose eigenvectors are [u; ±v].

        `only_right` says that `left` is zero for want of a gradient, so a zero value is no pole.
        """
        assert self.a is not None
        u, v = self.u, self.v
        above, below = (
            torch.cat([u, torch.zeros_like(u)], -1),
            torch.cat([torch.zeros_like(v), v], -1),
        )
        basis, b = torch.cat([above, below], -2), torch.cat([left, right], -2)
        given = self.oriented(self.a), self.row, basis, b
        y = _ours._svd_resolvent.default(*given, *self.full, self.select, only_right)
        return _sides(y, u.shape[-2])


def restored(
    a: Tensor | None, full_matrices: bool, select: list[int] | None, *saved: Tensor
) -> Tall:
    a = None if a is None else matrices.widened(a)
    factors = saved or _ours.svd.default(a, full_matrices, select)
    is_adjoint = factors[0].shape[-2] < factors[2].shape[-1]

    def turned(u: Tensor, s: Tensor, vh: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return (s.unsqueeze(-2), vh.mH, u) if is_adjoint else (s.unsqueeze(-2), u, vh.mH)

    row, u, v = turned(*factors)
    thin = u.narrow(-1, 0, row.shape[-1])
    full = row, thin, v
    if select is not None and a is not None:
        full = turned(*_ours.svd.default(a.detach(), False))
    if matrices.may_be_differentiated():  # every rule uses v, so u needs no guard
        full = full[0].detach(), full[1].detach(), full[2].detach()
        v = _ours._svd_guard.default(v, *full, select)
    return Tall(a, u, thin, row, v, full, select, is_adjoint)


def half_sums(row: Tensor) -> Tensor:
    half = row * 0.5
    return half + half.mT


def has_pole_at_zero(u: Tensor, v: Tensor) -> bool:
    """As the last value of a real square matrix passes zero, a vector only changes its sign."""
    return u.is_complex() or u.shape[-2] > v.shape[-2]


def _sides(x: Tensor, m: int) -> list[Tensor]:
    return [x[..., :m, :], x[..., m:, :]]


def _doubtful(row: Tensor, u: Tensor, v: Tensor, select: list[int] | None) -> Tensor:
    errors = ties.rounding(row, u, v)
    columns = ties.close_to_another(row, errors)
    if has_pole_at_zero(u, v):
        columns = columns | (row < 4 * errors)
    return selection.columns(columns, select)


def _solve_toward_rest(
    b: Tensor, row: Tensor, u: Tensor, v: Tensor, select: list[int] | None, only_right: bool
) -> Tensor:
    left, right = _sides(b, u.shape[-2])
    x, y, gaps = product(u.mH, left), product(v.mH, right), ties.half_gaps(row)
    pairs = row, gaps, half_sums(row), ties.tied(row, gaps, row), ties.on_diagonal(row)
    row, gaps, sums, tied, own = (selection.columns(each, select) for each in pairs)
    own = own.any(-1, keepdim=True)
    common = ties.quotient((x + y) * 0.25, gaps, tied, own)
    opposed = ties.quotient((x - y) * 0.25, sums, matrices.is_tie(sums), own)
    moved = product(u, common + opposed)
    if u.shape[-2] > v.shape[-2]:
        zero = matrices.is_tie(row)
        moved = moved + ties.quotient(left - product(u, x), row, zero, zero if only_right else None)
    return torch.cat([moved, product(v, common - opposed)], -2)


def _times(a: Tensor, y: Tensor) -> Tensor:
    left, right = _sides(y, a.shape[-2])
    return torch.cat([product(a, right), product(a.mH, left)], -2)


def _gradient(a: Tensor, z: Tensor, y: Tensor) -> Tensor:
    (z_left, z_right), (y_left, y_right) = _sides(z, a.shape[-2]), _sides(y, a.shape[-2])
    return product(z_left, y_right.mH) + product(y_left, z_right.mH)


GUARD = ties.guard(
    "_svd_guard(Tensor x, Tensor row, Tensor u, Tensor v, int[]? select) -> Tensor", _doubtful
)
RESOLVENT = selection.resolvent(
    "_svd_resolvent",
    "Tensor full_row, Tensor u, Tensor v, int[] select, bool only_right",
    solve=_solve_toward_rest,
    times=_times,
    gradient=_gradient,
)

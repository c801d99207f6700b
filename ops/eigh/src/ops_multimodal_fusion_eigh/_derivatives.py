"""The derivatives of eigh and eigvalsh.

With P = Vᴴ da V, dw = diag P and dV = V (P / gaps), where gaps_ij = w_j - w_i and the diagonal is
left out. Only the Hermitian part of da counts, so the gradient is Hermitian, as torch's is. The
reverse rule is the adjoint: with X = Vᴴ gV, it is V (diag gw + (X - Xᴴ) / (2 gaps)) Vᴴ.

With `select`, V and w are the selected ones, and the resolvent adds how V turns to the rest.
Eigenvalues and their slopes gw are held as rows.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices, selection, ties

_product, _hermitian_part = matrices.product, matrices.hermitian_part
_ours = torch.ops.ops_multimodal_fusion
_KERNEL_TYPES = (torch.float32, torch.float64)


class _Decomposition(NamedTuple):
    a: Tensor | None
    row: Tensor
    vectors: Tensor
    full: tuple[Tensor, Tensor]  # the row and the vectors before any selection, as constants
    select: list[int] | None

    def toward_rest(self, b: Tensor) -> Tensor:
        given = self.a, self.row, self.vectors, b
        return _ours._eigh_resolvent.default(*given, *self.full, self.select)


def _save(arguments: tuple[Any, ...], results: Any) -> tuple[Any, ...]:
    # Rounding to a half type closes gaps, so there the decomposition is computed again.
    return arguments if arguments[0].dtype in matrices.HALVES else (*arguments, *results)


def _restored(saved: tuple[Any, ...]) -> _Decomposition:
    a, triangle, select, *results = saved
    a = matrices.widened(a)
    values, vectors = results or _ours.eigh.default(a, triangle, select)
    found = (values, vectors) if select is None else _ours.eigh.default(a.detach(), triangle)
    full = found[0].detach().unsqueeze(-2), found[1].detach()
    if matrices.may_be_differentiated():
        vectors = _ours._eigh_guard.default(vectors, *full, select)
    return _Decomposition(a, values.unsqueeze(-2), vectors, full, select)


def _doubtful(row: Tensor, vectors: Tensor, select: list[int] | None) -> Tensor:
    return selection.columns(ties.close_to_another(row, ties.rounding(row, vectors)), select)


def _solve_toward_rest(b: Tensor, row: Tensor, vectors: Tensor, select: list[int] | None) -> Tensor:
    gaps = ties.half_gaps(row)
    pairs = gaps, ties.tied(row, gaps, row), ties.on_diagonal(row)
    gaps, tied, own = (selection.columns(x, select) for x in pairs)
    x = _product(vectors.mH, b) * 0.5
    return _product(vectors, ties.quotient(x, gaps, tied, own.any(-1, keepdim=True)))


def _turned(
    found: _Decomposition, of_vectors: Tensor, may_idle: Tensor | bool, dtype: torch.dtype
) -> Tensor:
    """V (X - Xᴴ) / (2 gaps). `may_idle` says in which pairs a tie can be resolved."""
    _, row, vectors, full, select = found
    x = _product(vectors.mH, of_vectors)
    if x.is_complex():
        x = _ours._eigh_phase_checked.default(x)
    skew, gaps, idle = (x - x.mH) * 0.25, ties.half_gaps(row), None
    if may_idle is not False:
        errors, noise = (
            selection.columns(ties.rounding(*full), select),
            ties.noise(of_vectors, dtype),
        )
        idle = ties.close(gaps, errors) & (skew.abs() <= noise + noise.mT)
        idle = idle if may_idle is True else idle & may_idle
    tied = ties.tied(row, gaps, full[0])
    return _product(vectors, ties.quotient(skew, gaps, tied, ties.on_diagonal(row), idle))


def _backward(
    saved: tuple[Any, ...], of_values: Tensor | None, of_vectors: Tensor | None = None
) -> tuple[Tensor]:
    a, select = saved[0], saved[2]
    slopes = None if of_values is None else matrices.widened(of_values).unsqueeze(-2)
    if a.is_cpu and a.dtype in _KERNEL_TYPES and not matrices.may_be_differentiated():
        return (_by_kernel(saved, slopes, of_vectors),)
    found = _restored(saved)
    terms = [] if slopes is None else [found.vectors * slopes]
    if of_vectors is not None:
        of_vectors = matrices.widened(of_vectors)
        terms.append(_turned(found, of_vectors, slopes is None, a.dtype))
        if select is not None:
            terms.append(found.toward_rest(of_vectors))
    gradient = _product(sum(terms[1:], terms[0]), found.vectors.mH)
    return ((gradient if select is None else _hermitian_part(gradient)).to(a.dtype),)


def _by_kernel(saved: tuple[Any, ...], slopes: Tensor | None, of_vectors: Tensor | None) -> Tensor:
    """The kernel resolves a tie only within a group. Group 0 is the vectors that get no gradient.

    The others form group 1 if the values get none, and otherwise have NaN, which equals nothing.
    """
    a, triangle, select, *results = saved
    values, vectors = results if results and select is None else _ours.eigh.default(a, triangle)

    def spread(part: Tensor | None, like: Tensor) -> Tensor:
        if part is None:
            return like.new_zeros(()).expand_as(like)
        return part if select is None else torch.zeros_like(like).slice_scatter(part, -1, *select)

    row, groups = values.unsqueeze(-2), None
    if of_vectors is not None:
        group = row.new_full((), 1 if slopes is None else torch.nan)
        groups = group.expand_as(selection.columns(row, select))
    rows = torch.cat([row, spread(slopes, row), spread(groups, row)], -2)
    return _ours._eigh_gradient.default(vectors, spread(of_vectors, vectors), rows)


def portable_gradient(vectors: Tensor, of_vectors: Tensor, rows: Tensor) -> Tensor:
    """What the kernel `_eigh_gradient` computes. `rows` holds the values, slopes and groups."""
    row, slopes, groups = rows.split(1, -2)
    found = _Decomposition(None, row, vectors, (row, vectors), None)
    turned = _turned(found, of_vectors, groups == groups.mT, vectors.dtype)
    return (vectors * slopes + turned) @ vectors.mT


def _of_values(vectors: Tensor, moved: Tensor, like: Tensor) -> Tensor:
    """Column by column, so that a tied vector's NaN tangent reaches no other eigenvalue."""
    return torch.real((vectors.conj() * moved).sum(-2)).contiguous().to(matrices.real_type(like))


def _eigvalsh_forward(saved: tuple[Any, ...], da: Tensor) -> Tensor:
    vectors = _restored(saved).vectors
    return _of_values(vectors, _product(_hermitian_part(matrices.widened(da)), vectors), da)


def _eigh_forward(saved: tuple[Any, ...], da: Tensor) -> tuple[Tensor, Tensor]:
    _, row, vectors, full, select = found = _restored(saved)
    moved, gaps = _product(_hermitian_part(matrices.widened(da)), vectors), ties.half_gaps(row)
    p = _product(vectors.mH, moved) * 0.5
    tied = ties.tied(row, gaps, full[0])
    turned = _product(vectors, ties.quotient(p, gaps, tied, ties.on_diagonal(row)))
    if select is not None:
        turned = turned + found.toward_rest(moved)
    return _of_values(vectors, moved, da), matrices.column_major(turned).to(da.dtype)


EIGH = Derivative(save=_save, backward=_backward, forward=_eigh_forward)
EIGVALSH = Derivative(
    save=lambda arguments, _: (*arguments, None), backward=_backward, forward=_eigvalsh_forward
)
GUARD = ties.guard(
    "_eigh_guard(Tensor x, Tensor row, Tensor vectors, int[]? select) -> Tensor", _doubtful
)
RESOLVENT = selection.resolvent(
    "_eigh_resolvent",
    "Tensor full_row, Tensor vectors, int[] select",
    solve=_solve_toward_rest,
    times=lambda a, y: _product(_hermitian_part(a), y),
    gradient=lambda _, z, y: _hermitian_part(_product(z, y.mH)),
)

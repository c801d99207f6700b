"""The derivatives of eigh and eigvalsh.

With P = Vᴴ da V, dw = diag P and dV = V (P / gaps), where gaps_ij = w_j - w_i and the diagonal is
left out. Only the Hermitian part of da counts, so the gradient is Hermitian, as torch's is. The
reverse rule is the adjoint: with X = Vᴴ gV, it is V (diag gw + (X - Xᴴ) / (2 gaps)) Vᴴ.
Eigenvalues and their slopes gw are held as rows.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Native, Operator, matrices

from ._frame import half_gaps, in_frame, on_diagonal, over_gaps, solve_for_turns

_product, _hermitian_part = matrices.product, matrices.hermitian_part


def _save(arguments: tuple[Any, ...], results: Any) -> tuple[Any, ...]:
    # Rounding to a half type closes gaps, so there the decomposition is computed again.
    return arguments if arguments[0].dtype in matrices.HALVES else (*arguments, *results)


def _restored(saved: tuple[Any, ...]) -> tuple[Tensor, Tensor, Tensor]:
    a = matrices.widened(saved[0])
    values, vectors = saved[2:] or torch.ops.ops_multimodal_fusion.eigh.default(a, saved[1])
    return a, values.unsqueeze(-2), vectors


def _rounding(row: Tensor) -> Any:
    return 8 * row.shape[-1] * torch.finfo(row.dtype).eps


def _within_rounding(row: Tensor, gaps: Tensor) -> Tensor:
    """The pairs that may be ties which rounding has split."""
    sizes = row.abs()
    largest = torch.maximum(sizes[..., :1], sizes[..., -1:])
    return (gaps.abs() <= largest * (_rounding(row) / 4)) | matrices.is_tie(gaps)


def _ignored(x: Tensor, skew: Tensor, slopes: Tensor, exact: Tensor, rounding: Any) -> Tensor:
    """The pairs that can turn in their plane without changing the loss, were they tied.

    Either neither vector's gradient has a part along the other, or those parts cancel, as for a
    projector. They also cancel for V f(w) Vᴴ, where the quotient has a limit that is not zero. That
    shows in the slopes. At an exact tie the basis is special, so their being equal proves nothing.
    """
    sizes = x.abs()
    noise = (sizes * rounding).sum(-2, keepdim=True)
    apart = (sizes <= noise) & (sizes <= noise).mT
    alike = (slopes == slopes.mT) & ((slopes == 0) | ~exact)
    return apart | (alike & (skew.abs() <= noise + noise.mT))


def _backward(
    saved: tuple[Any, ...], of_values: Tensor | None, of_vectors: Tensor | None = None
) -> tuple[Tensor]:
    a, row, vectors = _restored(saved)
    slopes = torch.zeros_like(row) if of_values is None else of_values.to(row.dtype).unsqueeze(-2)
    dtype = saved[0].dtype
    if matrices.may_be_differentiated():
        return (_gradient(row, vectors, slopes, of_vectors, dtype, a),)
    if not a.is_cpu or dtype not in (torch.float32, torch.float64):
        return (_gradient(row, vectors, slopes, of_vectors, dtype),)
    of_vectors = torch.zeros_like(vectors) if of_vectors is None else of_vectors
    rows = torch.cat([row, slopes], -2)
    return (torch.ops.ops_multimodal_fusion._eigh_gradient.default(vectors, of_vectors, rows),)


def _gradient(
    row: Tensor,
    vectors: Tensor,
    slopes: Tensor,
    of_vectors: Tensor | None,
    dtype: torch.dtype,
    a: Tensor | None = None,
) -> Tensor:
    """The reverse rule. Given `a`, it works in _frame.py's frame, and so has a derivative too."""
    if a is not None or of_vectors is not None:
        gaps, diagonal = half_gaps(row.detach()), on_diagonal(row)
        close, exact = _within_rounding(row.detach(), gaps), matrices.is_tie(gaps)
    if a is not None:
        idle = close & (slopes == slopes.mT)
        if of_vectors is not None:
            unused = matrices.unused_columns(of_vectors)
            idle = idle & unused & unused.mT
        block, vectors, slopes = in_frame(a, row, vectors, idle | diagonal, slopes)
    moved = vectors * slopes
    if of_vectors is not None:
        x = _product(vectors.mH, matrices.widened(of_vectors))
        if x.is_complex():
            x = torch.ops.ops_multimodal_fusion._eigh_phase_checked.default(x)
        skew = (x - x.mH) * 0.5
        rounding = _rounding(row) / 4 + torch.finfo(dtype).eps
        ignored = close & _ignored(x.detach(), skew.detach(), slopes.detach(), exact, rounding)
        if a is not None:
            # Only the noise goes: across a gap that is not zero, the quotient keeps its derivative.
            skew = skew - skew.detach().masked_fill(~ignored, 0)
            turns = solve_for_turns(skew, block, diagonal | (ignored & exact))
        else:
            turns = over_gaps(skew, gaps, diagonal | ignored)
        moved = moved + _product(vectors, turns)
    return _product(moved, vectors.mH).to(dtype)


def gradient_operator(native: Native, most: int) -> Operator:
    """`_gradient` as one CPU kernel. `rows` holds the eigenvalues and then their slopes."""

    def fake(vectors: Tensor, of_vectors: Tensor, rows: Tensor) -> Tensor:
        batch = torch.broadcast_shapes(*(x.shape[:-2] for x in (vectors, of_vectors, rows)))
        return vectors.new_empty(*batch, *vectors.shape[-2:])

    def by_torch(vectors: Tensor, of_vectors: Tensor, rows: Tensor) -> list[Tensor]:
        row, slopes = rows.split(1, -2)
        return [_gradient(row, vectors, slopes, of_vectors, vectors.dtype)]

    signature = "_eigh_gradient(Tensor vectors, Tensor of_vectors, Tensor rows)"
    solve = matrices.Solver(
        native, signature, most=most, by_torch=by_torch, fake=lambda *given: [fake(*given)]
    )
    return Operator(
        schema=f"{signature} -> Tensor",
        compute=lambda *given: solve("eigh", *given)[0],
        fake=fake,
        core_dims=2,
    )


def _of_values(vectors: Tensor, moved: Tensor, like: Tensor) -> Tensor:
    """Column by column, so that a tied vector's NaN tangent reaches no other eigenvalue."""
    return torch.real((vectors.conj() * moved).sum(-2)).contiguous().to(matrices.real_type(like))


def _eigvalsh_forward(saved: tuple[Any, ...], da: Tensor) -> Tensor:
    _, _, vectors = _restored(saved)
    return _of_values(vectors, _product(_hermitian_part(matrices.widened(da)), vectors), da)


def _eigh_forward(saved: tuple[Any, ...], tangent: Tensor) -> tuple[Tensor, Tensor]:
    a, row, vectors = _restored(saved)
    da, gaps = _hermitian_part(matrices.widened(tangent)), half_gaps(row)
    close, exact, beside = _within_rounding(row, gaps), matrices.is_tie(gaps), ~on_diagonal(row)
    moved = _product(da, vectors)
    p = _product(vectors.mH, moved)
    plain = _product(vectors, over_gaps(p, gaps, exact))
    plain = plain.masked_fill((exact & beside & (p != 0)).any(-2, keepdim=True), torch.nan)

    # The same for a vector in no tie, but with a derivative that others' ties do not spoil.
    block, frame, _ = in_frame(a, row, vectors, close, torch.zeros_like(row))
    turns = solve_for_turns(_product(frame.mH, _product(da, frame)), block, close)
    turned = plain.where((close & beside).any(-2, keepdim=True), _product(frame, turns))
    return _of_values(vectors, moved, tangent), matrices.column_major(turned).to(tangent.dtype)


EIGH = Derivative(save=_save, backward=_backward, forward=_eigh_forward)
EIGVALSH = Derivative(
    save=lambda arguments, _: arguments, backward=_backward, forward=_eigvalsh_forward
)

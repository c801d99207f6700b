"""A decomposition a = V Λ Vᴴ that stays smooth where eigenvalues tie.

No diagonal Λ does: the least change can turn tied vectors by any angle. In this frame a tied pair
does not turn, and its entry of Λ moves off the diagonal. The operator's results are the vectors and
values that it is given, so all it adds is that derivative. Rules written in it have right
derivatives of their own beside ties that the loss does not use.

It also passes on the loss's slopes in the eigenvalues. A loss that curves in tied eigenvalues has a
term in its second derivative which the chain rule cannot see, so there their derivative is NaN.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Operator, matrices

_product = matrices.product


def half_gaps(row: Tensor) -> Tensor:
    """(w_j - w_i) / 2 at (i, j), which cannot overflow, for eigenvalues w in a row."""
    half = row * 0.5
    return half - half.mT


def on_diagonal(row: Tensor) -> Tensor:
    return torch.diag_embed(torch.ones_like(row.squeeze(-2))) > 0


def over_gaps(x: Tensor, gaps: Tensor, left_out: Tensor) -> Tensor:
    """x / (w_j - w_i), given `half_gaps`, with zeros where `left_out`."""
    return (x * 0.5).masked_fill(left_out, 0) / gaps.masked_fill(left_out, 1)


def _real_diagonal(x: Tensor) -> Tensor:
    """As a row."""
    return torch.real(x.diagonal(0, -2, -1)).unsqueeze(-2)


def in_frame(a: Tensor, row: Tensor, vectors: Tensor, tied: Tensor, slopes: Tensor) -> Any:
    """(Λ, V, slopes). `tied` is symmetric, and includes the diagonal."""
    frame = torch.ops.ops_multimodal_fusion._eigh_frame.default
    vectors = vectors if vectors.is_complex() else vectors.detach()  # see the end of _backward
    return frame(a, slopes, row.detach(), vectors, tied)


def solve_for_turns(x: Tensor, block: Tensor, left_out: Tensor) -> Tensor:
    """C with C Λ - Λ C = x where not `left_out`, to first order in Λ's entries off the diagonal."""
    row = _real_diagonal(block)
    gaps, beside = half_gaps(row), block.masked_fill(on_diagonal(row), 0)
    turns = over_gaps(x, gaps, left_out)
    return turns + over_gaps(_product(beside, turns) - _product(turns, beside), gaps, left_out)


def _fake(a: Tensor, *others: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    *batch, n, _ = torch.broadcast_shapes(a.shape, *(x.shape for x in others))
    return a.new_empty(*batch, n, n), a.new_empty(*batch, n, n), others[0].new_empty(*batch, 1, n)


def _compute(a: Tensor, slopes: Tensor, row: Tensor, vectors: Tensor, tied: Tensor) -> Any:
    results = _fake(a, slopes, row, vectors, tied)
    given = torch.diag_embed(row.squeeze(-2)), vectors, slopes
    return tuple(result.copy_(x) for result, x in zip(results, given, strict=True))


def _turns(x: Tensor, block: Tensor, tied: Tensor) -> Tensor:
    gaps = half_gaps(_real_diagonal(block))
    return over_gaps(x, gaps, tied | (matrices.is_tie(gaps) & (x == 0)))


def _unless_coupled(change: Tensor, slopes: Tensor, x: Tensor, tied: Tensor) -> Tensor:
    coupled = (tied & ~on_diagonal(slopes) & (x != 0)).any(-2, keepdim=True)
    return change.masked_fill(coupled & (slopes != 0), torch.nan)


def _forward(saved: tuple[Any, ...], da: Tensor | None, d_slopes: Tensor | None, *_: Any) -> Any:
    block, vectors, slopes, tied = saved
    da = torch.zeros_like(block) if da is None else matrices.hermitian_part(da)
    p = _product(vectors.mH, _product(da, vectors))
    return (
        p.masked_fill(~tied, 0),
        _product(vectors, _turns(p, block, tied)),
        torch.zeros_like(slopes)
        if d_slopes is None
        else _unless_coupled(d_slopes, slopes, p, tied),
    )


def _backward(
    saved: tuple[Any, ...],
    of_block: Tensor | None,
    of_vectors: Tensor | None,
    of_slopes: Tensor | None,
) -> tuple[Tensor | None, ...]:
    block, vectors, slopes, tied = saved
    x = torch.zeros_like(block) if of_vectors is None else _product(vectors.mH, of_vectors)
    p = _turns((x - x.mH) * 0.5, block, tied)
    if of_block is not None:
        p = p + matrices.hermitian_part(of_block).masked_fill(~tied, 0)
    gradient = _product(_product(vectors, p), vectors.mH)
    if of_slopes is not None:
        of_slopes = _unless_coupled(of_slopes, slopes, x, tied)
    if not vectors.is_complex():
        return gradient, of_slopes
    # The slope along each phase moves nothing. It goes back to eigh, which checks that all cancel.
    return gradient, of_slopes, None, vectors * (x - x.mH).diagonal(0, -2, -1).unsqueeze(-2) * 0.5


OPERATOR = Operator(
    schema="_eigh_frame(Tensor a, Tensor slopes, Tensor row, Tensor vectors, Tensor tied)"
    " -> (Tensor, Tensor, Tensor)",
    compute=_compute,
    fake=_fake,
    derivative=Derivative(
        save=lambda arguments, results: (*results, arguments[4]),
        backward=_backward,
        forward=_forward,
    ),
    core_dims=2,
)

"""What the derivatives of decompositions do where values tie.

A *row* holds sorted eigenvalues or singular values, with shape (..., 1, n). A *pair* is an entry
(i, j) of an n by n array.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._host.spec import Derivative, Operator
from .matrices import detached


def half_gaps(row: Tensor) -> Tensor:
    """(w_j - w_i) / 2 for each pair, which cannot overflow."""
    half = row * 0.5
    return half - half.mT


def on_diagonal(row: Tensor) -> Tensor:
    """The pairs with i = j, with no batch dimensions."""
    return torch.diag_embed(row.new_ones(row.shape[-1])) > 0


def _largest(row: Tensor) -> Tensor:
    return torch.maximum(row[..., :1].abs(), row[..., -1:].abs())


def tied(row: Tensor, gaps: Tensor, full_row: Tensor) -> Tensor:
    """The pairs that are equal, or so near that a quotient by their gap would be rounding error.

    `gaps` is `half_gaps(row)`, and `full_row` is the row before any selection. Above order 32
    chance brings values that near, and the solver is torch's, so as there only equal values tie.
    """
    limits, n = torch.finfo(row.dtype), full_row.shape[-1]
    quarters = (16 + n) * torch.sym_max(1 - n // 33, 0)  # a solver's rounding grows with the order
    of_largest = _largest(full_row) * (limits.eps / 4) * quarters
    of_own = row.detach().abs() * (192 * limits.eps)
    return gaps.detach().abs() < of_largest.minimum(of_own) + limits.tiny


def rounding(row: Tensor, *bases: Tensor) -> Tensor:
    """A row of how far rounding may have moved each value. Each basis has a vector for each.

    That is a few eps of the largest value, or many of |v|ᵀ|a||v| if that is less. So the small
    values of a graded matrix are not mistaken for a tie.
    """
    limits, sizes, least = torch.finfo(row.dtype), row.abs(), _largest(row)
    for basis in bases:
        weights = basis.abs()
        diagonal = (weights.square() * sizes).sum(-1, keepdim=True)
        least = least.minimum(32 * (weights * diagonal.sqrt()).sum(-2, keepdim=True).square())
    return least * (8 * limits.eps) + limits.tiny


def close(gaps: Tensor, errors: Tensor) -> Tensor:
    """The pairs that may be ties which rounding has split, given `half_gaps` and `rounding`."""
    return gaps.abs() < errors + errors.mT


def are_all_apart(row: Tensor, from_zero: bool) -> bool:
    """Whether no singular value is `close` to another or, if asked, to zero.

    It spares ordinary input some work, and says False unless the row can be read for free.
    """
    if torch.compiler.is_dynamo_compiling() or not _torch.nothing_is_watching((row,)):
        return False
    steps = -row.diff(append=torch.zeros_like(row[..., :1]) if from_zero else None)
    return bool((steps >= 4 * rounding(row)).all())


def close_to_another(row: Tensor, errors: Tensor) -> Tensor:
    """A row that marks the values in any `close` pair off the diagonal."""
    return (close(half_gaps(row), errors) & ~on_diagonal(row)).any(-2, keepdim=True)


def noise(gradient: Tensor, dtype: torch.dtype) -> Tensor:
    """A row of the error in any part of each vector's gradient, for a loss computed in `dtype`."""
    sizes = detached(gradient).abs().sum(-2, keepdim=True)
    return sizes * (4 * torch.finfo(sizes.dtype).eps + torch.finfo(dtype).eps / 2)


def quotient(
    x: Tensor,
    divisors: Tensor,
    is_tied: Tensor | None,
    left_out: Tensor | None = None,
    idle: Tensor | None = None,
) -> Tensor:
    """x / divisors, but 0 where `left_out` or `idle`, and otherwise NaN where `is_tied`.

    `idle` marks an x that is only noise, beside a `close` pair. A loss of the vectors alone, if it
    has a derivative, is constant as such a pair turns, so the quotient is 0. A loss of the values
    too can have the same x and another limit, as V f(w) Vᴴ has, and then nothing may be idle.
    """
    if is_tied is not None:
        divisors = divisors.masked_fill(is_tied, torch.nan)
        if idle is not None:
            # Only the noise goes: across a gap that is not zero, the quotient stays linear in x.
            x, resolved = x - detached(x).masked_fill(~idle, 0), idle & is_tied
            left_out = resolved if left_out is None else left_out | resolved
    if left_out is None:
        return x / divisors
    return x.masked_fill(left_out, 0) / divisors.masked_fill(left_out, 1)


def guard(schema: str, doubtful: Callable[..., Tensor]) -> Operator:
    """An operator that copies vectors, and has a NaN derivative in some of their columns.

    A rule takes its vectors through it, since differentiating the rule would miss terms at a tie.
    The vectors come first in `schema`. From the other arguments, which are constants, `doubtful`
    gives a row that marks those columns. It runs only if a second derivative is taken.
    """

    def spoilt(constants: tuple[Any, ...], change: Tensor, *_: Any) -> Tensor:
        columns = doubtful(*constants)
        factors = torch.ones_like(columns, dtype=torch.float32).masked_fill(columns, torch.nan)
        return change * factors

    return Operator(
        schema=schema,
        compute=lambda vectors, *_: vectors.clone(),
        fake=lambda vectors, *_: torch.empty_like(vectors),
        derivative=Derivative(
            save=lambda arguments, _: arguments[1:],
            backward=lambda *given: (spoilt(*given),),
            forward=spoilt,
        ),
        core_dims=2,
    )

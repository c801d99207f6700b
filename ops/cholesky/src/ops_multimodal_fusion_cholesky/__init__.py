"""The cholesky plugin of ops_multimodal_fusion."""

from dataclasses import replace

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices

from . import _derivatives, _solve_derivatives
from ._declared import solvers

__all__ = ["cholesky", "cholesky_inverse", "cholesky_solve"]


def cholesky(a: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L with a = L Lᴴ, for each matrix in the last two dimensions.

    With `upper`, Lᴴ. As in `torch.linalg.cholesky`, only that triangle of `a` is read. A matrix
    that is not finite and positive definite gives NaN in its own result only, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.cholesky(a, upper)


def cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    """The x with L Lᴴ x = b, from the `factor` that `cholesky` gave, for batches that broadcast.

    As in `torch.cholesky_solve`, only the lower triangle is read, or with `upper` the upper one.
    A singular or non-finite factor gives inf or NaN in its own result, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.cholesky_solve(b, factor, upper)


def cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    """The inverse of L Lᴴ, from the `factor` that `cholesky` gave. It is exactly Hermitian.

    As in `torch.cholesky_inverse`, only the lower triangle is read, or with `upper` the upper one.
    A factor that is singular or not finite gives inf or NaN in its own result, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.cholesky_inverse(factor, upper)


def _portable(a: Tensor, upper: bool) -> Tensor:
    factor, info = torch.linalg.cholesky_ex(a, upper=upper)
    sound = (info == 0) & factor.diagonal(0, -2, -1).isfinite().all(-1)
    return factor.where(sound[..., None, None], torch.nan)


def _portable_inverse(lower: Tensor) -> Tensor:
    identity = torch.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
    return torch.linalg.solve_triangular(lower, identity, upper=False)


def _portable_solve(b: Tensor, factor: Tensor, upper: bool) -> Tensor:
    diagonal = factor.diagonal(0, -2, -1)
    sound = (diagonal.isfinite() & (diagonal != 0)).all(-1)
    return torch.cholesky_solve(b, factor, upper).where(sound[..., None, None], torch.nan)


def _portable_inverse_by_factor(factor: Tensor, upper: bool) -> Tensor:
    """Not by `torch.cholesky_inverse`, which raises for a singular factor."""
    inverse = _portable_inverse(factor.mH if upper else factor)
    diagonals = factor.diagonal(0, -2, -1) * inverse.diagonal(0, -2, -1)
    found = matrices.hermitian_part(inverse.mH @ inverse)
    return found.where(diagonals.isfinite().all(-1)[..., None, None], torch.nan)


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    return cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]).to(device))[1], [1.0, 3.0]


omf_plugin = solvers.hook(
    solvers.operator(
        "cholesky", function=cholesky, portable=_portable, derivative=_derivatives.FACTOR
    ),
    solvers.operator(
        "cholesky_solve",
        function=cholesky_solve,
        portable=_portable_solve,
        derivative=_solve_derivatives.SOLVE,
    ),
    solvers.operator(
        "cholesky_inverse",
        function=cholesky_inverse,
        portable=_portable_inverse_by_factor,
        derivative=_solve_derivatives.INVERSE,
    ),
    solvers.operator("_cholesky_backward", portable=_derivatives.pull_back, reported_as="cholesky"),
    solvers.operator(
        "_cholesky_solve_backward",
        portable=_solve_derivatives.pull_back_solve,
        reported_as="cholesky_solve",
    ),
    solvers.operator(
        "_cholesky_inverse_backward",
        portable=_solve_derivatives.pull_back_inverse,
        reported_as="cholesky_inverse",
    ),
    solvers.operator(
        "_cholesky_inverse_factor",
        portable=_portable_inverse,
        derivative=_derivatives.INVERSE_FACTOR,
        reported_as="cholesky",
    ),
    routes=[
        replace(solvers.route("cholesky_solve"), resizes_to_row_major=lambda _: True),
        replace(solvers.route("cholesky_inverse"), resizes_to_row_major=lambda x: x.numel() > 0),
    ],
    self_test=_self_test,
)

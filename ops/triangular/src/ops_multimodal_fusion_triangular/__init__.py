"""The triangular plugin of ops_multimodal_fusion."""

import torch
from torch import Tensor

from . import _derivatives
from ._declared import solvers

__all__ = ["solve_triangular"]


def solve_triangular(
    a: Tensor, b: Tensor, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """The x with a @ x = b, or without `left` x @ a = b, for batches that broadcast.

    As in `torch.linalg.solve_triangular`, only the upper or the lower triangle of `a` is read, and
    with `unitriangular` its diagonal is taken to hold ones. A triangle that is singular or not
    finite gives inf or NaN in its own result, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.solve_triangular(a, b, upper, left, unitriangular)


def _portable(a: Tensor, b: Tensor, upper: bool, left: bool, unitriangular: bool) -> Tensor:
    x = torch.linalg.solve_triangular(a, b, upper=upper, left=left, unitriangular=unitriangular)
    if unitriangular:
        return x
    diagonal = a.diagonal(0, -2, -1)
    return x.where((diagonal.isfinite() & (diagonal != 0)).all(-1)[..., None, None], torch.nan)


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a, b = torch.tensor([[2.0, 7.0], [1.0, 4.0]]), torch.tensor([[2.0], [9.0]])
    return solve_triangular(a.to(device), b.to(device), upper=False)[:, 0], [1.0, 2.0]


omf_plugin = solvers.hook(
    solvers.operator(
        "solve_triangular",
        function=solve_triangular,
        portable=_portable,
        derivative=_derivatives.SOLVE,
    ),
    solvers.operator(
        "_solve_triangular_backward",
        portable=_derivatives.pull_back,
        reported_as="solve_triangular",
    ),
    self_test=_self_test,
)

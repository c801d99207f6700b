"""The lu plugin of ops_multimodal_fusion."""

from dataclasses import replace

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Operator, matrices

from . import _derivatives, _portable
from ._declared import solvers as _solvers
from ._functions import det, inv, slogdet, solve
from ._routes import ROUTES

__all__ = ["det", "inv", "slogdet", "solve"]


def _solve_vectors_or_matrices(a: Tensor, b: Tensor) -> Tensor:
    of_matrices = torch.ops.ops_multimodal_fusion._solve_matrices.default
    if matrices.holds_vectors("solve", a, b):
        return of_matrices(a, b.unsqueeze(-1), True).squeeze(-1)
    return of_matrices(a, b)


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a, b = torch.tensor([[1.0, 2.0], [4.0, 3.0]]), torch.tensor([5.0, 10.0])
    return solve(a.to(device), b.to(device)), [1.0, 2.0]


_solve_matrices = _solvers.operator(
    "_solve_matrices",
    portable=_portable.solve,
    derivative=_derivatives.SOLVE,
    reported_as="solve",
)
omf_plugin = _solvers.hook(
    _solvers.operator("det", function=det, portable=_portable.det, derivative=_derivatives.DET),
    _solvers.operator(
        "slogdet", function=slogdet, portable=_portable.slogdet, derivative=_derivatives.SLOGDET
    ),
    _solvers.operator("inv", function=inv, portable=_portable.inv, derivative=_derivatives.INV),
    Operator(
        schema="solve(Tensor a, Tensor b) -> Tensor",
        compute=_solve_vectors_or_matrices,
        fake=_solve_vectors_or_matrices,
        function=solve,
        core_dims=2,
        composite=True,
    ),
    replace(_solve_matrices, autocast_to_float32=True),
    _solvers.operator(
        "_cofactors",
        portable=_portable.cofactors,
        derivative=_derivatives.COFACTORS,
        reported_as="det",
    ),
    routes=ROUTES,
    self_test=_self_test,
)

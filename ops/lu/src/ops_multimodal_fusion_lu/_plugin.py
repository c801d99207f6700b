from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Operator, Plugin, hookimpl

from . import _derivatives, _shapes
from ._functions import det, inv, slogdet, solve
from ._routes import routes
from ._solvers import Solvers, solve_vectors_or_matrices


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a, b = torch.tensor([[1.0, 2.0], [4.0, 3.0]]), torch.tensor([5.0, 10.0])
    return solve(a.to(device), b.to(device)), [1.0, 2.0]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    solvers = Solvers(native)
    of_matrices = partial(Operator, core_dims=2, autocast_to_float32=True)
    operators = [
        of_matrices(
            schema="det(Tensor a) -> Tensor",
            compute=solvers.det,
            fake=_shapes.fake_det,
            function=det,
            derivative=_derivatives.DET,
        ),
        of_matrices(
            schema="slogdet(Tensor a) -> (Tensor sign, Tensor logabsdet)",
            compute=solvers.slogdet,
            fake=_shapes.fake_slogdet,
            function=slogdet,
            derivative=_derivatives.SLOGDET,
        ),
        of_matrices(
            schema="inv(Tensor a) -> Tensor",
            compute=solvers.inv,
            fake=_shapes.fake_inv,
            function=inv,
            derivative=_derivatives.INV,
        ),
        of_matrices(
            schema="solve(Tensor a, Tensor b) -> Tensor",
            compute=solve_vectors_or_matrices,
            fake=solve_vectors_or_matrices,
            function=solve,
            composite=True,
        ),
        of_matrices(
            schema="_solve_matrices(Tensor a, Tensor b, bool as_vectors=False) -> Tensor",
            compute=solvers.solve,
            fake=_shapes.fake_solve,
            derivative=_derivatives.SOLVE,
        ),
        of_matrices(
            schema="_cofactors(Tensor a) -> Tensor",
            compute=solvers.cofactors,
            fake=_shapes.fake_cofactors,
            derivative=_derivatives.COFACTORS,
        ),
    ]
    return Plugin(
        api=1,
        self_test=_self_test,
        native=native,
        operators=operators,
        routes=routes(native, solvers),
    )

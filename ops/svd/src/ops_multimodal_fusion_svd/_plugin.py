import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Operator, Plugin, hookimpl

from . import _derivatives, _phase, _rotation, _tall
from ._functions import nearest_rotation, svd, svdvals
from ._routes import routes
from ._shapes import fake_svd, fake_svdvals
from ._solvers import Solvers


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a = torch.tensor([[3.0, 0.0], [4.0, 5.0]]).to(device)
    return svd(a).S, [45**0.5, 5**0.5]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    solvers = Solvers(native)
    projector = _rotation.Projector(native, solvers)
    operators = [
        Operator(
            schema="svd(Tensor a, bool full_matrices=True, int[]? select=None)"
            " -> (Tensor U, Tensor S, Tensor Vh)",
            compute=solvers.svd,
            fake=fake_svd,
            function=svd,
            derivative=_derivatives.SVD,
            core_dims=2,
            autocast_to_float32=True,
        ),
        Operator(
            schema="svdvals(Tensor a) -> Tensor",
            compute=solvers.svdvals,
            fake=fake_svdvals,
            function=svdvals,
            derivative=_derivatives.SVDVALS,
            core_dims=2,
            autocast_to_float32=True,
        ),
        Operator(
            schema="nearest_rotation(Tensor a) -> Tensor",
            compute=projector.rotation,
            fake=_rotation.fake_rotation,
            function=nearest_rotation,
            derivative=_rotation.FIRST_DERIVATIVE,
            core_dims=2,
            autocast_to_float32=True,
        ),
        Operator(
            schema="_nearest_rotation_tangent(Tensor a, Tensor direction) -> Tensor",
            compute=projector.tangent,
            fake=_rotation.fake_tangent,
            derivative=_rotation.SECOND_DERIVATIVE,
            core_dims=2,
        ),
        _phase.OPERATOR,
        _tall.GUARD,
        _tall.RESOLVENT,
    ]
    return Plugin(
        api=1, self_test=_self_test, native=native, operators=operators, routes=routes(native)
    )

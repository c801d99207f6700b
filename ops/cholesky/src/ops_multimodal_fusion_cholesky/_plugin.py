from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Operator, Plugin, hookimpl, matrices

from . import _derivatives
from ._function import cholesky

MAX_ORDER = matrices.size_limits(__file__)["kMaxOrder"]


def _fake(a: Tensor, upper: bool = False) -> Tensor:
    matrices.check_squares("cholesky", a)
    return matrices.empty_column_major(a, a.shape)


def _factor_by_torch(a: Tensor, upper: bool) -> list[Tensor]:
    factor, info = torch.linalg.cholesky_ex(a, upper=upper)
    sound = (info == 0) & factor.diagonal(0, -2, -1).isfinite().all(-1)
    return [factor.where(sound[..., None, None], torch.nan)]


def _inverse_by_torch(lower: Tensor) -> list[Tensor]:
    identity = torch.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
    return [torch.linalg.solve_triangular(lower, identity, upper=False)]


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    return cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]).to(device))[1], [1.0, 3.0]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    solver = partial(matrices.Solver, native, most=MAX_ORDER, fake=lambda a, *_: [_fake(a)])
    factor = solver("cholesky(Tensor a, bool upper)", by_torch=_factor_by_torch)
    invert = solver("_cholesky_inverse_factor(Tensor lower)", by_torch=_inverse_by_torch)

    def compute(a: Tensor, upper: bool = False) -> Tensor:
        matrices.check_squares("cholesky", a)
        return factor("cholesky", a, upper)[0]

    def compute_inverse(lower: Tensor) -> Tensor:
        matrices.check_squares("cholesky", lower)
        return invert("cholesky", lower)[0]

    operators = [
        Operator(
            schema="cholesky(Tensor a, bool upper=False) -> Tensor",
            compute=compute,
            fake=_fake,
            function=cholesky,
            derivative=_derivatives.FACTOR,
            core_dims=2,
            autocast_to_float32=True,
        ),
        Operator(
            schema="_cholesky_inverse_factor(Tensor lower) -> Tensor",
            compute=compute_inverse,
            fake=_fake,
            derivative=_derivatives.INVERSE_FACTOR,
            core_dims=2,
        ),
    ]
    routes = [matrices.route(native, "linalg_cholesky_ex")]
    return Plugin(api=1, self_test=_self_test, native=native, operators=operators, routes=routes)

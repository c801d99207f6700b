"""The cholesky plugin of ops_multimodal_fusion."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Solvers

from . import _derivatives

__all__ = ["cholesky"]
_solvers = Solvers(__name__)


def cholesky(a: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L with a = L Lᴴ, for each matrix in the last two dimensions.

    With `upper`, Lᴴ. As in `torch.linalg.cholesky`, only that triangle of `a` is read. A matrix
    that is not finite and positive definite gives NaN in its own result only, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.cholesky(a, upper)


def _portable(a: Tensor, upper: bool) -> Tensor:
    factor, info = torch.linalg.cholesky_ex(a, upper=upper)
    sound = (info == 0) & factor.diagonal(0, -2, -1).isfinite().all(-1)
    return factor.where(sound[..., None, None], torch.nan)


def _portable_inverse(lower: Tensor) -> Tensor:
    identity = torch.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
    return torch.linalg.solve_triangular(lower, identity, upper=False)


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    return cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]).to(device))[1], [1.0, 3.0]


omf_plugin = _solvers.hook(
    _solvers.operator(
        "cholesky", function=cholesky, portable=_portable, derivative=_derivatives.FACTOR
    ),
    _solvers.operator(
        "_cholesky_inverse_factor",
        portable=_portable_inverse,
        derivative=_derivatives.INVERSE_FACTOR,
        reported_as="cholesky",
    ),
    self_test=_self_test,
)

"""What `override()` sends to this plugin."""

import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route

from . import _limits


def _suits_jacobi(a: Tensor) -> bool:
    """Half precision is left out, because torch documents that it refuses it."""
    if a.dim() < 2 or a.dtype not in _limits.JACOBI_ORDER:
        return False
    m, n = a.shape[-2:]
    if a.is_cpu:
        return a.numel() > 0 and _limits.suits_cpu_jacobi(m, n, a.dtype)
    return max(m, n) <= _limits.NPU_SIDE


def routes(native: Native) -> list[Route]:
    def compute(
        a: Tensor, full_matrices: bool = False, compute_uv: bool = True, driver: str | None = None
    ) -> tuple[Tensor, Tensor, Tensor] | None:
        if driver is not None or not (_suits_jacobi(a) and native.serves(a)):
            return None
        ours = torch.ops.ops_multimodal_fusion
        if compute_uv:
            u, s, vh = ours.svd.default(a, full_matrices)
        else:
            u, s, vh = a.new_empty(0), ours.svdvals.default(a), a.new_empty(0)
        # For input that is not finite we give NaN where torch may raise. On the NPU, to look would
        # stall the host.
        if a.is_cpu and math.isnan(s.sum()):
            return None
        return u, s, vh

    # torch.linalg.svd, svdvals and all that is built on them end in this operator.
    return [Route(aten="_linalg_svd", compute=compute)]

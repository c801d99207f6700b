"""What `override()` sends to this plugin."""

import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route

from ._solvers import _NPU_MAX_SIDE

# The limits of the CPU's Jacobi kernels: suits_jacobi in kernel/cpu_batch.h.
_CPU_MAX_RANK = {torch.float32: 32, torch.float64: 24}
_CPU_MAX_ENTRIES = 131072


def _suits_jacobi(a: Tensor) -> bool:
    """Half precision is left out, because torch documents that it refuses it."""
    if a.dim() < 2 or a.dtype not in _CPU_MAX_RANK:
        return False
    m, n = a.shape[-2:]
    if a.is_cpu:
        return a.numel() > 0 and min(m, n) <= _CPU_MAX_RANK[a.dtype] and m * n <= _CPU_MAX_ENTRIES
    return max(m, n) <= _NPU_MAX_SIDE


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

"""What `override()` sends to this plugin on the NPU. The CPU's route is in binding/cpu.cpp."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route

from . import _limits


def routes(native: Native) -> list[Route]:
    def compute(
        a: Tensor, full_matrices: bool = False, compute_uv: bool = True, driver: str | None = None
    ) -> tuple[Tensor, Tensor, Tensor] | str:
        if a.dtype is not torch.float32:  # torch documents that it refuses half precision
            return "the type is not float32"
        if driver is not None:
            return "a driver is named"
        is_full = compute_uv and full_matrices
        if a.dim() < 2 or not _limits.suits_npu(a.size(-2), a.size(-1), is_full):
            return (
                f"it is not a matrix of up to {_limits.NPU_SIDE} rows and columns, "
                f"or {_limits.NPU_REDUCED}"
            )
        if not native.serves(a):
            return "this wheel has no kernels for the chip"
        ours = torch.ops.ops_multimodal_fusion
        if compute_uv:
            return ours.svd.default(a, full_matrices)
        return a.new_empty(0), ours.svdvals.default(a), a.new_empty(0)

    return [Route(aten="_linalg_svd", compute=compute)]

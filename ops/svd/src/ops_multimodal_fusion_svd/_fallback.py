"""What computes past the kernels' limits: torch_npu's own svd on a chip that has one."""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices

from ._declared import LIMITS, solvers


def _tamed(a: Tensor) -> tuple[Tensor, Tensor]:
    """Finite float32 matrices with entries near 1, for a solver that promises nothing about others.

    Also each matrix's unit: a power of two, or NaN where zeros stand in for one with NaN or inf.
    """
    a = a.float().reshape(-1, *a.shape[-2:])  # aclnnSvd takes at most 8 dimensions
    finite = a.isfinite().flatten(-2).all(-1)[..., None, None]
    a = a.where(finite, 0.0)
    size = a.abs().amax((-2, -1), keepdim=True).clamp(2.0**-126, 2.0**126)
    bits = size.view(torch.int32) & 0x7F800000
    unit, inverse = bits.view(torch.float32), (0x7F000000 - bits).view(torch.float32)
    return a * inverse, unit.where(finite, torch.nan)


def _has_vendor_svd(device: torch.device) -> bool:
    """The vendor's documents disagree on whether CANN 9.1 has aclnnSvd for the 950."""
    return "Ascend950" not in torch.get_device_module("npu").get_device_name(device)


def check_order(name: str, a: Tensor) -> None:
    (m, n), limit = a.shape[-2:], LIMITS["max_lapack_order"]
    if min(m, n) > limit:
        raise RuntimeError(f"{name}: min(m, n) may be at most {limit}, got {m} x {n}")


def _by_torch_npu(a: Tensor, *full_matrices: bool) -> list[Tensor]:
    tame, unit = _tamed(a)
    if full_matrices:
        u, s, vh = torch.linalg.svd(tame, *full_matrices)
        found = [u + unit * 0, s.abs() * unit[..., 0], vh + unit * 0]
    else:
        found = [torch.linalg.svdvals(tame).abs() * unit[..., 0]]
    return [x.reshape(*a.shape[:-2], *x.shape[1:]) for x in found]


def beyond_limits(name: str, a: Tensor, *full_matrices: bool) -> Any:
    """Of svd or, with no `full_matrices`, svdvals. On the CPU nothing takes what we do not."""
    check_order(name, a)
    if a.is_cpu:
        raise RuntimeError(
            f"{name}: on the CPU one matrix or factor may have at most 2^31 - 1 entries, "
            f"got {a.shape[-2]} x {a.shape[-1]}" + " with full_matrices=True" * any(full_matrices)
        )
    if a.dtype not in matrices.HALVES | {torch.float32}:
        return None
    long, short, side = (LIMITS[f"max_npu_{key}"] for key in ("long_side", "short_side", "side"))
    case = f"(except in a reduced SVD of up to {long} by {short}) more than {side} rows or columns"
    if _has_vendor_svd(a.device):
        solvers.native.hand_over(name, case, "torch_npu's svd, in float32")
        return _by_torch_npu(a, *full_matrices)
    solvers.native.hand_over(name, case, "the CPU")
    return getattr(torch.ops.ops_multimodal_fusion, name).default(a.cpu(), *full_matrices)

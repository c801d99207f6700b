"""The size limits, from the header that the kernels were compiled with."""

import torch

from ops_multimodal_fusion.plugin import matrices

_LIMITS = matrices.size_limits(__file__)

JACOBI_ORDER = {torch.float32: _LIMITS["kMaxOrder"], torch.float64: _LIMITS["kMaxDoubleOrder"]}
JACOBI_ENTRIES = _LIMITS["kMaxJacobiEntries"]
COMPLEX_SIDE = _LIMITS["kMaxComplexSide"]
LAPACK_ORDER = _LIMITS["kMaxLapackOrder"]
NPU_SIDE = _LIMITS["kMaxNpuSide"]
NPU_LONG_SIDE = _LIMITS["kMaxNpuLongSide"]
NPU_SHORT_SIDE = _LIMITS["kMaxNpuShortSide"]
NPU_REDUCED = f"a reduced SVD of up to {NPU_LONG_SIDE} by {NPU_SHORT_SIDE}"


def suits_npu(m: int, n: int, full_matrices: bool) -> bool:
    if max(m, n) <= NPU_SIDE:
        return True
    return not full_matrices and max(m, n) <= NPU_LONG_SIDE and min(m, n) <= NPU_SHORT_SIDE


def suits_cpu_jacobi(m: int, n: int, dtype: torch.dtype) -> bool:
    """For float32 or float64."""
    return min(m, n) <= JACOBI_ORDER[dtype] and m * n <= JACOBI_ENTRIES

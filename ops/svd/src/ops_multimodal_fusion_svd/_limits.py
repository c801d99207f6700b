"""The size limits, from the header that the kernels were compiled with."""

import re
from pathlib import Path

import torch

_HEADER = Path(__file__).with_name("size_limits.h").read_text()
_LIMITS = {name: int(n) for name, n in re.findall(r"constexpr int (\w+) = (\d+);", _HEADER)}

JACOBI_ORDER = {torch.float32: _LIMITS["kMaxOrder"], torch.float64: _LIMITS["kMaxDoubleOrder"]}
JACOBI_ENTRIES = _LIMITS["kMaxJacobiEntries"]
COMPLEX_SIDE = _LIMITS["kMaxComplexSide"]
LAPACK_ORDER = _LIMITS["kMaxLapackOrder"]
NPU_SIDE = _LIMITS["kMaxNpuSide"]


def suits_cpu_jacobi(m: int, n: int, dtype: torch.dtype) -> bool:
    """For float32 or float64."""
    return min(m, n) <= JACOBI_ORDER[dtype] and m * n <= JACOBI_ENTRIES

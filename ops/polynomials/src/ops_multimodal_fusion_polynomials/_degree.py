"""The limit on the degree, and the calls that torch serves better."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor

MAX_DEGREE = 16384  # as kMaxDegree in kernel/recurrence.h
_EXACT_IN_HALVES = 256
# Above it torch is faster at Chebyshev's. With AVX-512: about 420 in float64, and 650 in float32.
TRIGONOMETRY_WINS = 400


def checked(name: str, x: Any, n: Any) -> Any:
    """A degree that is a number, in a form that `x`'s type cannot round."""
    if not isinstance(n, Real) or n != n:
        return n
    degree: Any = n
    if degree >= MAX_DEGREE + 1:
        raise RuntimeError(f"{name}: the degree n must be at most {MAX_DEGREE}, got {n}")
    whole = int(max(degree, -1))
    if whole > _EXACT_IN_HALVES and isinstance(x, Tensor) and x.itemsize == 2:
        return torch.scalar_tensor(whole, dtype=torch.int64, device="cpu")
    return whole

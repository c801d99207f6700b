"""The limit on the degree, and the calls that torch serves better."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor

MAX_DEGREE = 16384  # as kMaxDegree in kernel/recurrence.h
_EXACT_IN_HALVES = 256
_TRIGONOMETRY_WINS = 400  # measured with AVX-512: about 420 in float64, and 650 in float32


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


def left_to_torch(name: str, x: Tensor, n: Tensor) -> str | None:
    """Why a routed call is torch's, if it is. Reading a degree on the NPU would be a wait."""
    if n.numel() == 0 or not n.is_cpu:
        return None
    highest = n.max().item()
    if highest != highest:
        highest = n.nan_to_num(0).max().item()
    if highest >= MAX_DEGREE + 1:
        return f"a degree is above {MAX_DEGREE}"
    has_shortcut = "chebyshev" in name and x.is_cpu and x.itemsize > 2
    if has_shortcut and highest > _TRIGONOMETRY_WINS:
        return f"torch is faster above degree {_TRIGONOMETRY_WINS}"
    return None

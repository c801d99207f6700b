"""polygamma's error bounds, references and benchmark inputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, gradient

from . import _reference, polygamma_any
from ._reference import Array


def _bound(n: int, x: Array, device: str) -> Array:
    tight, loose = {"cpu": (4 + 2 * n, 16 + 2 * n), "npu": (8 + 3 * n, 32 + 4 * n)}[device]
    return np.where((x > 0) & (n <= 6), tight, loose).astype(np.float64)


def _uniform(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _ordinary(n: int, count: int) -> Tensor:
    if n > 20:  # where the result fits in float32
        return _uniform(n / 4, n * 0.7, count)
    return _uniform({0: 0.1, 1: 0.1, 2: 0.25, 3: 0.5, 4: 0.5}.get(n, 0.75), 20, count)


def _negative(count: int) -> Tensor:
    return _uniform(-20, 0, count)


def _hard(count: int) -> Tensor:
    """Negative x, the neighbourhoods of poles, half-integers and digamma's root, and both tails."""
    nudge = 10 ** _uniform(-9, 0, count) * _uniform(-1, 1, count)
    halves = (10 ** _uniform(0, 4, count)).floor() / -2
    spread = 10 ** _uniform(-6, 6, count)
    kinds = torch.stack([_negative(count), halves + nudge, 1.461632145 + nudge, spread, -spread])
    return kinds[torch.randint(len(kinds), (count,)), torch.arange(count)]


def function(n: int) -> Function:
    """The contract of order n. mpmath has no -0, so digamma's pole at -0 is judged apart."""
    return Function(
        name=f"polygamma n={n}",
        ours=partial(polygamma_any, n=n),
        torch=partial(torch.polygamma, n),
        exact=partial(_reference.exact, n),
        reference=partial(_reference.reference, n),
        bound=partial(_bound, n),
        draw=partial(_ordinary, n),
        draw_hard=_hard,
        vector_calls=(f"LowOrder<{n}>", 32 if n == 1 else 48) if 1 <= n <= 6 else None,
        cancelling=None if n % 2 else partial(_reference.cancelling, n),
    )


def _benchmark(n: int, draw: Callable[[int], Tensor], label: str = "") -> Benchmark:
    return Benchmark(
        name=f"polygamma n={n}{label}",
        ours=partial(polygamma_any, n=n),
        torch=partial(torch.polygamma, n),
        inputs=lambda dtype: (draw(1 << 20).to(dtype),),
    )


FUNCTIONS = [function(n) for n in (*range(9), 17)]
BENCHMARKS = [
    *(_benchmark(n, partial(_ordinary, n)) for n in (*range(7), 12)),
    *(_benchmark(n, _negative, " x<0") for n in (0, 1, 2)),
    replace(
        _second := _benchmark(2, partial(_ordinary, 2), " and backward"),
        ours=gradient(_second.ours),
        torch=gradient(_second.torch),
    ),
]

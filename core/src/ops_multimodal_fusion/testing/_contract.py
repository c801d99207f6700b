"""What a plugin's `_contract` module declares, as the lists FUNCTIONS and BENCHMARKS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, autograd, dtype

Array = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Function:
    """One real function of one tensor, and how accurate it promises to be."""

    name: str
    ours: Callable[[Tensor], Tensor]
    torch: Callable[[Tensor], Tensor]
    exact: Callable[[Any], Any]
    """In mpmath, for any input but NaN."""
    reference: Callable[[Array], Array]
    """Fast, in float64, and good enough to judge float32."""
    bound: Callable[[Array, str], Array | float]
    """The most error in float32 or float64 ULP, given x and "cpu" or "npu"."""
    draw: Callable[[int], Tensor]
    """That many ordinary inputs, in float64."""
    draw_hard: Callable[[int], Tensor]
    """That many inputs from the tails or other rare ranges, in float64."""
    cancelling: Callable[[Array, str], Array] | None = None
    """Beside a zero, the size of the terms that cancel: ULP are measured there. Elsewhere 0."""
    vector_calls: tuple[str, int] | None = None
    """The NPU formula's C++ name, and the most calls it may take per tile of ordinary float32."""


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """One job, done by us and by torch."""

    name: str
    ours: Callable[..., Any]
    torch: Callable[..., Any]
    inputs: Callable[[dtype], tuple[Tensor, ...]]


def gradient(f: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Forward and then backward through `f`, as a training step does."""

    def run(x: Tensor) -> Tensor:
        x = x.detach().requires_grad_()
        y = f(x)
        return autograd.grad(y, x, y.new_ones(()).expand_as(y))[0]

    return run

"""add's error bound, benchmark input and demo."""

import math
import operator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs

from . import add


def _ordinary(count: int) -> tuple[Tensor, Tensor]:
    return torch.randn(count, dtype=torch.float64), torch.randn(count, dtype=torch.float64)


def _cancelling(count: int) -> tuple[Tensor, Tensor]:
    x, y = _ordinary(count)
    return x, y * 1e-16 ** torch.rand(count, dtype=torch.float64) - x


VALUE = Function(
    name="add",
    ours=add,
    torch=torch.add,
    exact=operator.add,
    reference=np.add,
    bound=lambda x, y, device: 0.5,
    draw=_ordinary,
    draw_hard=_cancelling,
)
FUNCTIONS = [VALUE]


def _matrix_and_row(size: int) -> tuple[Tensor, ...]:
    side = math.isqrt(size)
    return torch.randn(side, side).double(), torch.randn(side).double()


BENCHMARKS = [
    Benchmark(
        name="add",
        ours=add,
        torch=torch.add,
        scipy=np.add,
        jax=lambda jax, x, y: x + y,
        draw=_ordinary,
        bound_by_memory=True,
        sweep=True,
        over_torch={"float32": 0.9, "float64": 0.9},
        half_cost=1.2,
        tiny_over_torch=0.55,
        call_cost=(torch.special.ndtri, 5),
        strided_over_torch=0.85,
        largest_over_torch=2,
    ),
    Benchmark(
        name="add a row",
        ours=add,
        torch=torch.add,
        scipy=np.add,
        jax=lambda jax, x, y: x + y,
        draw=_matrix_and_row,
        bound_by_memory=True,
        over_torch={"float32": 0.85},
    ),
]


def demo() -> Jobs:
    """1,797 handwritten digits overlaid on their mirror images (bound by memory, so a tie)."""
    from sklearn.datasets import load_digits

    images = torch.tensor(load_digits().images, dtype=torch.float32)
    images = torch.nn.functional.interpolate(images[:, None], scale_factor=3, mode="bilinear")
    mirrored = images.flip(-1)
    return partial(add, images, mirrored), partial(torch.add, images, mirrored)

"""solve_triangular's error bound, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed, backward_error

from . import solve_triangular


def bound(a: Tensor) -> float:
    """The most that `error` may be, on every device."""
    return 10 * a.shape[-1] * torch.finfo(a.dtype).eps


def error(a: Tensor, b: Tensor, x: Tensor, upper: bool) -> Tensor:
    """For each system, LAPACK's backward error of its worst column."""
    return backward_error(a.triu() if upper else a.tril(), x, b)


def _systems(n: int, k: int) -> Callable[[int], tuple[Tensor, ...]]:
    def draw(batch: int) -> tuple[Tensor, ...]:
        a, b = (torch.randn(batch, n, columns, dtype=torch.float64) for columns in (n, k))
        return a.tril(-1) / n + torch.eye(n) * (1 + a.abs()), b

    return draw


_ours = partial(solve_triangular, upper=False)
_torchs = partial(torch.linalg.solve_triangular, upper=False)


def _case(batch: int, n: int, k: int, over_torch: float, **fields: Any) -> Benchmark:
    return Benchmark(
        name=f"solve_triangular {n}x{n} with {k:,} sides",
        ours=_ours,
        torch=_torchs,
        jax=lambda jax, a, b: jax.lax.linalg.triangular_solve(a, b, left_side=True, lower=True),
        mkl="solve_triangular",
        draw=_systems(n, k),
        size=batch,
        over_torch={"float32": over_torch, "float64": over_torch / 2},
        **fields,
    )


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["linalg.solve_triangular", "triangular_solve"])
BENCHMARKS = [
    _case(100_000, 3, 3, 7, sweep=True),
    _case(20_000, 6, 6, 7),
    _case(16, 6, 20_000, 2),
    _case(500, 32, 32, 1.2),
]
ROUTED = [
    Routed(
        name=f"torch.linalg.solve_triangular {n}x{n}",
        torch=_torchs,
        draw=_systems(n, n),
        size=1,
        over_torch=0.9,
    )
    for n in (3, 32, 33)
]


def demo() -> Jobs:
    """How far each of a photograph's 273,000 colours is from each of 16 Gaussians."""
    from sklearn.datasets import load_sample_image

    colours = torch.tensor(load_sample_image("china.jpg"), dtype=torch.float32).view(-1, 3) / 255
    bands = colours.view(16, -1, 3)
    factors = torch.linalg.cholesky(torch.vmap(torch.cov)(bands.mT) + 1e-3 * torch.eye(3))
    offsets = colours.T - bands.mean(1).unsqueeze(-1)
    return partial(_ours, factors, offsets), partial(_torchs, factors, offsets)

"""The error bound of cholesky and its solves, its measures, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed, backward_error

from . import cholesky, cholesky_inverse, cholesky_solve


def bound(a: Tensor) -> float:
    """The most that `error` or `solve_error` may be, on every device."""
    return 10 * a.shape[-1] * torch.finfo(a.dtype).eps


def error(a: Tensor, lower: Tensor) -> Tensor:
    """For each matrix, the largest |a - L Lᵀ|ᵢⱼ / √(aᵢᵢ aⱼⱼ).

    That is at least LAPACK's ‖a - L Lᵀ‖ / (n ‖a‖), and also judges small rows by their own size.
    """
    a, lower = a.cpu().double(), lower.cpu().double()
    roots = a.diagonal(0, -2, -1).sqrt().unsqueeze(-1)
    lower = lower / roots
    return (a / roots / roots.mT - lower @ lower.mT).abs().amax((-2, -1))


def solve_error(lower: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """LAPACK's backward error of the worst column of L Lᵀ x = b. An inverse's b is the identity."""
    return backward_error(lower.tril(), x, b, squared=True)


def _covariances(n: int) -> Callable[[int], tuple[Tensor, ...]]:
    def draw(batch: int) -> tuple[Tensor, ...]:
        samples = torch.randn(batch, n, 2 * n + 2, dtype=torch.float64)
        return (samples @ samples.mT / samples.shape[-1] + 0.05 * torch.eye(n),)

    return draw


def _case(batch: int, n: int, over_torch: float, **fields: Any) -> Benchmark:
    return Benchmark(
        name=f"cholesky {n}x{n}",
        ours=cholesky,
        torch=torch.linalg.cholesky,
        scipy=np.linalg.cholesky,
        jax=lambda jax, a: jax.numpy.linalg.cholesky(a),
        mkl="cholesky",
        draw=_covariances(n),
        size=batch,
        over_torch={"float32": over_torch},
        over_mkl={"float32": 2, "float64": 1},
        **fields,
    )


def _factors(n: int, sides: int = 0) -> Callable[[int], tuple[Tensor, ...]]:
    def draw(batch: int) -> tuple[Tensor, ...]:
        lower = torch.linalg.cholesky(*_covariances(n)(batch))
        return (torch.randn(batch, n, sides, dtype=lower.dtype), lower) if sides else (lower,)

    return draw


def _by_factor(batch: int, n: int, sides: int, over_torch: float) -> Benchmark:
    ours: Any = cholesky_solve if sides else cholesky_inverse

    def by_jax(jax: Any, *arrays: Any) -> Any:
        factor = arrays[-1]
        b = arrays[0] if sides else jax.numpy.zeros_like(factor) + np.eye(n, dtype=factor.dtype)
        return jax.scipy.linalg.cho_solve((factor, True), b)

    return Benchmark(
        name=f"{ours.__name__} {n}x{n}" + f" with {sides:,} sides" * bool(sides),
        ours=ours,
        torch=getattr(torch, ours.__name__),
        jax=by_jax,
        mkl="cholesky_solve" if sides else None,
        draw=_factors(n, sides),
        size=batch,
        over_torch={"float32": over_torch, "float64": over_torch / 2},
    )


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(
    ["linalg.cholesky", "linalg.cholesky_ex", "cholesky_solve", "cholesky_inverse"]
)
BENCHMARKS = [
    _case(100_000, 3, 6, sweep=True, two_threads=1.7),
    _case(10_000, 8, 3),
    _case(2_500, 16, 1.2),
]
ROUTED = [
    Routed(
        name=f"torch.linalg.cholesky {n}x{n}",
        torch=torch.linalg.cholesky,
        draw=_covariances(n),
        size=1,
        over_torch=0.85 if n <= 8 else None,
    )
    for n in (3, 8, 16)
]
BENCHMARKS += [
    _by_factor(100_000, 3, 3, 7),
    _by_factor(20_000, 6, 6, 7),
    _by_factor(16, 6, 20_000, 2),
    _by_factor(100_000, 3, 0, 7),
    _by_factor(2_500, 16, 0, 2),
]
ROUTED += [
    Routed(
        name=f"torch.{name} {n}x{n}",
        torch=getattr(torch, name),
        draw=_factors(n, n * (name == "cholesky_solve")),
        size=1,
        over_torch=0.9,
    )
    for name in ("cholesky_solve", "cholesky_inverse")
    for n in (3, 32, 33)
]


def demo() -> Jobs:
    """Gaussian entropy of the local colours at 67,000 places in a photograph."""
    from sklearn.datasets import load_sample_image

    image = torch.tensor(load_sample_image("china.jpg"), dtype=torch.float32) / 255
    patches = image.unfold(0, 4, 2).unfold(1, 4, 2).reshape(-1, 3, 16)
    centred = patches - patches.mean(-1, keepdim=True)
    covariances = centred @ centred.mT / 16 + 1e-3 * torch.eye(3)

    def entropies(factor: Callable[[Tensor], Tensor]) -> Tensor:
        return factor(covariances).diagonal(0, -2, -1).prod(-1).log()

    return partial(entropies, cholesky), partial(entropies, torch.linalg.cholesky)

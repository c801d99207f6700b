"""cholesky's error bound, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import cholesky


def bound(a: Tensor) -> float:
    """The most that `error` may be, on every device."""
    return 10 * a.shape[-1] * torch.finfo(a.dtype).eps


def error(a: Tensor, lower: Tensor) -> Tensor:
    """For each matrix, the largest |a - L Lᵀ|ᵢⱼ / √(aᵢᵢ aⱼⱼ).

    That is at least LAPACK's ‖a - L Lᵀ‖ / (n ‖a‖), and also judges small rows by their own size.
    """
    a, lower = a.cpu().double(), lower.cpu().double()
    roots = a.diagonal(0, -2, -1).sqrt().unsqueeze(-1)
    lower = lower / roots
    return (a / roots / roots.mT - lower @ lower.mT).abs().amax((-2, -1))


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
        draw=_covariances(n),
        size=batch,
        over_torch={"float32": over_torch},
        **fields,
    )


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["linalg.cholesky", "linalg.cholesky_ex"])
BENCHMARKS = [_case(100_000, 3, 6, sweep=True), _case(10_000, 8, 3), _case(2_500, 16, 1.2)]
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

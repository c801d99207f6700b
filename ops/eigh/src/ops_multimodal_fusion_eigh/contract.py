"""eigh's error bound, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import eigh, eigvalsh, matrix_function, matrix_log, matrix_sqrt


def bound(a: Tensor) -> float:
    """The most that any of `errors` may be, on every device."""
    return 10 * a.shape[-1] * torch.finfo(a.dtype).eps


def relative_bound(a: Tensor) -> float:
    """Of each eigenvalue of D C D, for a diagonal D and a definite C of condition up to 10."""
    return 2**13 * torch.finfo(a.dtype).eps


def errors(a: Tensor, values: Tensor, vectors: Tensor) -> dict[str, Tensor]:
    """Each measure, for each of a batch of real symmetric matrices, in max norms.

    An eigenvalue is judged by its vector's Rayleigh quotient in NumPy's widest type, since LAPACK's
    own error in float64 can be a good part of the bound. With orthonormal vectors and a small
    residual, those quotients are the whole spectrum, in order.
    """
    given, w, v = (x.cpu().double().numpy().astype(np.longdouble) for x in (a, values, vectors))
    size = abs(given).max((-2, -1), keepdims=True)
    size[size == 0] = 1
    given, w, rows = given / size, w[..., None, :] / size, v.swapaxes(-2, -1)
    residuals = {
        "reconstruction": given - v * w @ rows,
        "vectors": rows @ v - np.eye(a.shape[-1]),
        "values": w - (v * (given @ v)).sum(-2, keepdims=True) / (v * v).sum(-2, keepdims=True),
    }
    return {name: torch.tensor(abs(x).max((-2, -1)).astype(float)) for name, x in residuals.items()}


def _symmetric(n: int) -> Callable[[int], tuple[Tensor, ...]]:
    def draw(batch: int) -> tuple[Tensor, ...]:
        x = torch.randn(batch, n, n, dtype=torch.float64)
        return (x + x.mT,)

    return draw


def _case(batch: int, n: int, over_torch: float | None = None, **fields: Any) -> Benchmark:
    shared: dict[str, Any] = {
        "name": f"eigh {n}x{n}",
        "ours": eigh,
        "torch": torch.linalg.eigh,
        "scipy": np.linalg.eigh,
        "jax": lambda jax, a: jax.numpy.linalg.eigh(a),
        "over_torch": {"float32": over_torch, "float64": over_torch / 2} if over_torch else {},
    }
    return Benchmark(draw=_symmetric(n), size=batch, **shared | fields)


def through_eigh(f: Callable[[Tensor], Tensor], a: Tensor) -> Tensor:
    """A matrix function as it is written in torch."""
    values, vectors = torch.linalg.eigh(a)
    return vectors * f(values).unsqueeze(-2) @ vectors.mH


def _function_cases(batch: int, n: int) -> list[Benchmark]:
    def draw(batch: int) -> tuple[Tensor, ...]:
        x = torch.randn(batch, n, 2 * n + 2, dtype=torch.float64)
        return (x @ x.mT / x.shape[-1] + 0.05 * torch.eye(n),)

    cases: list[tuple[str, Any, Any]] = [
        ("matrix_sqrt", matrix_sqrt, torch.sqrt),
        ("matrix_log", matrix_log, torch.log),
        ("matrix_function", partial(matrix_function, f=torch.tanh), torch.tanh),
    ]
    return [
        Benchmark(
            name=f"{name} {n}x{n}", ours=ours, torch=partial(through_eigh, f), draw=draw, size=batch
        )
        for name, ours, f in cases
    ]


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["linalg.eigh", "linalg.eigvalsh"])
BENCHMARKS = [
    _case(100_000, 3, 70, sweep=True),
    _case(10_000, 8, 20),
    _case(10_000, 9),
    _case(2_000, 16, 3),
    _case(500, 32),
    _case(
        100_000,
        3,
        name="eigvalsh 3x3",
        ours=eigvalsh,
        torch=torch.linalg.eigvalsh,
        scipy=np.linalg.eigvalsh,
        jax=lambda jax, a: jax.numpy.linalg.eigvalsh(a),
    ),
    *_function_cases(100_000, 3),
    *_function_cases(10_000, 8),
]
ROUTED = [
    Routed(
        name=f"torch.linalg.eigh {n}x{n}",
        torch=torch.linalg.eigh,
        draw=_symmetric(n),
        size=1,
        over_torch=0.9,
    )
    for n in (2, 3, 4, 8, 16, 32)
]


def demo() -> Jobs:
    """The share of colour variance along one axis, in 30,000 patches of a photograph."""
    from sklearn.datasets import load_sample_image

    image = torch.tensor(load_sample_image("flower.jpg"), dtype=torch.float32)
    colours = image.unfold(0, 5, 3).unfold(1, 5, 3).reshape(-1, 3, 25)
    colours = colours - colours.mean(-1, keepdim=True)
    scatter = colours @ colours.mT + torch.eye(3)

    def shares(decompose: Callable[[Tensor], tuple[Tensor, Tensor]]) -> Tensor:
        values, _ = decompose(scatter)
        return values[:, -1] / values.sum(-1)

    return partial(shares, eigh), partial(shares, torch.linalg.eigh)

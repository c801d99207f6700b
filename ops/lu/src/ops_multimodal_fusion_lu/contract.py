"""The error bound of solve and inv, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import det, inv, slogdet, solve


def bound(a: Tensor) -> float:
    """The most that `testing.backward_error` may be, on every device."""
    return 10 * a.shape[-1] * torch.finfo(a.dtype).eps


def is_far_from_singular(a: Tensor) -> Tensor:
    """Whether the condition is under 0.01 / eps once the lines are scaled to a largest entry of 1.

    Such a matrix is never flagged. Rows may be scaled first, or columns.
    """
    found = torch.zeros(a.shape[:-2], dtype=torch.bool)
    for dims in (-1, -2), (-2, -1):
        scaled = a.cpu().double()
        for dim in dims:
            scaled = (scaled / scaled.abs().amax(dim, keepdim=True)).nan_to_num(0)
        values = torch.linalg.svdvals(scaled)
        found |= values[..., 0] * torch.finfo(a.dtype).eps < 0.01 * values[..., -1]
    return found


def _gaussian(n: int, with_vectors: bool = False) -> Callable[[int], tuple[Tensor, ...]]:
    shapes = [(n, n), (n,)][: 1 + with_vectors]
    return lambda batch: tuple(torch.randn(batch, *shape, dtype=torch.float64) for shape in shapes)


def _solve_vectors(linalg: Any, a: Any, b: Any) -> Any:
    return linalg.solve(a, b[..., None])[..., 0]


def _case(ours: Callable[..., Any], batch: int, n: int, over_torch: float | None) -> Benchmark:
    name = ours.__name__

    def by(linalg: Any) -> Callable[..., Any]:
        return partial(_solve_vectors, linalg) if ours is solve else getattr(linalg, name)

    return Benchmark(
        name=f"{name} {n}x{n}",
        ours=ours,
        torch=getattr(torch.linalg, name),
        scipy=by(np.linalg),
        jax=lambda jax, *arrays: by(jax.numpy.linalg)(*arrays),
        draw=_gaussian(n, ours is solve),
        size=batch,
        over_torch={"float32": over_torch} if over_torch else {},
        mkl="inv" if ours is inv else None,
        over_mkl={"float32": 2, "float64": 1} if ours is inv else {},
        over_jax=1 if ours is det and n == 3 else None,
        sweep=ours is inv and n == 3,
        two_threads=1.7 if ours is inv and n == 3 else None,
    )


FUNCTIONS: list[Function] = []
OPINFO = {
    f"linalg.{name}": None
    for name in (
        *("det", "slogdet", "inv", "inv_ex", "solve", "solve_ex"),
        *("lu_factor", "lu_factor_ex", "lu_solve", "lu"),
    )
} | {"lu_unpack": None}
BENCHMARKS = [
    *(
        _case(ours, *sizes)
        for ours in (det, inv, solve)
        for sizes in [(100_000, 3, 6), (10_000, 8, 3), (2_500, 16, 1.2)]
    ),
    _case(slogdet, 100_000, 3, None),
]
ROUTED = [
    Routed(
        name=f"torch.linalg.{name} {n}x{n}",
        torch=getattr(torch.linalg, name),
        draw=_gaussian(n, name == "solve"),
        size=1,
        over_torch=0.85 if n <= 8 else None,
    )
    for name in ("det", "inv", "solve")
    for n in (3, 8, 16)
]


def demo() -> Jobs:
    """A guided filter's 67,000 colour regressions on a photograph."""
    from sklearn.datasets import load_sample_image

    image = torch.tensor(load_sample_image("china.jpg"), dtype=torch.float32) / 255
    patches = image.unfold(0, 4, 2).unfold(1, 4, 2).reshape(-1, 3, 16)
    centred = patches - patches.mean(-1, keepdim=True)
    covariances = centred @ centred.mT / 16 + 1e-2 * torch.eye(3)
    targets = (centred * centred[:, :1]).mean(-1)
    return partial(solve, covariances, targets), partial(torch.linalg.solve, covariances, targets)

"""matmul's error bound, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import _solvers, matmul


def bound(a: Tensor) -> float:
    """The most that `error` may be."""
    return a.shape[-1] * torch.finfo(a.dtype).eps


def error(a: Tensor, b: Tensor, product: Tensor) -> Tensor:
    """For each problem, the largest |product - a b|ᵢⱼ / (|a| |b|)ᵢⱼ, but for underflow."""
    x, y, found = (t.cpu().double().numpy().astype(np.longdouble) for t in (a, b, product))
    shares = abs(found - x @ y) / (abs(x) @ abs(y) + torch.finfo(a.dtype).tiny)
    return torch.from_numpy(shares.max((-2, -1)).astype(np.float64))


def _factors(m: int, k: int, n: int, turned: bool = False) -> Callable[[int], tuple[Tensor, ...]]:
    def draw(batch: int) -> tuple[Tensor, ...]:
        a, b = (torch.randn(batch, *shape, dtype=torch.float64) for shape in ((m, k), (k, n)))
        return a, b.mT.contiguous().mT if turned else b

    return draw


def _rows(n: int) -> Callable[[int], tuple[Tensor, ...]]:
    return lambda rows: tuple(torch.randn(m, n, dtype=torch.float64) for m in (rows, n))


def _case(name: str, draw: Any, batch: int, over_torch: float, **fields: Any) -> Benchmark:
    return Benchmark(
        name=f"matmul {name}",
        ours=matmul,
        torch=torch.bmm,
        scipy=np.matmul,
        jax=lambda jax, a, b: jax.numpy.matmul(a, b),
        mkl="matmul",
        draw=draw,
        size=batch,
        over_torch={"float32": over_torch, "float64": over_torch / 2},
        **fields,
    )


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["bmm", *["baddbmm"] * _solvers.native.has_unboxed_routes])
BENCHMARKS = [
    _case("3x3", _factors(3, 3, 3), 100_000, 7, sweep=True),
    _case("3x3 by a vector", _factors(3, 3, 1), 100_000, 2),
    _case("6x6", _factors(6, 6, 6), 20_000, 12),
    _case("7x7 by a transposed one", _factors(7, 7, 7, turned=True), 10_000, 12),
    _case("16x16", _factors(16, 16, 16), 2_500, 1.5),
]
ROUTED = [
    Routed(
        name=f"torch.bmm {n}x{n}", torch=torch.bmm, draw=_factors(n, n, n), size=1, over_torch=0.9
    )
    for n in (3, 16, 17)
] + [
    Routed(name=f"torch.mm by {n}x{n}", torch=torch.mm, draw=_rows(n), size=rows, over_torch=0.9)
    for n, rows in [(3, 100_000), (8, 128), (2, 2)]
]


def demo() -> Jobs:
    """Where the hands of 50,000 arms of seven joints are."""
    links = torch.eye(4).repeat(7, 50_000, 1, 1)
    angles = torch.rand(7, 50_000) * 6
    for joint, (link, angle) in enumerate(zip(links, angles, strict=True)):
        i, j = joint % 3, (joint + 1) % 3
        link[:, i, i] = link[:, j, j] = angle.cos()
        link[:, j, i], link[:, i, j], link[:, i, 3] = angle.sin(), -angle.sin(), 0.3

    def hands(product: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        pose = links[0]
        for link in links[1:]:
            pose = product(pose, link)
        return pose[:, :3, 3]

    return partial(hands, matmul), partial(hands, torch.matmul)

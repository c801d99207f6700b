"""matrix_exp's error bound, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import matrix_exp


def bound(a: Tensor) -> float:
    """The most error of the value or a derivative, over its norm and the condition number."""
    return 10 * a.shape[-1] * torch.finfo(a.dtype).eps


def _normal(n: int) -> Callable[[int], tuple[Tensor, ...]]:
    return lambda batch: (torch.randn(batch, n, n, dtype=torch.float64),)


def _stiff_chains(n: int, batch: int) -> tuple[Tensor, ...]:
    rates = 10 ** (torch.rand(batch, n, n, dtype=torch.float64) * 5 - 2)
    return (rates - rates.sum(-1).diag_embed(),)


def _by_scipy(a: Any) -> Any:
    from scipy.linalg import expm

    return expm(a)


def _case(batch: int, n: int, over_torch: float | None = None, **fields: Any) -> Benchmark:
    targets = {"float32": over_torch, "float64": over_torch / 2} if over_torch else {}
    return Benchmark(
        name=f"matrix_exp {n}x{n}",
        ours=matrix_exp,
        torch=torch.linalg.matrix_exp,
        scipy=_by_scipy,  # JAX's is slower still, and takes seconds to compile
        draw=_normal(n),
        size=batch,
        hard={"stiff chains": partial(_stiff_chains, n)},
        over_torch=targets,
        backward_over_torch=targets,
        **fields,
    )


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["matrix_exp"])
BENCHMARKS = [_case(50_000, 4, 15, sweep=True), _case(10_000, 8), _case(2_000, 16)]
ROUTED = [
    Routed(
        name=f"torch.linalg.matrix_exp {n}x{n}" + f", {size:,} of them" * (size > 1),
        torch=torch.linalg.matrix_exp,
        draw=_normal(n),
        size=size,
        backward=backward,
        over_torch=over_torch,
    )
    for n, size, backward, over_torch in [
        (2, 1, False, 0.9),
        (16, 1, False, 0.9),
        (4, 50_000, True, 15),
    ]
]


def demo() -> Jobs:
    """Where 50,000 rigid bodies are after a second, from their twists."""
    twists = torch.randn(50_000, 4, 4)
    twists[:, :3, :3] = twists[:, :3, :3] - twists[:, :3, :3].mT
    twists[:, 3] = 0
    return partial(matrix_exp, twists), partial(torch.linalg.matrix_exp, twists)

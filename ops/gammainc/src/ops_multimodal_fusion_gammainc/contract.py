"""The incomplete gamma functions' error bounds, references, benchmark input and demo."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, gradient, one_of

from . import _exact, _reference, gammainc, gammaincc, gammainccinv, gammaincinv

_OPERATORS = torch.ops.ops_multimodal_fusion
_Pair = tuple[Tensor, Tensor]


def _within(on_cpu: int) -> Callable[[Array, Array, str], Array]:
    """For every shape. The NPU has four times as much."""

    def bound(a: Array, x: Array, device: str) -> Array:
        return np.full_like(a, on_cpu * {"cpu": 1, "npu": 4}[device])

    return bound


def _uniform(count: int, low: float = 0, high: float = 1) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _ordinary(count: int) -> _Pair:
    a = _uniform(count, 0.1, 20)
    return a, torch.from_numpy(scipy.special.gammaincinv(a.numpy(), _uniform(count).numpy()))


def _ordinary_probabilities(count: int) -> _Pair:
    return _uniform(count, 0.1, 20), _uniform(count)


def _beside(x: Tensor) -> Tensor:
    return x * (1 + _uniform(len(x), -1, 1) * 2 ** _uniform(len(x), -24, -2))


def _hard_shapes(count: int) -> Tensor:
    borders = torch.tensor([0.5, 1, 1.5, 2, 24], dtype=torch.float64)[torch.randint(5, (count,))]
    integers = _uniform(count, 1, 30).round()
    wide = 2 ** _uniform(count, -20, 20)
    return one_of(wide, wide, 2 ** _uniform(count, -4, 7), _beside(borders), integers)


def _hard(count: int) -> _Pair:
    """Both tails, the step of a large shape, and each border between two expansions."""
    a = _hard_shapes(count)
    ratios = torch.tensor([0.25, 0.7, 0.9, 1, 1.3, 4])[torch.randint(6, (count,))]
    return a, one_of(
        (a + a.sqrt() * _uniform(count, -3, 3)).abs(),
        (a + a.sqrt() * _uniform(count, -40, 40)).abs(),
        _beside(a * ratios),
        _beside(torch.full_like(a, 1.5)),
        2 ** _uniform(count, -6, 10),
        2 ** _uniform(count, -149, 0),
    )


def _hard_probabilities(count: int) -> _Pair:
    a = _hard_shapes(count)
    return a, one_of(
        _uniform(count),
        2 ** _uniform(count, -149, 0),
        2 ** _uniform(count, -1074, 0),
        2 ** _uniform(count, -24, 0),
        1 - 2 ** _uniform(count, -53, 0),
        1 - a.clamp(max=0.2) * 2 ** _uniform(count, -4, 2),  # where a small shape's x is near 1
    )


def _hard_upper_tails(count: int) -> _Pair:
    a, q = _hard_probabilities(count)
    return a, one_of(q, q, a.clamp(max=2**-7) * 2 ** _uniform(count, -30, 7))


LOWER = Function(
    name="gammainc",
    ours=gammainc,
    torch=torch.special.gammainc,
    exact=_exact.lower,
    reference=_reference.lower,
    bound=_within(16),
    logarithmic=True,
    draw=_ordinary,
    draw_hard=_hard,
    orders=1,
    npu_cycles=3.2,
)
UPPER = replace(
    LOWER,
    name="gammaincc",
    ours=gammaincc,
    torch=torch.special.gammaincc,
    exact=_exact.upper,
    reference=_reference.upper,
    npu_cycles=4.3,
)
LOWER_DA = replace(
    LOWER,
    name="gammainc derivative in a",
    ours=_OPERATORS._gammainc_da,
    torch=None,
    exact=_exact.lower_da,
    reference=_reference.lower_da,
    bound=_within(64),
    orders=0,
    npu_cycles=5,
)
LOWER_DX = replace(
    LOWER_DA,
    name="gammainc derivative in x",
    ours=_OPERATORS._gammainc_dx,
    torch=gradient(torch.special.gammainc, 1),
    exact=_exact.density,
    reference=_reference.density,
    npu_cycles=1.6,
)
SAMPLE_DA = replace(
    LOWER_DA,
    name="gamma sample derivative",
    ours=_OPERATORS._gamma_sample_da,
    torch=torch.ops.aten._standard_gamma_grad,
    exact=_exact.sample_da,
    reference=_reference.sample_da,
    npu_cycles=4.2,
)
INVERSE = replace(
    LOWER,
    name="gammaincinv",
    ours=gammaincinv,
    torch=None,
    exact=_exact.inverse,
    reference=_reference.inverse,
    bound=_within(64),
    draw=_ordinary_probabilities,
    draw_hard=_hard_probabilities,
    npu_cycles=11,
)
UPPER_INVERSE = replace(
    INVERSE,
    name="gammainccinv",
    ours=gammainccinv,
    exact=_exact.upper_inverse,
    reference=partial(_reference.inverse, of_upper=True),
    draw_hard=_hard_upper_tails,
)
FUNCTIONS = [LOWER, UPPER, INVERSE, UPPER_INVERSE, LOWER_DA, LOWER_DX, SAMPLE_DA]


def _negated(slope: Function) -> Function:
    return replace(slope, exact=lambda a, x: -slope.exact(a, x))


OPINFO = {
    "igamma": lambda: (LOWER, LOWER_DA, LOWER_DX),
    "igammac": lambda: (UPPER, _negated(LOWER_DA), _negated(LOWER_DX)),
}


def _by_jax(name: str, jax: Any, a: Any, x: Any) -> Any:
    return getattr(jax.scipy.special, name)(a, x)


def _benchmark(function: Function, **fields: Any) -> Benchmark:
    """With none of the targets that the functions of one input share."""
    given: dict[str, Any] = {"torch": function.torch} if function.torch else {}
    return Benchmark(
        name=function.name,
        ours=function.ours,
        draw=function.inputs,
        hard={"tails": partial(function.inputs, hard=True)},
        size=1 << 18,
        **given | fields,
    )


BENCHMARKS = [
    *(
        _benchmark(
            function,
            scipy=getattr(scipy.special, function.name),
            jax=partial(_by_jax, function.name),
            wrt=1,
            over_torch={"float32": 3, "float64": 1},
        )
        for function in (LOWER, UPPER)
    ),
    _benchmark(INVERSE, scipy=scipy.special.gammaincinv, over_scipy={"float32": 10, "float64": 3}),
    _benchmark(
        UPPER_INVERSE, scipy=scipy.special.gammainccinv, over_scipy={"float32": 10, "float64": 3}
    ),
    _benchmark(
        SAMPLE_DA,
        jax=lambda jax, a, x: jax.lax.random_gamma_grad(a, x),
        peer_error=1e-3,
        over_torch={"float32": 1, "float64": 1},
    ),
]


def demo() -> Jobs:
    """Chi-squared p-values of 1,797 handwritten digits' pixels under 200 Gaussian models."""
    from sklearn.datasets import load_digits

    pixels = torch.Tensor(load_digits().data)
    scores = (pixels - pixels.mean(0)) / (pixels.std(0) + 1)
    used = (torch.rand(64, 200) < torch.linspace(0.2, 0.9, 200)).float()
    a, x = used.sum(0) / 2, scores.square() @ used / 2
    return lambda: gammaincc(a, x), lambda: torch.special.gammaincc(a, x)

"""The error bounds, references, benchmark inputs and demo of lgamma and lbeta."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, Routed

from . import _reference, lbeta, lgamma

_OPERATORS = torch.ops.ops_multimodal_fusion


def _uniform(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _shapes(count: int) -> Tensor:
    return _uniform(0.1, 20, count)


def _nudges(count: int) -> Tensor:
    return 10 ** _uniform(-9, 0, count) * _uniform(-1, 1, count)


def _any_of(*kinds: Tensor) -> Tensor:
    """Each element from a kind chosen at random. Leading dimensions stay together."""
    count = kinds[0].shape[-1]
    return torch.stack(kinds, -2)[..., torch.randint(len(kinds), (count,)), torch.arange(count)]


def _hard(count: int) -> Tensor:
    """Beside zeros, poles and the ends of the formulas' ranges; negative x; both tails."""
    marks = torch.tensor([0.5, 1, 1.461632145, 2, 8, -2.457024738, -2.747682647, -3.143580888])
    spread = 10 ** _uniform(-12, 12, count)
    return _any_of(
        marks[torch.randint(len(marks), (count,))] + _nudges(count),
        _uniform(-30, 0, count).floor() + _nudges(count),
        _uniform(-20, 3, count),
        spread,
        -spread.sqrt(),
    )


def _hard_pairs(count: int) -> tuple[Tensor, ...]:
    """Beside the curve of zeros and the ends of the formulas' ranges; huge, tiny and unequal."""
    spread, other = 10 ** _uniform(-30, 30, count), 10 ** _uniform(-30, 30, count)
    low, near_one = _uniform(0, 1.5, count), 1 + _nudges(count)
    kinds = [
        (near_one, 1 + _nudges(count)),
        (near_one, _uniform(0, 4, count)),
        (low, _uniform(0, 4, count)),
        (low, 3 - low + _nudges(count)),
        (low, (low.lgamma() / low).clamp(max=80).exp() * (1 + _nudges(count))),
        (spread, other),
        (spread, spread * 10 ** _uniform(-2, 2, count)),
        (spread, _shapes(count)),
    ]
    pairs = _any_of(*map(torch.stack, kinds))
    return tuple(torch.where(torch.rand(count) < 0.5, pairs, pairs.flip(0)))


def _lgamma_bound(on_cpu: int, x: Array, device: str) -> Array:
    positive, negative = {"cpu": (on_cpu, 16), "npu": (8, 32)}[device]
    return np.where(x < 0, negative, positive).astype(np.float64)


def _digamma_bound(x: Array, device: str) -> float:
    return {"cpu": 16, "npu": 32}[device]


def _three_lgammas(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


LGAMMA = Function(
    name="lgamma",
    ours=lgamma,
    torch=torch.lgamma,
    exact=_reference.exact_lgamma,
    reference=_reference.reference_lgamma,
    bound=partial(_lgamma_bound, 1),
    float64_bound=partial(_lgamma_bound, 4),
    cancelling=_reference.lgamma_cancelling,
    draw=_shapes,
    draw_hard=_hard,
    orders=4,
    npu_cycles=1.25,
    exhaustive=True,
)
LGAMMA_DERIVATIVE = replace(
    LGAMMA,
    name="lgamma derivative",
    ours=lambda x: _OPERATORS._lgamma_derivative(x, 0),
    torch=torch.digamma,
    exact=_reference.exact_digamma,
    reference=scipy.special.digamma,
    bound=_digamma_bound,
    # mpmath has no -0, where the pole has the other sign.
    float64_bound=lambda x, device: np.where(1 / x == -np.inf, np.inf, _digamma_bound(x, device)),
    cancelling=_reference.digamma_cancelling,
    orders=3,
    npu_cycles=1.15,
)
LBETA = Function(
    name="lbeta",
    ours=lbeta,
    exact=_reference.exact_lbeta,
    reference=_reference.reference_lbeta,
    bound=lambda a, b, device: {"cpu": 16, "npu": 32}[device],
    cancelling=_reference.lbeta_cancelling,
    draw=lambda count: (_shapes(count), _shapes(count)),
    draw_hard=_hard_pairs,
    npu_cycles=2.5,
)
LBETA_DERIVATIVE = replace(
    LBETA,
    name="lbeta derivative in a",  # the same kernel serves b, with the arguments swapped
    ours=lambda a, b: _OPERATORS._lbeta_derivative(a, b, 0),
    exact=partial(_reference.exact_lbeta_slope, 0),
    reference=_reference.reference_lbeta_slope,
    bound=lambda a, b, device: {"cpu": 32, "npu": 64}[device],
    cancelling=None,
    orders=2,
    npu_cycles=1.3,
)
FUNCTIONS = [LGAMMA, LGAMMA_DERIVATIVE, LBETA, LBETA_DERIVATIVE]
OPINFO = {"lgamma": lambda: (LGAMMA, LGAMMA_DERIVATIVE)}

_LBETA = Benchmark(
    name="lbeta",
    ours=lbeta,
    torch=_three_lgammas,
    scipy=scipy.special.betaln,
    jax=lambda jax, a, b: jax.scipy.special.betaln(a, b),
    draw=LBETA.inputs,
    hard={"tails": _hard_pairs},
    backward_over_torch={"float32": 2},
    over_torch={"float32": 2, "float64": 1},
)
BENCHMARKS = [
    Benchmark.special(
        LGAMMA,
        scipy=scipy.special.gammaln,
        jax=lambda jax, x: jax.lax.lgamma(x),
        mkl="LGamma",
        over_torch={"float32": 2, "float64": 1},
        over_mkl={"float32": 2, "float64": 1},
        avx2_over_torch=2,
        copy_cost=7,
    ),
    _LBETA,
]
ROUTED = [
    Routed(name="torch.lgamma", torch=torch.lgamma, draw=LGAMMA.inputs, size=8, over_torch=1 / 1.3)
]


def demo() -> Jobs:
    """Evidence for 20 beta-binomial models of the ink in 1,797 handwritten digits."""
    from sklearn.datasets import load_digits

    inked = torch.tensor(load_digits().data, dtype=torch.float32)  # pixels, out of 16
    prior = torch.logspace(-1, 1, 20)[:, None, None]
    a, b = prior + inked, prior + 16 - inked  # the posterior, from Beta(prior, prior)

    def evidence(log_beta: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        return (log_beta(a, b) - log_beta(prior, prior)).mean((1, 2))

    return partial(evidence, lbeta), partial(evidence, _three_lgammas)

"""logndtr's error bounds, references, benchmark input and demo."""

from dataclasses import replace
from functools import partial

import mpmath as mp
import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, Routed, gradient

from . import logndtr
from ._interval_contract import INTERVAL, INTERVAL_DERIVATIVES

_FAR = 1e12  # past this, the first term of the asymptotic series is exact to 40 digits


def _exact(x: mp.mpf) -> mp.mpf:
    if abs(x) > _FAR:
        return mp.mpf(0) if x > 0 else -x * x / 2 - mp.log(-x * mp.sqrt(2 * mp.pi))
    return mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x))


def _exact_derivative(x: mp.mpf) -> mp.mpf:
    if abs(x) > _FAR:
        return mp.mpf(0) if x > 0 else -x - 1 / x
    with mp.extradps(30):
        return mp.npdf(x) / mp.ncdf(x)


def _reference_derivative(x: Array) -> Array:
    return np.sqrt(2 / np.pi) / scipy.special.erfcx(-x / np.sqrt(2))


def _ordinary(count: int) -> Tensor:
    return torch.randn(count, dtype=torch.float64) * 3 - 1


def _tails(count: int) -> Tensor:
    spread = torch.rand(count, dtype=torch.float64)
    return torch.where(torch.rand(count) < 0.5, -5 * 200**spread, 5 * 8**spread)


VALUE = Function(
    name="logndtr",
    ours=logndtr,
    torch=torch.special.log_ndtr,
    exact=_exact,
    reference=scipy.special.log_ndtr,
    bound=lambda x, device: {"cpu": 6, "npu": 12}[device],
    draw=_ordinary,
    draw_hard=_tails,
    npu_cycles=1.15,
    exhaustive=True,
)
DERIVATIVE = replace(
    VALUE,
    name="logndtr derivative",
    ours=torch.ops.ops_multimodal_fusion._logndtr_dx,
    torch=gradient(torch.special.log_ndtr),
    exact=_exact_derivative,
    reference=_reference_derivative,
    bound=lambda x, device: {"cpu": 16, "npu": 32}[device],
    orders=2,
    npu_cycles=1.15,
)
FUNCTIONS = [VALUE, DERIVATIVE, INTERVAL, *INTERVAL_DERIVATIVES]
OPINFO = {"special.log_ndtr": lambda: (VALUE, DERIVATIVE)}


def _interval_by_torch(lower: Tensor, upper: Tensor) -> Tensor:
    whole = torch.special.log_ndtr(upper)
    return whole + (-(torch.special.log_ndtr(lower) - whole).expm1()).log()


_FORWARD = Benchmark.special(
    VALUE,
    scipy=scipy.special.log_ndtr,
    jax=lambda jax, x: jax.scipy.special.log_ndtr(x),
    over_torch={"float32": 10, "float64": 4},
    backward_over_torch={"float32": 5},
    copy_cost=3,
)
_INTERVAL = Benchmark(
    name=INTERVAL.name,
    ours=INTERVAL.ours,
    torch=_interval_by_torch,
    draw=INTERVAL.inputs,
    hard={"tails and narrow": partial(INTERVAL.inputs, hard=True)},
)
BENCHMARKS = [_FORWARD, _INTERVAL]
ROUTED = [
    Routed(
        name="torch.special.log_ndtr and backward",
        torch=torch.special.log_ndtr,
        draw=_FORWARD.draw,
        size=1 << 20,
        backward=True,
        compiled_cost=1.3,
    )
]


def demo() -> Jobs:
    """Probit likelihood of 569 tumour diagnoses under 1,000 candidate models."""
    from sklearn.datasets import load_breast_cancer

    features, benign = map(torch.Tensor, load_breast_cancer(return_X_y=True))
    features = (features - features.mean(0)) / features.std(0)
    margins = (2 * benign[:, None] - 1) * features @ torch.randn(features.shape[1], 1000)
    return lambda: logndtr(margins).sum(0), lambda: torch.special.log_ndtr(margins).sum(0)

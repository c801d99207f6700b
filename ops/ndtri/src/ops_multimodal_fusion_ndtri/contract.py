"""ndtri's error bounds, references, benchmark input and demo."""

from dataclasses import replace
from functools import partial

import mpmath as mp
import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, gradient

from . import ndtri, ndtri_exp


def _exact(p: mp.mpf) -> mp.mpf:
    if not 0 <= p <= 1:
        return mp.nan
    if p > 0.5:
        return -_exact(1 - p)
    if p == 0 or p > 1e-3:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    return mp.findroot(lambda y: mp.log(mp.ncdf(y) / p), -mp.sqrt(-2 * mp.log(p)))


def _exact_derivative(p: mp.mpf) -> mp.mpf:
    return mp.sqrt(2 * mp.pi) * mp.exp(_exact(p) ** 2 / 2)


def _reference_derivative(p: Array) -> Array:
    return np.sqrt(2 * np.pi) * np.exp(scipy.special.ndtri(p) ** 2 / 2)


def _ordinary(count: int) -> Tensor:
    return torch.rand(count, dtype=torch.float64)


def _tails(count: int) -> Tensor:
    spread = torch.rand(count, dtype=torch.float64)
    return torch.where(torch.rand(count) < 0.5, 1e-3 * 1e-30**spread, 1 - 1e-3 * 1e-4**spread)


VALUE = Function(
    name="ndtri",
    ours=ndtri,
    torch=torch.special.ndtri,
    exact=_exact,
    reference=scipy.special.ndtri,
    bound=lambda x, device: {"cpu": 4, "npu": 8}[device],
    draw=_ordinary,
    draw_hard=_tails,
    npu_cycles=1.15,
    exhaustive=True,
)
DERIVATIVE = replace(
    VALUE,
    name="ndtri derivative",
    ours=torch.ops.ops_multimodal_fusion._ndtri_dx,
    torch=gradient(torch.special.ndtri),
    exact=_exact_derivative,
    reference=_reference_derivative,
    bound=lambda x, device: {"cpu": 16, "npu": 32}[device],
    npu_cycles=1.15,
)


def _exact_of_log(y: mp.mpf) -> mp.mpf:
    if y > -0.1:
        return -_exact(-mp.expm1(y))
    if y > -1e3:
        return _exact(mp.exp(y))
    x = mp.sqrt(-2 * y)
    for _ in range(12 if x < 1e25 else 0):  # each step divides the error by x^2
        x = mp.sqrt(2 * (mp.log(_mills_ratio(x) / mp.sqrt(2 * mp.pi)) - y))
    return -x


def _mills_ratio(a: mp.mpf) -> mp.mpf:
    """Φ(-a) / φ(a)"""
    if a > 1e12:
        return (1 - a**-2) / a
    with mp.extradps(30):
        return mp.ncdf(-a) / mp.npdf(a)


def _exact_slope_of_log(y: mp.mpf) -> mp.mpf:
    return mp.inf if y == 0 else mp.nan if y > 0 else _mills_ratio(-_exact_of_log(y))


def _reference_slope_of_log(y: Array) -> Array:
    return np.sqrt(np.pi / 2) * scipy.special.erfcx(-scipy.special.ndtri_exp(y) / np.sqrt(2))


def _hard_logs(count: int) -> Tensor:
    """Both tails, the zero at log(1/2), and the seams between the kernel's ranges."""
    spread = torch.rand(count, dtype=torch.float64)
    seams = torch.tensor([0.25, 4.8e-4, 7.5e-9, 7.64, 18.7, 100, 740], dtype=torch.float64)
    kinds = [
        5 * 1e7**spread,
        1e-2 * 1e-36**spread,
        np.log(2) + torch.randn(count) * 1e-8**spread / 20,
        seams[torch.randint(len(seams), (count,))] * (0.9 + spread / 5),
    ]
    return -torch.stack(kinds)[torch.randint(len(kinds), (count,)), torch.arange(count)]


OF_LOG = Function(
    name="ndtri_exp",
    ours=ndtri_exp,
    exact=_exact_of_log,
    reference=scipy.special.ndtri_exp,
    bound=lambda y, device: {"cpu": 6, "npu": 12}[device],
    draw=lambda count: _ordinary(count).log(),
    draw_hard=_hard_logs,
    orders=2,
    npu_cycles=1.15,
    exhaustive=True,
)
OF_LOG_DERIVATIVE = replace(
    OF_LOG,
    name="ndtri_exp derivative",
    ours=torch.ops.ops_multimodal_fusion._ndtri_exp_dy,
    exact=_exact_slope_of_log,
    reference=_reference_slope_of_log,
    bound=DERIVATIVE.bound,
    orders=1,
    npu_cycles=1.15,
)
FUNCTIONS = [VALUE, DERIVATIVE, OF_LOG, OF_LOG_DERIVATIVE]
OPINFO = {"special.ndtri": lambda: (VALUE, DERIVATIVE)}
_FORWARD = Benchmark.special(
    VALUE,
    scipy=scipy.special.ndtri,
    jax=lambda jax, x: jax.scipy.special.ndtri(x),
    mkl="CdfNormInv",
    over_torch={"float32": 9, "float64": 3},
    over_mkl={"float32": 1.4, "float64": 1.4},
    backward_over_torch={"float32": 5},
    strided_over_dense=0.55,
    call_cost=(torch.special.ndtri, 3.5),
)
_OF_LOG = Benchmark(
    name=OF_LOG.name,
    ours=ndtri_exp,
    scipy=scipy.special.ndtri_exp,
    draw=OF_LOG.inputs,
    hard={"tails": partial(OF_LOG.inputs, hard=True)},
    over_scipy={"float32": 6, "float64": 1},
)
BENCHMARKS = [_FORWARD, _OF_LOG]


def demo() -> Jobs:
    """Normal scores of every pixel in 1,797 handwritten digits."""
    from sklearn.datasets import load_digits

    pixels = torch.tensor(load_digits().data, dtype=torch.float32)
    ranks = (pixels + torch.rand_like(pixels)).argsort(0).argsort(0)  # ties break at random
    quantiles = (ranks + 0.5) / len(pixels)
    return partial(ndtri, quantiles), partial(torch.special.ndtri, quantiles)

"""ndtri's error bounds, references, benchmark input and demo."""

from dataclasses import replace
from functools import partial

import mpmath as mp
import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, gradient

from . import ndtri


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
    vector_calls=("ndtri::Value", 42),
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
    vector_calls=("ndtri::Derivative", 42),
)
FUNCTIONS = [VALUE, DERIVATIVE]
OPINFO = {"special.ndtri": lambda: (VALUE, DERIVATIVE)}
_FORWARD = Benchmark.special(
    VALUE,
    scipy=scipy.special.ndtri,
    jax=lambda jax, x: jax.scipy.special.ndtri(x),
    over_torch={"float32": 9, "float64": 3},
    strided_over_dense=0.55,
    call_cost=(torch.special.ndtri, 3.5),
)
BENCHMARKS = [_FORWARD, _FORWARD.with_backward(over_torch=5)]


def demo() -> Jobs:
    """Normal scores of every pixel in 1,797 handwritten digits."""
    from sklearn.datasets import load_digits

    pixels = torch.tensor(load_digits().data, dtype=torch.float32)
    ranks = (pixels + torch.rand_like(pixels)).argsort(0).argsort(0)  # ties break at random
    quantiles = (ranks + 0.5) / len(pixels)
    return partial(ndtri, quantiles), partial(torch.special.ndtri, quantiles)

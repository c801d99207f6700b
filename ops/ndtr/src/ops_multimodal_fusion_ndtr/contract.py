"""The error bounds, references, benchmark input and demo of ndtr and erfcx."""

from dataclasses import replace
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, gradient

from . import erfcx, ndtr

_FAR = 1e20  # past this, the first term of an asymptotic series is exact to 40 digits


def _exact_erfcx(x: mp.mpf) -> mp.mpf:
    if abs(x) > _FAR:
        return 1 / (mp.sqrt(mp.pi) * x) if x > 0 else mp.inf
    with mp.extradps(40):
        return mp.exp(x * x) * mp.erfc(x)


def _exact_erfcx_derivative(x: mp.mpf) -> mp.mpf:
    if abs(x) > _FAR:
        return -_exact_erfcx(x) / x if x > 0 else -mp.inf
    with mp.extradps(40):
        return 2 * x * _exact_erfcx(x) - 2 / mp.sqrt(mp.pi)


def _reference_erfcx_derivative(x: Array) -> Array:
    t = 1 / (x * x)
    asymptotic = -t * (1 - 1.5 * t * (1 - 2.5 * t)) / np.sqrt(np.pi)
    return np.where(x > 100, asymptotic, 2 * x * scipy.special.erfcx(x) - 2 / np.sqrt(np.pi))


def _ordinary(count: int) -> Tensor:
    return torch.randn(count, dtype=torch.float64) * 2


def _tails(left: float, right: float, count: int) -> Tensor:
    """From 4 out to these distances on either side."""
    spread = torch.rand(count, dtype=torch.float64)
    return 4 * torch.where(torch.rand(count) < 0.5, -((left / 4) ** spread), (right / 4) ** spread)


NDTR = Function(
    name="ndtr",
    ours=ndtr,
    torch=torch.special.ndtr,
    exact=lambda x: mp.ncdf(x) if abs(x) < _FAR else mp.mpf(x > 0),
    reference=scipy.special.ndtr,
    bound=lambda x, device: {"cpu": 6, "npu": 12}[device],
    draw=_ordinary,
    draw_hard=partial(_tails, 39, 9),
    npu_cycles=1.15,
    exhaustive=True,
)
NDTR_DERIVATIVE = replace(
    NDTR,
    name="ndtr derivative",
    ours=torch.ops.ops_multimodal_fusion._ndtr_dx,
    torch=gradient(torch.special.ndtr),
    exact=lambda x: mp.npdf(x) if abs(x) < _FAR else mp.mpf(0),
    reference=lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi),
    npu_cycles=1.15,
)
ERFCX = replace(
    NDTR,
    name="erfcx",
    ours=erfcx,
    torch=torch.special.erfcx,
    exact=_exact_erfcx,
    reference=scipy.special.erfcx,
    draw_hard=partial(_tails, 27, 1e9),
    npu_cycles=1.15,
)
ERFCX_DERIVATIVE = replace(
    ERFCX,
    name="erfcx derivative",
    ours=torch.ops.ops_multimodal_fusion._erfcx_dx,
    torch=gradient(torch.special.erfcx),
    exact=_exact_erfcx_derivative,
    reference=_reference_erfcx_derivative,
    bound=lambda x, device: {"cpu": 16, "npu": 32}[device],
    orders=2,
    npu_cycles=1.15,
)
FUNCTIONS = [NDTR, NDTR_DERIVATIVE, ERFCX, ERFCX_DERIVATIVE]
OPINFO = {"special.erfcx": lambda: (ERFCX, ERFCX_DERIVATIVE)}


def _by_jax(name: str, jax: Any, x: Any) -> Any:
    return getattr(jax.scipy.special, name)(x)


BENCHMARKS = [
    Benchmark(
        name=function.name,
        ours=function.ours,
        torch=theirs,
        scipy=function.reference,
        jax=partial(_by_jax, function.name),
        mkl=mkl,
        draw=function.inputs,
        hard={"tails": partial(function.inputs, hard=True)},
        over_torch={"float32": speed_up, "float64": 1},
        over_mkl={"float32": 2, "float64": 1.4} if function is NDTR else {},
        avx2_over_torch=speed_up,
        copy_cost=3 if function is ERFCX else None,
    )
    for function, theirs, mkl, speed_up in [
        (NDTR, torch.special.ndtr, "CdfNorm", 1.5),
        (ERFCX, torch.special.erfcx, "Erfcx", 10),
    ]
]


def demo() -> Jobs:
    """Smoothed distribution function of 569 tumours' radii, at 2,000 points."""
    from sklearn.datasets import load_breast_cancer

    radii = torch.Tensor(load_breast_cancer().data[:, 0])
    distances = torch.linspace(5, 30, 2000)[:, None] - radii
    return lambda: ndtr(distances).mean(1), lambda: torch.special.ndtr(distances).mean(1)

"""The part of the contract for log I and log K of real order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, one_of

from . import log_bessel_i, log_bessel_k
from ._log_references import exact, reference


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _ordinary(count: int) -> tuple[Tensor, Tensor]:
    return 2 ** _uniform(count, -2, 8), 2 ** _uniform(count, -3, 9)


def _hard(count: int) -> tuple[Tensor, Tensor]:
    """Tiny, whole and half orders, the zeros, and each border between two methods."""
    draw = partial(_uniform, count)
    beside = 1 + draw(-1, 1) * 2 ** draw(-24, -2)
    halves = (2 ** draw(-2, 6)).round() / 2
    v = one_of(
        2 ** draw(-20, 20), 2 ** draw(-149, 0), draw(0, 2), draw(0, 33), halves, halves * beside
    )
    radius = one_of(torch.full_like(v, 12), torch.full_like(v, 32)) * beside
    return v, one_of(
        (radius**2 - v**2).abs().sqrt(),
        (0.6627 * v + draw(0, 1.5)) * beside,
        beside / 2,
        draw(0, 50),
        2 ** draw(-6, 24),
        2 ** draw(-149, 0),
    )


def _within(on_cpu: int) -> Callable[[Array, Array, str], float]:
    return lambda v, x, device: on_cpu * {"cpu": 1, "npu": 4}[device]


def _terms_of_log_i(v: Array, x: Array, device: str) -> Array:
    """Where log I is 0, this is within a factor of 1.25 of the term that grows with x."""
    return np.where(x > 0, v * np.maximum(1.2, -np.log(x)), 0)


def _terms_of_log_k(v: Array, x: Array, device: str) -> Array:
    """Where log K is 0, r = sqrt(v^2 + x^2) is about 1.2 v, or else K is a sum near 1."""
    return np.maximum(1.2 * np.abs(v), 1)


def _with_slopes(
    ours: Callable[..., Tensor], sign: int, cancelling: Callable[..., Array], *cycles: float
) -> list[Function]:
    value = Function(
        name=ours.__name__,
        ours=ours,
        exact=partial(exact, sign, 0),
        reference=partial(reference, sign, 0),
        bound=_within(16),
        cancelling=cancelling,
        draw=_ordinary,
        draw_hard=_hard,
        orders=1,
        npu_cycles=cycles[0],
    )
    slopes = (
        replace(
            value,
            name=f"{value.name} derivative in {wrt}",
            ours=getattr(torch.ops.ops_multimodal_fusion, f"_{value.name}_d{wrt}"),
            exact=partial(exact, sign, part),
            reference=partial(reference, sign, part),
            bound=_within(64),
            cancelling=None,
            orders=0,
            npu_cycles=cycles[part],
        )
        for part, wrt in enumerate("vx", 1)
    )
    return [value, *slopes]


LOG_I = _with_slopes(log_bessel_i, 1, _terms_of_log_i, 6, 21.3, 6)
LOG_K = _with_slopes(log_bessel_k, -1, _terms_of_log_k, 9.6, 14.2, 8.9)
FUNCTIONS = LOG_I + LOG_K


def _benchmark(function: Function, scaled: Callable[..., Array], sign: int) -> Benchmark:
    def draw(count: int) -> tuple[Tensor, Tensor]:
        """Where SciPy's scaled functions are in float32's range."""
        return _uniform(count, 0, 16), 2 ** _uniform(count, -2, 7)

    return Benchmark(
        name=function.name,
        ours=function.ours,
        scipy=lambda v, x: np.log(scaled(v, x)) + sign * x,
        draw=draw,
        hard={"tails": partial(function.inputs, hard=True)},
        size=1 << 18,
        over_scipy={"float32": 10, "float64": 3},
    )


BENCHMARKS = [
    _benchmark(LOG_I[0], scipy.special.ive, 1),
    _benchmark(LOG_K[0], scipy.special.kve, -1),
]

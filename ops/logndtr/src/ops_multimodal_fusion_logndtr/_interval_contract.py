"""The part of the contract that is logndtr_interval's. φ and Φ are the normal density and CDF."""

from dataclasses import replace

import mpmath as mp
import numpy as np
import torch
from scipy.special import erfcx, ndtr
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Function

from . import logndtr_interval


def _mills_ratio(x: mp.mpf) -> mp.mpf:
    """Φ(-x) / φ(x), for x >= 0."""
    return (1 - x**-2 + 3 * x**-4) / x if x > 1e12 else mp.ncdf(-x) / mp.npdf(x)


def _exp(x: mp.mpf) -> mp.mpf:
    return mp.exp(x) if x > -1e4 else mp.mpf(0)


def _exact_parts(lower: mp.mpf, upper: mp.mpf) -> tuple[mp.mpf, mp.mpf, mp.mpf]:
    """log P, -φ(lower) / P and φ(upper) / P."""
    if lower >= upper:
        return (-mp.inf, -mp.inf, mp.inf) if lower == upper else (mp.nan,) * 3
    if -lower > upper:
        value, in_lower, in_upper = _exact_parts(-upper, -lower)
        return value, -in_upper, -in_lower
    with mp.extradps(60):
        width = upper - lower
        if lower < 0 and width > 1:
            densities = [_exp(-x * x / 2) / mp.sqrt(2 * mp.pi) for x in (lower, upper)]
            outside = densities[0] * _mills_ratio(-lower) + densities[1] * _mills_ratio(upper)
            return mp.log1p(-outside), -densities[0] / (1 - outside), densities[1] / (1 - outside)
        drop = _exp(-width * (upper + lower) / 2)
        if upper < 1:
            mass = (mp.erf(upper / mp.sqrt(2)) - mp.erf(lower / mp.sqrt(2))) / 2 / mp.npdf(lower)
        else:
            mass = _mills_ratio(lower) - drop * _mills_ratio(upper)
        return mp.log(mass / mp.sqrt(2 * mp.pi)) - lower**2 / 2, -1 / mass, drop / mass


def _reference_parts(lower: Array, upper: Array) -> Array:
    """The same in float64, with Gauss-Legendre quadrature where the interval is narrow."""
    a, b = np.maximum(np.maximum(lower, -upper), -50), np.maximum(upper, -lower)
    width, root = b - a, np.sqrt(2 * np.pi)
    log_drop = width * (a + b) / 2
    drop = np.exp(-log_drop)
    nodes, weights = np.polynomial.legendre.leggauss(4)
    steps = np.multiply.outer(width, (nodes + 1) / 2)
    narrow = np.maximum(width, log_drop) < 0.1
    mass = np.where(  # P / φ(a)
        narrow,
        width * (np.exp(-steps * (a[..., None] + steps / 2)) @ weights) / 2,
        (erfcx(a / np.sqrt(2)) - drop * erfcx(b / np.sqrt(2))) * root / 2,
    )
    straddles, outside = (a < 0) & ~narrow, ndtr(a) + ndtr(-b)
    value = np.where(straddles, np.log1p(-outside), np.log(mass / root) - a * a / 2)
    at_a = np.where(straddles, np.exp(-a * a / 2) / root / (1 - outside), 1 / mass)
    at_lower, at_upper = np.where(lower >= -upper, [at_a, at_a * drop], [at_a * drop, at_a])
    empty = np.multiply.outer([-1, -1, 1], np.where(lower == upper, np.inf, np.nan))
    return np.where(lower < upper, [value, -at_lower, at_upper], empty)


def _ordinary(count: int) -> tuple[Tensor, Tensor]:
    """An ordered probit model's cut points, less its predictions."""
    lower = torch.randn(count, dtype=torch.float64) * 2 - 1
    return lower, lower + 0.25 + 2 * torch.rand_like(lower)


def _hard(count: int) -> tuple[Tensor, Tensor]:
    def spread(low: float, high: float) -> Tensor:
        return low * (high / low) ** torch.rand(count, dtype=torch.float64)

    def any_of(*kinds: Tensor) -> Tensor:
        return torch.stack(kinds)[torch.randint(len(kinds), (count,)), torch.arange(count)]

    a = any_of(
        spread(1e-9, 1), spread(0.3, 40), spread(10, 1e6), -spread(1e-9, 1), -spread(0.1, 39)
    )
    unit = 1 / a.clamp(min=1)  # the width over which the density falls e-fold
    widths = [spread(1e-12, 1), spread(0.7, 1.4), spread(1, 800), torch.full_like(a, np.inf)]
    b = a + any_of(*(width * unit for width in widths), a.abs() * spread(1.5, 2.5))
    mirrored = torch.rand(count) < 0.5
    return torch.where(mirrored, -b, a), torch.where(mirrored, -a, b)


INTERVAL = Function(
    name="logndtr_interval",
    ours=logndtr_interval,
    exact=lambda *ends: _exact_parts(*ends)[0],
    reference=lambda *ends: _reference_parts(*ends)[0],
    bound=lambda lower, upper, device: {"cpu": 16, "npu": 32}[device],
    draw=_ordinary,
    draw_hard=_hard,
    orders=2,
    npu_cycles=1.9,
)


def _derivative(place: int, end: str) -> Function:
    return replace(
        INTERVAL,
        name=f"logndtr_interval derivative in {end}",
        ours=getattr(torch.ops.ops_multimodal_fusion, f"_logndtr_interval_d{end}"),
        exact=lambda *ends: _exact_parts(*ends)[place],
        reference=lambda *ends: _reference_parts(*ends)[place],
        bound=lambda lower, upper, device: {"cpu": 32, "npu": 64}[device],
        orders=1,
        npu_cycles=2.2,
    )


INTERVAL_DERIVATIVES = [_derivative(1, "lower"), _derivative(2, "upper")]

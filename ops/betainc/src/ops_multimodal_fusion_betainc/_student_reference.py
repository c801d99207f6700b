"""Student's t distribution on float64 arrays that hold float32 values, to about 7 digits."""

import numpy as np
from scipy.special import betainc, betaincc, poch

from ops_multimodal_fusion.testing import Array

from . import _reference

_NORMAL = 1e13  # from here on only a slope in n depends on n, as 1 / n^2


def _shape(n: Array) -> Array:
    return np.where(n > 0, np.minimum(n, _NORMAL) / 2, np.nan)


def cdf(n: Array, t: Array) -> Array:
    a = _shape(n)
    odds = 2 * a / t**2
    tail = np.where(odds < 1, betainc(a, 0.5, odds / (1 + odds)), betaincc(0.5, a, 1 / (1 + odds)))
    return np.where(t < 0, tail / 2, 1 - tail / 2)


def density(n: Array, t: Array) -> Array:
    a = _shape(n)
    return poch(a, 0.5) / np.sqrt(2 * np.pi * a) * np.exp(-(a + 0.5) * np.log1p(t**2 / (2 * a)))


def _freedom_slope(n: Array, t: Array) -> Array:
    """The CDF's slope in n, over the density. Where its terms cancel, an expansion in 1 / n."""
    a = _shape(n)
    u = np.log1p(t**2 / (2 * a))
    bend = np.where(u < 1e-5, u / 2 + u**2 / 12, u / -np.expm1(-u) - 1)
    second = (1.5 + (a - 0.25) * u) / (24 * (a - 0.25) ** 3) * np.exp(u / 2 - u**2 / 48)
    result = (bend + 0.25 / a) / (a - 0.25) - second
    rest = ((a < 100) | (u > 0.2)) & (a * u < 300)
    b, s = np.full(rest.sum(), 0.5), np.log(2 * a / t**2)[rest]
    lifted = np.maximum(a[rest], 1e-15)  # below that, the result grows as 1 / a
    result[rest] = -(_reference.relative_slope(lifted, b, s, in_a=True) * lifted + 1) / a[rest]
    return t * result / 4 / np.maximum(n / _NORMAL, 1) ** 2


def cdf_slope(n: Array, t: Array) -> Array:
    height = density(n, t)
    return np.where((height == 0) | (t == 0), 0 * height, _freedom_slope(n, t) * height)


def quantile(n: Array, p: Array) -> Array:
    tails = 2 * np.minimum(p, 1 - p)
    a = np.where(tails >= 0, _shape(n), np.nan)
    s = _reference.quantile_logit(a, np.full_like(a, 0.5), tails)
    s = np.where(tails == 1, np.inf, np.where(a < 1e-12, -np.inf, s))
    return np.sign(p - 0.5) * np.sqrt(2 * a) * np.exp(-s / 2)


def quantile_slope_in_p(n: Array, p: Array) -> Array:
    return 1 / density(n, quantile(n, p))


def quantile_slope_in_freedom(n: Array, p: Array) -> Array:
    t = quantile(n, p)
    slope = np.where(abs(t) < 1e100, -_freedom_slope(n, t), -t)
    return np.where(np.isin(p, (0, 0.5, 1)) & (n > 0), 0, slope)

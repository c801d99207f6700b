"""lgamma, lbeta and their derivatives, exact in mpmath and fast in float64."""

import mpmath as mp
import numpy as np
from scipy.special import digamma, gammaln

from ops_multimodal_fusion.testing import Array

_NEGLIGIBLE = mp.mpf(2) ** -100  # a ratio of arguments; above it, extra digits absorb cancellation
_STEPS = 12  # of the recurrence, after which three terms of Stirling's series judge float32


def exact_lgamma(x: mp.mpf) -> mp.mpf:
    if mp.isinf(x) or (x <= 0 and mp.isint(x)):
        return mp.inf
    return mp.loggamma(x).real


def exact_digamma(x: mp.mpf) -> mp.mpf:
    if x > 0:
        return mp.digamma(x)
    if x == 0:
        return -mp.inf
    if mp.isinf(x) or mp.isint(x):
        return mp.nan
    return mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


def reference_lgamma(x: Array) -> Array:
    return np.where(np.isinf(x), np.inf, gammaln(x))


def _beside_zeros(x: Array, smooth: Array, total: Array) -> Array:
    """The larger of the reflection formula's two terms, where their signs are opposed."""
    periodic = total - smooth
    opposed = (x < 0) & (smooth * periodic < 0) & np.isfinite(total)
    return np.where(opposed, np.maximum(abs(smooth), abs(periodic)), 0)


def lgamma_cancelling(x: Array, device: str) -> Array:
    return _beside_zeros(x, -gammaln(1 - x), gammaln(x))


def digamma_cancelling(x: Array, device: str) -> Array:
    return _beside_zeros(x, digamma(1 - x), digamma(x))


def exact_lbeta(a: mp.mpf, b: mp.mpf) -> mp.mpf:
    small, large = sorted([a, b])
    if small <= 0:
        return mp.inf if small == 0 else mp.nan
    if large == mp.inf:
        return -mp.inf
    if max(small, 1) < large * _NEGLIGIBLE:
        return mp.loggamma(small) - small * mp.log(large)
    with mp.extraprec(130):
        return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def exact_lbeta_slope(n: int, a: mp.mpf, b: mp.mpf) -> mp.mpf:
    """psi_n(a) - psi_n(a + b)."""
    if min(a, b) < 0 or a == b == 0 or (a == b == mp.inf and n == 0):
        return mp.nan
    if a == 0 or (b == mp.inf and n == 0):
        return -((-1) ** n) * mp.inf
    if a == mp.inf:
        return mp.mpf(0)
    if b < a * _NEGLIGIBLE:
        return -b * mp.psi(n + 1, a)
    with mp.extraprec(130):
        return mp.psi(n, a) - (0 if b == mp.inf else mp.psi(n, a + b))


def _stirling_remainder(x: Array) -> Array:
    return (1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x


def _log_rising(x: Array, h: Array) -> Array:
    """lgamma(x + h) - lgamma(x), for h <= x."""
    far = x + _STEPS
    total = (far - 0.5) * np.log1p(h / far) + h * (np.log(far + h) - 1)
    total += _stirling_remainder(far + h) - _stirling_remainder(far)
    total -= sum(np.log1p(h / (x + k)) for k in range(_STEPS))
    return np.where(x < 4, gammaln(x + h) - gammaln(x), total)


def reference_lbeta(a: Array, b: Array) -> Array:
    small, large = np.minimum(a, b), np.maximum(a, b)
    finite = gammaln(small) - _log_rising(large, small)
    return np.select([small < 0, small == 0, large == np.inf], [np.nan, np.inf, -np.inf], finite)


def lbeta_cancelling(a: Array, b: Array, device: str) -> Array:
    """On a curve through (1, 1), lgamma of the smaller argument cancels the other two terms."""
    small, large = np.minimum(a, b), np.maximum(a, b)
    size = np.maximum(gammaln(small), _log_rising(large, small))
    return np.where((small > 0) & (small < 1) & (large > 1) & np.isfinite(size), size, 0)


def reference_lbeta_slope(a: Array, b: Array) -> Array:
    x, h = abs(a), abs(b)
    t, u = 1 / (x + _STEPS), 1 / (x + h + _STEPS)
    total = np.log1p(h * t) + h * t * u * (1 / 2 + (t + u) * (1 / 12 - (t * t + u * u) / 120))
    total += sum(h / (x + h + k) / (x + k) for k in range(_STEPS))
    return np.select([(a < 0) | (b < 0), b == np.inf], [np.nan, x - h], -total)

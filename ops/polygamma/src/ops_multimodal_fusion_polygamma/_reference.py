"""Polygamma by other means than the kernel's: exact in mpmath, and fast in float64."""

import math

import mpmath as mp
import numpy as np
import scipy.special
from numpy.typing import NDArray

Array = NDArray[np.float64]


def _at_pole(n: int, x: float) -> float:
    """The limit where there is one, and otherwise torch's answer. -inf counts as a pole."""
    if n == 0:
        return -math.inf if x == 0 else math.nan
    if n == 1 and x == -math.inf:
        return math.nan
    return math.inf if n % 2 else -math.inf


def exact(n: int, x: mp.mpf) -> mp.mpf:
    if x == mp.inf:
        return mp.inf if n == 0 else mp.mpf(0)
    if x > 0:
        # mpmath's series stops at an absolute tolerance when its terms are tiny.
        with mp.extraprec(min(n * max(mp.mag(x), 0), 2400)):
            return mp.psi(n, x)
    if x == -mp.inf or mp.isint(x):
        return mp.mpf(_at_pole(n, float(x)))
    # mpmath would take |x| steps, so reflect: the difference in brackets has period 1.
    a = mp.fsub(x, mp.floor(x), exact=True)
    b = mp.fsub(1, a, exact=True)
    return (-1) ** n * exact(n, 1 - x) + (mp.psi(n, a) - (-1) ** n * mp.psi(n, b))


def _positive(n: int, x: Array) -> Array:
    if n == 0:
        return scipy.special.digamma(x)
    if n <= 100:
        return (-1) ** (n + 1) * float(math.factorial(n)) * scipy.special.zeta(n + 1, x)
    # n! and zeta leave float64's range. 64 terms converge wherever float32 holds the result.
    terms = (np.exp(math.lgamma(n + 1) - (n + 1) * np.log(x + k)) for k in range(64))
    return (-1) ** (n + 1) * sum(terms, np.zeros_like(x))


def _reflection_terms(n: int, x: Array) -> tuple[Array, Array]:
    """The smooth and the periodic term, whose sum is the function at x < 0."""
    offset = x - np.round(x)
    a = np.abs(offset)
    near, far = _positive(n, a), _positive(n, 1 - a)
    periodic = np.where(np.isinf(near), near, near - (-1) ** n * far)
    if n % 2 == 0:
        periodic = np.where(a == 0.5, 0, np.sign(offset) * periodic)
    return (-1) ** n * _positive(n, 1 - x), periodic


@np.errstate(all="ignore")
def reference(n: int, x: Array) -> Array:
    """Good enough to judge float32, for x and results in float32's range."""
    result = np.full_like(x, np.nan)
    result[x > 0] = _positive(n, x[x > 0])
    between = (x < 0) & (x != np.round(x))
    smooth, periodic = _reflection_terms(n, x[between])
    result[between] = np.where(np.isinf(periodic), periodic, smooth + periodic)
    result[(x < 0) & ~between] = _at_pole(n, -1)
    result[x == -np.inf] = _at_pole(n, -math.inf)
    result[x == 0] = 1 / -x[x == 0] if n == 0 else _at_pole(n, 0)
    return result


@np.errstate(all="ignore")
def cancelling(n: int, x: Array, device: str) -> Array:
    """The larger of two terms of opposite sign that sum to the function, or 0."""
    size = np.zeros_like(x)
    between = (x < 0) & (x != np.round(x))
    smooth, periodic = _reflection_terms(n, x[between])
    opposed = (np.sign(smooth) == -np.sign(periodic)) & np.isfinite(smooth + periodic)
    size[between] = np.where(opposed, np.maximum(np.abs(smooth), np.abs(periodic)), 0)
    return size

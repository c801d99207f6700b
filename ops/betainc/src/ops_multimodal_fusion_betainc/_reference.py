"""The functions on float64 arrays, from SciPy's, to about 8 digits for shapes up to 2^20."""

from collections.abc import Callable
from functools import wraps

import numpy as np
from scipy.special import betainc, betaincc, betaln, digamma, polygamma, xlog1py, xlogy

from ops_multimodal_fusion.testing import Array

_Reference = Callable[[Array, Array, Array], Array]
_NEGLIGIBLE = 2.0**-70  # stands for a zero shape in a limit
_UNDERFLOWS = -600


def _with_limits(limit: _Reference) -> Callable[[_Reference], _Reference]:
    """`limit` serves at the ends of x and for an infinite shape. Shapes beyond 2^30 get NaN."""

    def decorate(f: _Reference) -> _Reference:
        @wraps(f)
        @np.errstate(all="ignore")
        def everywhere(a: Array, b: Array, x: Array) -> Array:
            least, largest = np.minimum(a, b), np.maximum(a, b)
            valid = (least >= 0) & (least < np.inf) & (largest > 0) & (x >= 0) & (x <= 1)
            at_limit = (x == 0) | (x == 1) | (largest == np.inf)
            result = np.full_like(x, np.nan)
            inside = valid & ~at_limit & (largest <= 2**30)
            for part, method in [(valid & at_limit, limit), (inside, f)]:
                result[part] = method(a[part], b[part], x[part])
            return result

        return everywhere

    return decorate


@_with_limits(lambda a, b, x: np.where((x == 0) | (x == 1), x, a < b))
def value(a: Array, b: Array, x: Array) -> Array:
    return np.where(np.minimum(a, b) == 0, a < b, betainc(a, b, x))


def _log_density(a: Array, b: Array, x: Array) -> Array:
    return xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)


def _density_limit(a: Array, b: Array, x: Array) -> Array:
    own, other = np.where(x == 0, a, b), np.where(x == 0, b, a)
    return np.select([(x > 0) & (x < 1), own < 1, own == 1], [0, np.inf, other])


@_with_limits(_density_limit)
def density(a: Array, b: Array, x: Array) -> Array:
    return np.exp(_log_density(a, b, x))


def _slope(a: Array, b: Array, x: Array, in_a: bool) -> Array:
    """A central difference of the smaller tail's logarithm."""
    a, b = np.maximum(a, _NEGLIGIBLE), np.maximum(b, _NEGLIGIBLE)
    lower = betainc(a, b, x) < 0.5
    step = 1e-4 / np.sqrt(1 + a * b / (a + b)) * (a if in_a else b)

    def tail(h: Array) -> Array:
        moved = (a + h, b, x) if in_a else (a, b + h, x)
        result = np.empty_like(x)
        result[lower] = betainc(*(v[lower] for v in moved))
        result[~lower] = betaincc(*(v[~lower] for v in moved))
        return result

    up, down = tail(step / 2), tail(-step / 2)
    slope = np.where(lower, 1, -1) * tail(0 * step) * np.log(up / down) / step
    return np.where(np.minimum(up, down) < 1e-300, 0, slope)


@_with_limits(lambda a, b, x: 0 * x)
def slope_in_a(a: Array, b: Array, x: Array) -> Array:
    return np.where(b == 0, 0, _slope(a, b, x, in_a=True))


@_with_limits(lambda a, b, x: 0 * x)
def slope_in_b(a: Array, b: Array, x: Array) -> Array:
    return np.where(a == 0, 0, _slope(a, b, x, in_a=False))


def _far_grad(a: Array, b: Array, x: Array) -> Array:
    """Where the tail underflows, Gauss's fraction is short. A complex step gives its slope."""
    lower, moved = x * (a + b) < a, a + 1e-30j
    p, q, t = np.where(lower, moved, b), np.where(lower, b, moved), np.where(lower, x, 1 - x)
    level = np.ones_like(p)
    for n in range(8, -1, -1):
        level = 1 + (n + 1) * (q - n - 1) * t / ((p + 2 * n + 1) * (p + 2 * n + 2) * level)
        level = 1 - (p + n) * (p + q + n) * t / ((p + 2 * n) * (p + 2 * n + 1) * level)
    ratio = np.where(lower, -x, x) / (p * level)
    return ratio.real * (np.log(x) + digamma(a + b) - digamma(a)) + ratio.imag * 1e30


def _grad_limit(a: Array, b: Array, x: Array) -> Array:
    """At x = 1, the mean of the trigamma function from a to a + b."""
    mean = np.where(b < 1e-4 * a, polygamma(1, a + b / 2), (digamma(a + b) - digamma(a)) / b)
    return np.where((x == 1) & (b < np.inf), mean, 0)


@_with_limits(_grad_limit)
def _grad(a: Array, b: Array, x: Array) -> Array:
    b = np.maximum(b, _NEGLIGIBLE)
    logarithm = _log_density(a, b, x) + np.log1p(-x)
    far = logarithm + np.log(x) < _UNDERFLOWS
    result = -_slope(a, b, x, in_a=True) / np.exp(logarithm)
    result[far] = _far_grad(a[far], b[far], x[far])
    return result


def dirichlet_grad(x: Array, alpha: Array, total: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return _grad(np.where((alpha > 0) & (alpha < np.inf), alpha, np.nan), total - alpha, x)

"""The functions on float64 arrays, from SciPy's, to about 8 digits for shapes up to 2^20."""

from collections.abc import Callable
from functools import wraps

import numpy as np
from scipy.special import (
    betainc,
    betaincc,
    betainccinv,
    betaincinv,
    betaln,
    digamma,
    expit,
    gammaln,
    log_expit,
    logit,
    polygamma,
    xlog1py,
    xlogy,
)

from ops_multimodal_fusion.testing import Array

_Reference = Callable[[Array, Array, Array], Array]
_NEGLIGIBLE = 2.0**-70  # stands for a zero shape in a limit
_UNDERFLOWS = -600
_FAR = -70  # below this logit of x, I is proportional to x^a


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


def quantile_logit(a: Array, b: Array, p: Array) -> Array:
    """log(x / (1 - x)) at the quantile. Far out it comes from a tail's first term."""
    least, largest = np.minimum(a, b), np.maximum(a, b)
    lopsided = gammaln(least) - least * digamma(largest + least / 2)  # where betaln cancels
    log_beta = np.where(least < np.minimum(1e-4 * largest, 1), lopsided, betaln(a, b))
    low = (np.log(p) + np.log(a) + log_beta) / a
    high = -(np.log1p(-p) + np.log(b) + log_beta) / b
    low_error, high_error = low + np.log1p(b), np.log1p(a) - high  # their logarithms
    result = np.where(low_error < high_error, low, high)
    near = np.minimum(low_error, high_error) > -20
    a, b, p = a[near], b[near], p[near]
    lower, found = p <= betainc(a, b, 0.5), np.empty_like(p)
    found[lower] = logit(betaincinv(a[lower], b[lower], p[lower]))
    found[~lower] = -logit(betainccinv(b[~lower], a[~lower], p[~lower]))
    result[near] = found
    return result


def relative_slope(a: Array, b: Array, s: Array, in_a: bool) -> Array:
    """I's slope in a shape over its slope in s, the logit of x. Far out, that is linear in s."""
    result = np.empty_like(s)
    for part, own, other, sign in [(s < 0, a, b, 1), (~(s < 0), b, a, -1)]:
        own, other, size, in_own = own[part], other[part], abs(s[part]), in_a == (sign == 1)
        x = expit(-size)
        near = _slope(own, other, x, in_own) / (density(own, other, x) * x * (1 - x))
        far = digamma(own + other) - (digamma(own + 1) + size if in_own else digamma(other))
        result[part] = sign * np.where(-size < _FAR, far / own, near)
    return result


def _inverse(f: _Reference, limit: _Reference) -> _Reference:
    """From f(a, b, s), and `limit`, which here serves for a zero shape too."""

    def inside(a: Array, b: Array, p: Array) -> Array:
        return np.where(np.minimum(a, b) == 0, limit(a, b, p), f(a, b, quantile_logit(a, b, p)))

    return _with_limits(limit)(inside)


def _inverse_slope(in_a: bool) -> _Reference:
    return _inverse(
        lambda a, b, s: -relative_slope(a, b, s, in_a) * expit(s) * expit(-s), lambda a, b, p: 0 * p
    )


inverse = _inverse(lambda a, b, s: expit(s), lambda a, b, p: np.where(p % 1 == 0, p, a > b))
inverse_slope_in_a, inverse_slope_in_b = _inverse_slope(True), _inverse_slope(False)
inverse_slope_in_p = _inverse(
    lambda a, b, s: np.exp(betaln(a, b) + (1 - a) * log_expit(s) + (1 - b) * log_expit(-s)),
    lambda a, b, p: np.where(p % 1 == 0, 1 / abs(_density_limit(a, b, p)), 0),
)

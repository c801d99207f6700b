"""The functions in mpmath, for any shapes. mpmath's own fails for large ones.

A tail is the weight x^a (1 - x)^b / B(a, b) times a ratio, whose slope comes from a complex step.
"""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any

import mpmath as mp
import numpy as np
from mpmath.calculus.quadrature import GaussLegendre

from . import _reference

_Exact = Callable[[mp.mpf, mp.mpf, mp.mpf], mp.mpf]
_NEGLIGIBLE = mp.mpf(2) ** -150  # times the other shape, it stands for a zero one in a limit


def _has_settled(step: Any, total: Any, bits: int) -> bool:
    parts = [(step.real, total.real), (step.imag, total.imag)]
    return all(abs(change) <= mp.ldexp(abs(total), -bits) for change, total in parts)


def _by_series(a: Any, b: Any, x: mp.mpf, y: mp.mpf, bits: int) -> Any:
    """DLMF 8.17.7. What it leaves out vanishes with a."""
    term, total, n = mp.mpf(1), mp.mpf(0), 0
    while n == 0 or not _has_settled(term / (a + n), total, bits):
        n += 1
        term *= (n - b) * x / n
        total += term / (a + n)
    return (1 / a + total) * mp.exp(-b * mp.log(y))


def _by_fraction(a: Any, b: Any, x: mp.mpf, bits: int) -> Any:
    """DLMF 8.17.22 by Lentz's method."""
    value, c, d, n = a, mp.mpf(1), mp.mpf(0), 0
    while True:
        before = value
        odd = -(a + n) * (a + b + n) * x / ((a + 2 * n) * (a + 2 * n + 1))
        n += 1
        for term in (odd, n * (b - n) * x / ((a + 2 * n - 1) * (a + 2 * n))):
            c, d = 1 + term / c, 1 / (1 + term * d)
            value *= c * d
        if _has_settled(value - before, value, bits):
            return 1 / value


@cache
def _nodes() -> list[tuple[mp.mpf, mp.mpf]]:
    with mp.workprec(160):
        return [((1 + t) / 2, w / 2) for t, w in GaussLegendre(mp.mp).calc_nodes(6, 160)]


def _by_quadrature(a: Any, b: Any, x: mp.mpf, y: mp.mpf, end: mp.mpf) -> Any:
    """Over the distance s below the logit of x."""

    def integrand(s: mp.mpf) -> Any:
        return mp.exp(-a * s - (a + b) * mp.log(y + x * mp.exp(-s)))

    return end * sum(weight * integrand(end * node) for node, weight in _nodes())


def _ratio(a: Any, b: Any, x: mp.mpf, y: mp.mpf, bits: int) -> Any:
    """I_x(a, b) over the weight, for 0 < x < (a + 1) / (a + b + 2) and y = 1 - x."""
    if a.real <= 1:
        return _by_series(a, b, x, y, bits)
    variance = (a + b).real * x * y
    if variance > 4096 and (a * y - b * x).real ** 2 < 64 * variance:  # the fraction is long
        return _by_quadrature(a, b, x, y, 14 / mp.sqrt(variance))
    return _by_fraction(a, b, x, bits)


def _is_lower(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> bool:
    return bool(x * (a + b + 2) < a + 1)


def _signed_ratio(a: Any, b: Any, x: mp.mpf, bits: int) -> Any:
    """I_x(a, b) over the weight, or I_x(a, b) - 1 if the upper tail is the nearer."""
    if _is_lower(a.real, b.real, x):
        return _ratio(a, b, x, 1 - x, bits)
    return -_ratio(b, a, 1 - x, x, bits)


def _with_spare_digits(a: mp.mpf, b: mp.mpf) -> Any:
    """For those that extreme shapes cancel. In steps: mpmath has tables for each precision."""
    sizes = abs(mp.mag(a)) + abs(mp.mag(b))
    return mp.extraprec(128 * (sizes // 64 + 1))


@lru_cache(4096)
def _weight(a: mp.mpf, b: mp.mpf, x: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits + 20 + max(mp.mag(a), mp.mag(b), 0)):
        log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
        return mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta)


@lru_cache(4096)
def relative_slope(a: mp.mpf, b: mp.mpf, x: mp.mpf, in_a: bool, bits: int) -> mp.mpf:
    """The slope of I_x(a, b), over the weight."""
    with _with_spare_digits(a, b):
        step = mp.ldexp(min(a, b, 1), -mp.mp.prec)
        moved = (mp.mpc(a, step), b) if in_a else (a, mp.mpc(b, step))
        ratio = _signed_ratio(*moved, x, bits)
        own, logarithm = (a, mp.log(x)) if in_a else (b, mp.log1p(-x))
        return ratio.real * (logarithm + mp.digamma(a + b) - mp.digamma(own)) + ratio.imag / step


def _nan_outside_domain(f: _Exact) -> _Exact:
    @wraps(f)
    def guarded(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
        outside = min(a, b) < 0 or not 0 <= x <= 1 or (a == b and a in (0, mp.inf))
        return mp.nan if outside else f(a, b, x)

    return guarded


def tails(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """I_x(a, b) and 1 - I_x(a, b), where no limit needs taking."""
    bits = mp.mp.prec
    with _with_spare_digits(a, b):
        tail = _signed_ratio(a, b, x, bits) * _weight(a, b, x, mp.mp.prec)
        return (tail, 1 - tail) if _is_lower(a, b, x) else (1 + tail, -tail)


@_nan_outside_domain
def value(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x in (0, 1):
        return x
    if min(a, b) == 0 or max(a, b) == mp.inf:
        return mp.mpf(a < b)
    return tails(a, b, x)[0]


def _slope(a: mp.mpf, b: mp.mpf, x: mp.mpf, in_a: bool) -> mp.mpf:
    if x in (0, 1) or max(a, b) == mp.inf or (b if in_a else a) == 0:
        return mp.mpf(0)
    a, b = a or min(b, 1) * _NEGLIGIBLE, b or min(a, 1) * _NEGLIGIBLE
    return relative_slope(a, b, x, in_a, mp.mp.prec) * _weight(a, b, x, mp.mp.prec)


@_nan_outside_domain
def slope_in_a(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    return _slope(a, b, x, in_a=True)


@_nan_outside_domain
def slope_in_b(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    return _slope(a, b, x, in_a=False)


@_nan_outside_domain
def density(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x in (0, 1):
        own, other = (b, a) if x else (a, b)
        return mp.inf if own < 1 else other if own == 1 else mp.mpf(0)
    if min(a, b) == 0 or max(a, b) == mp.inf:
        return mp.mpf(0)
    return _weight(a, b, x, mp.mp.prec) / (x * (1 - x))


def dirichlet_grad(x: mp.mpf, alpha: mp.mpf, total: mp.mpf) -> mp.mpf:
    if not (0 < alpha < mp.inf and total >= alpha and 0 <= x <= 1):
        return mp.nan
    if x == 0 or total == mp.inf:
        return mp.mpf(0)
    b = mp.fsub(total, alpha, exact=True) or min(alpha, 1) * _NEGLIGIBLE
    if x < 1:
        return -x * relative_slope(alpha, b, x, True, mp.mp.prec)
    with _with_spare_digits(alpha, b):
        return (mp.digamma(alpha + b) - mp.digamma(alpha)) / b


@lru_cache(4096)
def quantile(a: mp.mpf, b: mp.mpf, p: mp.mpf, bits: int) -> tuple[mp.mpf, mp.mpf]:
    """x and 1 - x, by Newton's method in their log ratio, where a tail's logarithm is concave."""
    with np.errstate(all="ignore"):
        start = _reference.quantile_logit(*(np.array([float(v)]) for v in (a, b, p)))[0]
    with _with_spare_digits(a, b):
        s = mp.mpf(start) if np.isfinite(start) else mp.log(a / b)
        targets = p, 1 - p
        for _ in range(1000):
            side = int(s > 0)
            own, other, least = (b, a, mp.sigmoid(-s)) if side else (a, b, mp.sigmoid(s))
            ratio = _signed_ratio(own, other, least, bits + 30)
            tail = abs(ratio) * _weight(own, other, least, mp.mp.prec)
            step = ratio * mp.log(targets[side ^ (ratio < 0)] / tail)
            s += -step if side else step
            if step**2 * (1 + min(a, b)) < mp.ldexp(1, -bits):
                return mp.sigmoid(s), mp.sigmoid(-s)
    raise ArithmeticError(f"no quantile found for {a}, {b} and {p}")


def _nan_for_extreme_shapes(f: _Exact) -> _Exact:
    """Beyond those that any type serves."""

    @wraps(f)
    def guarded(a: mp.mpf, b: mp.mpf, p: mp.mpf) -> mp.mpf:
        extreme = max(abs(mp.mag(a)), abs(mp.mag(b))) > 60
        return mp.nan if extreme and _is_inside(a, b, p) else f(a, b, p)

    return _nan_outside_domain(guarded)


def _is_inside(a: mp.mpf, b: mp.mpf, p: mp.mpf) -> bool:
    return bool(0 < p < 1 and min(a, b) > 0 and max(a, b) < mp.inf)


@_nan_for_extreme_shapes
def inverse(a: mp.mpf, b: mp.mpf, p: mp.mpf) -> mp.mpf:
    if _is_inside(a, b, p):
        return quantile(a, b, p, mp.mp.prec)[0]
    return p if p in (0, 1) else mp.mpf(a > b)


def _inverse_slope(a: mp.mpf, b: mp.mpf, p: mp.mpf, in_a: bool) -> mp.mpf:
    if not _is_inside(a, b, p):
        return mp.mpf(0)
    x, y = quantile(a, b, p, mp.mp.prec)
    if x < y:
        return -x * y * relative_slope(a, b, x, in_a, mp.mp.prec)
    return x * y * relative_slope(b, a, y, not in_a, mp.mp.prec)


@_nan_for_extreme_shapes
def inverse_slope_in_a(a: mp.mpf, b: mp.mpf, p: mp.mpf) -> mp.mpf:
    return _inverse_slope(a, b, p, in_a=True)


@_nan_for_extreme_shapes
def inverse_slope_in_b(a: mp.mpf, b: mp.mpf, p: mp.mpf) -> mp.mpf:
    return _inverse_slope(a, b, p, in_a=False)


@_nan_for_extreme_shapes
def inverse_slope_in_p(a: mp.mpf, b: mp.mpf, p: mp.mpf) -> mp.mpf:
    if _is_inside(a, b, p):
        x, y = quantile(a, b, p, mp.mp.prec)
        return 1 / (density(a, b, x) if x < y else density(b, a, y))
    if 0 < p < 1:
        return mp.mpf(0)
    at_end = density(a, b, p)
    return 1 / at_end if at_end else mp.inf

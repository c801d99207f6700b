"""The exact values, in mpmath, by other methods than the kernel's.

mpmath's own `gammainc` has no slope in a, and does not converge for large shapes. So this sums the
power series for small x, and otherwise integrates over the nearer tail in s = |log(t / x)|.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import mpmath as mp
import scipy.special
from mpmath.calculus.quadrature import GaussLegendre

_SERIES_UP_TO = 40
_CUT = 70  # the integrand is dropped below exp(-_CUT)


class _Tails(NamedTuple):
    lower: mp.mpf
    upper: mp.mpf
    weight: mp.mpf  # x times the density
    log_sample_slope: mp.mpf  # d log x / da at a fixed P


@cache
def _nodes() -> list[tuple[mp.mpf, mp.mpf]]:
    with mp.workprec(160):
        return [((1 + t) / 2, w / 2) for t, w in GaussLegendre(mp.mp).calc_nodes(6, 160)]


def _series(a: mp.mpf, x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """The integrals of 1 and of s over the lower tail, divided by the weight."""
    term = total = harmonic = 1 / a
    moment, n = term * harmonic, 0
    while term > total * mp.eps:
        n += 1
        inverse = 1 / (a + n)
        term, harmonic = term * x * inverse, harmonic + inverse
        total, moment = total + term, moment + term * harmonic
    return total, moment


def _quadrature(a: mp.mpf, x: mp.mpf, side: int) -> tuple[mp.mpf, mp.mpf]:
    """As `_series`, for the upper tail if `side` is 1."""
    gap = abs(x - a)
    end = mp.sqrt(2 * _CUT / x) + (_CUT / x if side < 0 else 0)
    end = min(end, _CUT / gap) if gap else end
    total = moment = mp.mpf(0)
    for node, weight in _nodes():
        s = node * end
        term = weight * mp.exp(side * a * s - x * (mp.exp(side * s) - 1))
        total, moment = total + term, moment + term * s
    return total * end, moment * end


@lru_cache(4096)
def _tails(a: mp.mpf, x: mp.mpf, bits: int) -> _Tails:
    # The terms of the exponent cancel, and so does 1 - P for a small shape.
    with mp.workprec(bits + 80 + max(abs(mp.mag(a)), mp.mag(x))):
        side = 1 if x > max(a, _SERIES_UP_TO) else -1
        total, moment = _series(a, x) if x <= _SERIES_UP_TO else _quadrature(a, x, side)
        weight = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
        tail, slope = weight * total, side * total * (mp.log(x) - mp.digamma(a)) + moment
        below, above = (tail, 1 - tail) if side < 0 else (1 - tail, tail)
        return _Tails(below, above, weight, slope)


def _is_inside(a: mp.mpf, x: mp.mpf) -> bool:
    return bool(0 < a < mp.inf and 0 < x < mp.inf)


def _by_side(a: mp.mpf, x: mp.mpf, mass_below: float, mass_above: float) -> float:
    return mass_below if 0 <= a < x else mass_above if 0 <= x < a else mp.nan


def lower(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    return _tails(a, x, mp.mp.prec).lower if _is_inside(a, x) else _by_side(a, x, 1, 0)


def upper(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    return _tails(a, x, mp.mp.prec).upper if _is_inside(a, x) else _by_side(a, x, 0, 1)


def lower_da(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    if not _is_inside(a, x):
        return -mp.e1(x) if a == 0 and 0 < x < mp.inf else _by_side(a, x, 0, 0)
    tails = _tails(a, x, mp.mp.prec)
    return -tails.weight * tails.log_sample_slope


def density(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x == 0 and 0 < a <= 1:
        return 1 if a == 1 else mp.inf
    return _tails(a, x, mp.mp.prec).weight / x if _is_inside(a, x) else _by_side(a, x, 0, 0)


def density_da(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x == 0 and 0 < a <= 1:
        return -mp.inf
    if not _is_inside(a, x):
        return mp.exp(-x) / x if a == 0 and 0 < x < mp.inf else _by_side(a, x, 0, 0)
    with mp.extraprec(max(mp.mag(a), 0)):
        score = mp.log(x) - mp.digamma(a)
    return density(a, x) * score


def density_dx(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x == 0 and 0 < a <= 2:
        return (1 if a > 1 else -1) * (1 if mp.isint(a) else mp.inf)
    if not _is_inside(a, x):
        return _by_side(a, x, 0, 0)
    return density(a, x) * (mp.fsub(a, x, exact=True) - 1) / x


def sample_da(a: mp.mpf, x: mp.mpf) -> mp.mpf:
    if not _is_inside(a, x):
        return _by_side(a, x, mp.inf, 0)
    return x * _tails(a, x, mp.mp.prec).log_sample_slope


def _deviate(p: mp.mpf) -> float:
    """The normal quantile, from the smaller tail."""
    return float(scipy.special.ndtri(float(min(p, 1 - p)))) * (-1 if p > 0.5 else 1)


def _scipys_inverse(a: mp.mpf, p: mp.mpf) -> mp.mpf:
    if p <= 0.5:
        return mp.mpf(scipy.special.gammaincinv(float(a), float(p)))
    lift = max(1e-30 / a, 1)  # a tiny shape's Q is proportional to it
    return mp.mpf(scipy.special.gammainccinv(float(a * lift), float((1 - p) * lift)))


def inverse(a: mp.mpf, p: mp.mpf) -> mp.mpf:
    """By Newton's method on the logarithms, which converges from any start."""
    if a < 0 or not 0 <= p <= 1:
        return mp.nan
    if p in (0, 1) or a in (0, mp.inf):
        return 0 if p == 0 else mp.inf if p == 1 else a
    if a > 1e40:  # the spread is below 1e-18 of the mean
        return a + mp.sqrt(a) * _deviate(p)
    with mp.extraprec(max(-mp.mag(a), 0)):
        log_least = (mp.log(p) + mp.loggamma(a + 1)) / a
    if log_least < -200:  # P is the first term of its series
        return mp.exp(max(log_least, -1e4))
    with mp.extraprec(max(mp.mag(a), 0)):
        x = max(mp.exp(log_least), _scipys_inverse(a, p))
        if a > 1e8:
            x = a + mp.sqrt(a) * _deviate(p)
        for _ in range(50):
            tails = _tails(a, x, mp.mp.prec)
            tail, target = (-tails.upper, p - 1) if p > 0.5 else (tails.lower, p)
            step = mp.log(target / tail) * tail / tails.weight
            x *= mp.exp(step)
            if step * step * (1 + a) < mp.eps * (1 + a) ** 0.5:
                return x
    raise ArithmeticError(f"the exact gammaincinv did not converge at ({a}, {p})")


def _inverse_slopes(a: mp.mpf, p: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """In a and in p, at the exact quantile, for a positive, finite a and 0 < p < 1."""
    if a > 1e40:
        tail = min(p, 1 - p)
        z = mp.findroot(lambda z: mp.log(mp.ncdf(z) / tail), _deviate(tail))
        return mp.mpf(1), mp.sqrt(a) / mp.npdf(z)
    with mp.extraprec(max(mp.mag(a), 0)):
        x = inverse(a, p)
        return sample_da(a, x), 1 / density(a, x)


def inverse_da(a: mp.mpf, p: mp.mpf) -> mp.mpf:
    return _inverse_slopes(a, p)[0]


def inverse_dp(a: mp.mpf, p: mp.mpf) -> mp.mpf:
    return _inverse_slopes(a, p)[1]


def upper_inverse(a: mp.mpf, q: mp.mpf) -> mp.mpf:
    return inverse(a, mp.fsub(1, q, exact=True))


def upper_inverse_da(a: mp.mpf, q: mp.mpf) -> mp.mpf:
    return inverse_da(a, mp.fsub(1, q, exact=True))


def upper_inverse_dq(a: mp.mpf, q: mp.mpf) -> mp.mpf:
    return -inverse_dp(a, mp.fsub(1, q, exact=True))

"""The functions in mpmath, from Gauss's continued fraction. mpmath's own fails for large shapes."""

from collections.abc import Callable
from functools import wraps

import mpmath as mp

_Exact = Callable[[mp.mpf, mp.mpf, mp.mpf], mp.mpf]
_REACH = 70  # shapes beyond 2^±70 would take too long, and get NaN
_NEGLIGIBLE = mp.mpf(2) ** -200  # stands for a zero shape in a limit


def _lower_tail(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    """DLMF 8.17.22 by Lentz's method, for 0 < x < (a + 1) / (a + b + 2)."""
    value, c, d, n = mp.mpf(1), mp.mpf(1), mp.mpf(0), 0
    while True:
        before = value
        odd = -(a + n) * (a + b + n) * x / ((a + 2 * n) * (a + 2 * n + 1))
        n += 1
        for term in (odd, n * (b - n) * x / ((a + 2 * n - 1) * (a + 2 * n))):
            c, d = 1 + term / c, 1 / (1 + term * d)
            value *= c * d
        if abs(value - before) <= mp.ldexp(abs(value), 8 - mp.mp.prec):
            return x**a * (1 - x) ** b / (a * mp.beta(a, b) * value)


def _is_lower(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> bool:
    return bool(x * (a + b + 2) < a + 1)


def _signed_tail(a: mp.mpf, b: mp.mpf, x: mp.mpf, lower: bool) -> mp.mpf:
    """I_x(a, b), less 1 unless `lower`."""
    return _lower_tail(a, b, x) if lower else -_lower_tail(b, a, 1 - x)


def _guarded(f: _Exact) -> _Exact:
    """With NaN outside the domain, and with the digits that extreme shapes cancel."""

    @wraps(f)
    def guarded(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
        if min(a, b) < 0 or not 0 <= x <= 1 or (a == b and a in (0, mp.inf)):
            return mp.nan
        sizes = [abs(mp.mag(shape)) for shape in (a, b) if 0 < shape < mp.inf]
        if max(sizes, default=0) > _REACH:
            return mp.nan
        with mp.extraprec(2 * sum(sizes)):
            return f(a, b, x)

    return guarded


@_guarded
def value(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x in (0, 1):
        return x
    if min(a, b) == 0 or max(a, b) == mp.inf:
        return mp.mpf(a < b)
    lower = _is_lower(a, b, x)
    return _signed_tail(a, b, x, lower) + (not lower)


def _slope(a: mp.mpf, b: mp.mpf, x: mp.mpf, in_a: bool) -> mp.mpf:
    if x in (0, 1) or max(a, b) == mp.inf or (b if in_a else a) == 0:
        return mp.mpf(0)
    lower = _is_lower(a, b, x)
    with mp.extraprec(0 if min(a, b) else 200):
        a, b = a or _NEGLIGIBLE, b or _NEGLIGIBLE
        step = mp.ldexp(min(a if in_a else b, 1), -40)
        up, down = (_signed_tail(a + h * in_a, b + h * (not in_a), x, lower) for h in (step, -step))
        return (up - down) / (2 * step)


@_guarded
def slope_in_a(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    return _slope(a, b, x, in_a=True)


@_guarded
def slope_in_b(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    return _slope(a, b, x, in_a=False)


@_guarded
def density(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x in (0, 1):
        own, other = (b, a) if x else (a, b)
        return mp.inf if own < 1 else other if own == 1 else mp.mpf(0)
    if min(a, b) == 0 or max(a, b) == mp.inf:
        return mp.mpf(0)
    return x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b)


def dirichlet_grad(x: mp.mpf, alpha: mp.mpf, total: mp.mpf) -> mp.mpf:
    if not (0 < alpha < mp.inf and total >= alpha and 0 <= x <= 1):
        return mp.nan
    if x == 0 or total == mp.inf:
        return mp.mpf(0)
    with mp.extraprec(40):
        b = total - alpha or mp.ldexp(1, 1 - _REACH) * min(alpha * 2**20, 1)
        if x == 1:
            with mp.extraprec(100):
                return (mp.digamma(alpha + b) - mp.digamma(alpha)) / b
        return -slope_in_a(alpha, b, x) / (density(alpha, b, x) * (1 - x))

"""log I and log K with their slopes, in mpmath and in float64, by other methods than the kernel's.

`sign` is 1 for I and -1 for K. `part` is 0 for the value, 1 for the slope in v and 2 for that in x.
"""

from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import mpmath as mp
import numpy as np
from scipy import special

from ops_multimodal_fusion.testing import Array

_FAR = 50  # of sqrt(v^2 + x^2)


@cache
def _debye_polynomial(k: int) -> list[Fraction]:
    """U_k(p) / p^k in powers of p^2, by DLMF 10.41.9."""
    if k == 0:
        return [Fraction(1)]
    found = [Fraction(0)] * (k + 1)
    for j, c in enumerate(_debye_polynomial(k - 1)):
        n = k - 1 + 2 * j
        found[j] += c * (Fraction(n, 2) + Fraction(1, 8 * (n + 1)))
        found[j + 1] -= c * (Fraction(n, 2) + Fraction(5, 8 * (n + 3)))
    return found


def _debye(sign: int, part: int, v: Any, x: Any) -> Any:
    """Of arrays or of mpmath's numbers."""
    m, number, terms = (mp, mp.mpf, 28) if isinstance(v, mp.mpf) else (np, float, 7)
    r = m.hypot(v, x)
    t, q, angle = sign / r, (v / r) ** 2, (mp.asinh if m is mp else np.arcsinh)(v / x)
    total = in_log_t = in_q = 0 * r
    for k in reversed(range(terms)):
        u = slope = 0
        for c in reversed(_debye_polynomial(k)):
            u, slope = u * q + number(c.numerator) / c.denominator, slope * q + u if part else 0
        total, in_log_t, in_q = total * t + u, in_log_t * t + k * u, in_q * t + slope
    if part == 0:
        return sign * (r - v * angle) - m.log(2 * r * m.pi**sign) / 2 + m.log(total)
    if part == 2:
        return sign * r / x - x / r**2 * (0.5 + (in_log_t + 2 * q * in_q) / total)
    even = -sign * angle - v / r**2 * (0.5 + (in_log_t - 2 * (x / r) ** 2 * in_q) / total)
    if sign < 0:
        return even
    # DLMF 10.27.2 gives I an odd part in v. It counts only where v is near 0.
    ratio = m.exp(_debye(-1, 0, 0 * v, r) - _debye(1, 0, 0 * v, r))
    return even - ratio * (v < 1)


def _series(v: Any, x: Any, terms: int) -> tuple[Any, Any, Any]:
    """I's power series less its leading 1, and the slopes of its logarithm in v and in x."""
    term, rest, harmonic, in_v, in_x, y = 1, 0, 0, 0, 0, x * x / 4
    for k in range(1, terms):
        inverse = 1 / (v + k)
        term, harmonic = term * y * inverse / k, harmonic + inverse
        rest, in_v, in_x = rest + term, in_v - term * harmonic, in_x + term * k
    return rest, in_v / (1 + rest), (v + 2 * in_x / (1 + rest)) / x


def _limit(sign: int, part: int, v: Array, x: Array) -> Array:
    at_origin = [0, -np.inf, 0] if sign > 0 else [np.inf, 0, -np.inf]
    cases = [~((v >= 0) & (x >= 0) & (np.minimum(v, x) < np.inf)), x == np.inf, v == 0]
    limits = [np.nan, sign * [np.inf, 0, 1][part], at_origin[part]]
    return np.select(cases, limits, sign * [-np.inf, -np.inf, np.inf][part])


@lru_cache(1024)
def _exact_i(v: mp.mpf, x: mp.mpf, bits: int) -> tuple[mp.mpf, mp.mpf, mp.mpf]:
    with mp.workprec(bits + 160):  # the slope in v cancels to exp(-2 x)
        rest, in_v, in_x = _series(v, x, int(2 * x) + 40)
        log_gamma = -mp.euler * v if v < mp.ldexp(1, -bits) else mp.loggamma(1 + v)
        value = v * mp.log(x / 2) - log_gamma + mp.log1p(rest)
        return value, mp.log(x / 2) - mp.digamma(1 + v) + in_v, in_x


def _exact_k(part: int, v: mp.mpf, x: mp.mpf) -> mp.mpf:
    def k(order: mp.mpf) -> mp.mpf:
        """By DLMF 10.27.4, just beside a whole order. mpmath's own is far slower there."""
        with mp.extraprec(mp.mp.prec + 20 + int(3 * x)):
            order = abs(order) + mp.ldexp(1, -bits - 20)
            return (mp.besseli(-order, x) - mp.besseli(order, x)) * mp.pi / 2 / mp.sinpi(order)

    bits = mp.mp.prec
    if part == 0:
        return mp.log(k(v))
    if part == 2:
        return -k(v - 1) / k(v) - v / x
    order, step = max(v, mp.ldexp(1, -55)), mp.ldexp(1, -55)  # below that, the slope is linear
    with mp.extraprec(120):
        return mp.log(k(order + step) / k(order - step)) / (2 * step) * v / order


def exact(sign: int, part: int, v: mp.mpf, x: mp.mpf) -> mp.mpf:
    if sign < 0 and v < 0:
        return exact(sign, part, -v, x) * (-1 if part == 1 else 1)
    if not (0 <= v < mp.inf and 0 < x < mp.inf):
        return mp.mpf(float(_limit(sign, part, np.array(float(v)), np.array(float(x)))))
    if mp.hypot(v, x) >= _FAR:
        return _debye(sign, part, v, x)
    return _exact_i(v, x, mp.mp.prec)[part] if sign > 0 else _exact_k(part, v, x)


def _near_i(part: int, v: Array, x: Array) -> Array:
    def sums(v: Array, x: Array) -> Array:
        found = np.empty_like(v)
        for chosen, terms in [(x < 1, 9), (x >= 1, 62)]:
            found[chosen] = _series(v[chosen], x[chosen], terms)[part]
        return found

    def slope(v: Array, x: Array) -> Array:
        return np.log(x / 2) - special.digamma(1 + v) + sums(v, x)

    if part == 0:
        small = v * (np.pi**2 / 12 * v - np.euler_gamma)
        log_gamma = np.where(v < 1e-5, small, special.gammaln(1 + v))
        return v * np.log(x / 2) - log_gamma + np.log1p(sums(v, x))
    if part == 2:
        return sums(v, x)
    found, step = slope(v, x), 1e-4
    low = (v < step) & (x > 3)  # where that cancels, and is nearly linear
    v, x = v[low], x[low]
    odd = (slope(0 * v + step, x) - slope(0 * v - step, x)) / (2 * step)
    found[low] = odd * v - special.k0(x) / special.i0(x)
    return found


def _near_k(part: int, v: Array, x: Array) -> Array:
    k = special.kve(v, x)
    if part == 0:
        found, leading = np.log(k) - x, special.gammaln(v) - v * np.log(x / 2) - np.log(2)
    elif part == 2:
        found, leading = -special.kve(v - 1, x) / k - v / x, -v / x
    else:  # a difference in v^2, which keeps its digits at v = 0
        step = 1e-4 * (v * v + x + (1 + np.abs(np.log(x))) ** -2)
        one, two = (np.log(special.kve(np.sqrt(v * v + n * step), x) / k) for n in (1, 2))
        found, leading = (4 * one - two) * v / step, special.digamma(v) - np.log(x / 2)
    return np.where((v > 2) & (x < 5e-5), leading, found)  # where K may overflow


def reference(sign: int, part: int, order: Array, x: Array) -> Array:
    """Good to about eight digits on float32's range."""
    v = order if sign > 0 else np.abs(order)
    found = _limit(sign, part, v, x)
    inside = (v >= 0) & (x > 0) & (np.maximum(v, x) < np.inf)
    near, far = inside & (np.hypot(v, x) < _FAR), inside & (np.hypot(v, x) >= _FAR)
    found[far] = _debye(sign, part, v[far], x[far])
    found[near] = (_near_i if sign > 0 else _near_k)(part, v[near], x[near])
    return np.where(order < 0, -found, found) if part == 1 else found

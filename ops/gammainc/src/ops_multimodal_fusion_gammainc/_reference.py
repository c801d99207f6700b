"""The methods of `_exact` on float64 arrays, good to about ten digits on float32's range.

SciPy serves only for moderate shapes: its series is cut short in the tails of those near a million.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ops_multimodal_fusion.testing import Array

_SERIES_UP_TO = 3
_CUT = 30
_NODES, _WEIGHTS = special.roots_sh_legendre(24)


class _Tails(NamedTuple):
    tail: Array  # Q if x is above both a and the series, and otherwise P
    weight: Array
    log_sample_slope: Array


def _exp_remainder(s: Array) -> Array:
    return np.where(np.abs(s) < 1e-4, s * s * (0.5 + s / 6), np.expm1(s) - s)


def _log_weight(a: Array, x: Array) -> Array:
    """log(x^a exp(-x) / Gamma(a)), by Stirling's formula where its terms would cancel."""
    stirling = np.log(a / (2 * np.pi)) / 2 - (1 - 1 / (30 * a * a)) / (12 * a)
    direct = a * np.log(x) - x - special.gammaln(a)
    return np.where(a > 100, stirling - a * _exp_remainder(_log_ratio(a, x)), direct)


def _log_ratio(a: Array, x: Array) -> Array:
    return np.where(x > a / 2, np.log1p((x - a) / a), np.log(x / a))


def _series(a: Array, x: Array) -> tuple[Array, Array]:
    """P over the weight, and the slope. Their first terms stand apart, for small shapes' sake."""
    term, total, harmonic, moment = np.ones_like(a), np.ones_like(a), 0 * a, 0 * a
    for n in range(1, 28):
        term, harmonic = term * x / (a + n), harmonic + 1 / (a + n)
        total, moment = total + term, moment + term * harmonic
    return total / a, (moment - total * (np.log(x) - special.digamma(a + 1))) / a


def _quadrature(a: Array, x: Array) -> tuple[Array, Array]:
    side, gap, width = np.where(x > a, 1, -1), np.abs(x - a), np.sqrt(2 * _CUT / x) + _CUT / x
    end = np.minimum(np.where(x > a, np.log1p(width), width), _CUT / gap)
    total = moment = 0 * a
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        s = node * end
        term = weight * end * np.exp(-gap * s - x * _exp_remainder(side * s))
        total, moment = total + term, moment + term * s
    shift = np.where(a > 1e3, (0.5 + 1 / (12 * a)) / a, np.log(a) - special.digamma(a))
    return total, side * total * (_log_ratio(a, x) + shift) + moment


def _is_inside(a: Array, x: Array) -> NDArray[np.bool_]:
    return (np.minimum(a, x) > 0) & (np.maximum(a, x) < np.inf)


def _tails(a: Array, x: Array) -> _Tails:
    total, slope = np.zeros((2, len(a)))
    for method, serves in [(_series, x <= _SERIES_UP_TO), (_quadrature, x > _SERIES_UP_TO)]:
        chosen = serves & _is_inside(a, x)
        total[chosen], slope[chosen] = method(a[chosen], x[chosen])
    weight = np.exp(_log_weight(a, x))
    return _Tails(weight * total, weight, slope)


def _with_limits(inside: Array, a: Array, x: Array, mass_below: float, mass_above: float) -> Array:
    limit = np.where((a >= 0) & (a < x), mass_below, np.nan)
    return np.where(_is_inside(a, x), inside, np.where((x >= 0) & (x < a), mass_above, limit))


def _either_tail(a: Array, x: Array, of_upper: bool) -> Array:
    found, large = (special.gammaincc if of_upper else special.gammainc)(a, x), a > 1e3
    tail = _tails(a[large], x[large]).tail
    found[large] = np.where((x > a)[large] == of_upper, tail, 1 - tail)
    return _with_limits(found, a, x, not of_upper, of_upper)


def lower(a: Array, x: Array) -> Array:
    return _either_tail(a, x, of_upper=False)


def upper(a: Array, x: Array) -> Array:
    return _either_tail(a, x, of_upper=True)


def lower_da(a: Array, x: Array) -> Array:
    tails = _tails(a, x)
    slope = _with_limits(-tails.weight * tails.log_sample_slope, a, x, 0, 0)
    return np.where((a == 0) & (x > 0), -special.exp1(x), slope)


def density(a: Array, x: Array) -> Array:
    found = _with_limits(np.exp(_log_weight(a, x) - np.log(x)), a, x, 0, 0)
    return np.where((x == 0) & (a > 0) & (a <= 1), np.where(a == 1, 1, np.inf), found)


def sample_da(a: Array, x: Array) -> Array:
    return _with_limits(x * _tails(a, x).log_sample_slope, a, x, np.inf, 0)


def inverse(a: Array, tail: Array, of_upper: bool = False) -> Array:
    """SciPy's, or Cornish and Fisher's expansion for large shapes."""
    z, root, moderate = special.ndtri(tail) * (-1 if of_upper else 1), np.sqrt(a), a < 1e5
    x = a + z * root + (z * z - 1) / 3 + z * (z * z - 7) / (36 * root)
    scipys = special.gammainccinv if of_upper else special.gammaincinv
    x[moderate] = scipys(a[moderate], tail[moderate])
    valid = (a >= 0) & (tail >= 0) & (tail <= 1)
    cases = [~valid, tail == of_upper, tail == (not of_upper), (a == 0) | (a == np.inf)]
    return np.select(cases, [np.nan, 0, np.inf, a], x)

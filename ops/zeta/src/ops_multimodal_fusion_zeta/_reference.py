"""zeta and its derivatives, in mpmath and on float64 arrays. `Order` says which derivative.

`mpmath.zeta` is slow, and its tolerance is absolute, so it only checks this module in the tests.
"""

import math
import sys
from functools import cache
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.testing import Array


class Order(NamedTuple):
    in_s: int = 0
    """0 to 2."""
    in_q: int = 0
    """0 or 1, and then none in s."""


@cache
def _bernoulli_ratio(n: int, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return mp.bernoulli(n) / mp.factorial(n)


def _series(library: Any, order: Order, s: Any, q: Any) -> Any:
    """For q > 0, by the Euler-Maclaurin formula, with `library` either mpmath or NumPy."""
    bits, number = (mp.mp.prec, mp.mpf) if library is mp else (53, float)
    count, power = bits // 6 + 2, s + order.in_q
    logs = [library.log(q + k) for k in range(count + 1)]
    terms = [library.exp(-power * log) for log in logs]
    w, log_w, last = q + count, logs.pop(), terms.pop()
    total = sum(term * log**order.in_s for term, log in zip(terms, logs, strict=True))

    def derived(term: Any, rate: Any, change: Any) -> Any:
        """From the first two derivatives in -s of the term's logarithm."""
        return term * (1, rate, rate * rate + change)[order.in_s] if order.in_s else term

    excess = s if order.in_q else s - 1
    integral = library.exp(-excess * log_w) / excess
    total += derived(integral, log_w + 1 / excess, excess**-2) + derived(last / 2, log_w, 0)
    rate, change = log_w, 0
    for i in range(2 * count - 1):
        last = last * (power + i) / w
        if order.in_s:
            rate, change = rate - 1 / (power + i), change - (power + i) ** -2
        if i % 2 == 0:
            total += derived(last * number(_bernoulli_ratio(i + 2, bits)), rate, change)
    return total * s if order.in_q else total


def _is_regular(order: Order, s: Any, q: Any) -> Any:
    """Whether the sum converges, and has this derivative."""
    reflects = (q < 0) & (q != np.floor(q)) & (s == np.floor(s)) & (order.in_s == 0)
    return (s > 1 - order.in_q) & (reflects | (q > 0) & (q < np.inf))


def _irregular(order: Order, s: Any, q: Any) -> Array:
    """Elsewhere: the limit where there is one, and otherwise what torch gives."""
    converges, sign = s > 1 - order.in_q, (-1) ** sum(order)
    at_pole = (q == 0) if order.in_s else (q <= 0) & (q == np.floor(q))
    cases = [
        (np.isnan(q), np.nan),
        ((s == 1) & (not order.in_q) & ((q >= 0) | (not order.in_s)), sign * np.inf),
        (converges & at_pole, np.inf if order.in_s else sign * np.inf),
        (converges & (q == np.inf), 0.0),
    ]
    return np.select([case for case, _ in cases], [value for _, value in cases], np.nan)


def exact(order: Order, s: mp.mpf, q: mp.mpf) -> mp.mpf:
    # mp.diff takes steps that a float cannot hold, but only about regular points.
    if not _is_regular(order, float(s), float(q)):
        return mp.mpf(float(_irregular(order, float(s), float(q))))
    if order.in_q and (s, q) == (mp.inf, 1):
        return -mp.inf
    s, sign = min(s, mp.mpf(sys.float_info.max)), (-1) ** sum(order)
    if q > 0:
        return sign * _series(mp, order, s, q)
    parity = (-1) ** ((int(s) + order.in_q) % 2)
    distances = q - mp.floor(q), mp.ceil(q) - q, 1 - q
    right, left, far = (_series(mp, order, s, x) for x in distances)
    return sign * (right + parity * left - parity * far)


@np.errstate(all="ignore")
def reference(order: Order, s: Array, q: Array) -> Array:
    result, regular, sign = _irregular(order, s, q), _is_regular(order, s, q), (-1) ** sum(order)
    finite_s = np.minimum(s, 1e300)
    where = regular & (q > 0)
    result[where] = sign * _series(np, order, finite_s[where], q[where])

    where = regular & (q < 0)
    n, x = finite_s[where], q[where]
    below, above, parity = x - np.floor(x), np.ceil(x) - x, (-1.0) ** (n % 2 + order.in_q)
    right, left, far = (_series(np, order, n, y) for y in (below, above, 1 - x))
    near = right + parity * left
    near = np.where(np.isnan(near), np.nan_to_num((above - below) * math.inf), near)  # inf - inf
    result[where] = sign * (near - parity * far)
    return result

"""The textbook recurrences, differentiated term by term, for mpmath and for NumPy."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.testing import Array

from ._degree import MAX_DEGREE

_FAR = np.longdouble(2) ** 1100  # stands for infinity
Terms = Callable[[int], tuple[int, int, int, int]]
"""From k, the (a, b, c, d) of d p(k + 1) = (a x + b) p(k) - c p(k - 1)."""


def _chebyshev(a: int, b: int, shifted: bool) -> Terms:
    """p(1) is a y + b, for y = x or 2x - 1."""

    def terms(k: int) -> tuple[int, int, int, int]:
        slope, offset = (2, 0) if k else (a, b)
        return (2 * slope, offset - slope, 1, 1) if shifted else (slope, offset, 1, 1)

    return terms


TERMS: dict[str, Terms] = {
    f"{prefix}chebyshev_polynomial_{kind}": _chebyshev(*first, shifted=bool(prefix))
    for prefix in ("", "shifted_")
    for kind, first in {"t": (1, 0), "u": (2, 0), "v": (2, -1), "w": (2, 1)}.items()
} | {
    "hermite_polynomial_h": lambda k: (2, 0, 2 * k, 1),
    "hermite_polynomial_he": lambda k: (1, 0, k, 1),
    "laguerre_polynomial_l": lambda k: (-1, 2 * k + 1, k, k + 1),
    "legendre_polynomial_p": lambda k: (2 * k + 1, 0, k, k + 1),
}


def exact(name: str, order: int, x: Any, n: Any) -> Any:
    if n >= MAX_DEGREE + 1:
        return mp.nan
    if n <= -1:
        return mp.mpf(0)
    if mp.isinf(x):  # where every power is past any type's range
        x = mp.sign(x) * mp.mpf(2) ** 1100
    with mp.extradps(20):
        before, here = [mp.mpf(0)] * (order + 1), [mp.mpf(m == 0) for m in range(order + 1)]
        for a, b, c, d in map(TERMS[name], range(int(n))):
            lower = [0, *here]
            following = [
                ((a * x + b) * here[m] + m * a * lower[m] - c * before[m]) / d
                for m in range(order + 1)
            ]
            before, here = here, following
    return here[order]


class Climb(NamedTuple):
    value: Array
    largest: Array
    """Of all the degrees up to n."""
    sensitivity: Array
    """How far one ULP of x moves the value, in ULP of the largest."""


def climb(name: str, order: int, x: Array, n: Array | int) -> Climb:
    """A check asks for each field in turn, so the last few are kept."""
    return _climb(name, order, *(np.asarray(y, float).tobytes() for y in np.broadcast_arrays(x, n)))


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _climb(name: str, order: int, x_bytes: bytes, n_bytes: bytes) -> Climb:
    given, n = np.frombuffer(x_bytes), np.frombuffer(n_bytes)
    valid = (n < MAX_DEGREE + 1) & ~np.isnan(given)
    degrees = np.where(valid & (n > 0), n, 0).astype(int)
    ranking = np.argsort(-degrees, kind="stable")  # those still climbing are always the first
    # Long doubles have the range for the orders below ours, which are powers of x larger.
    x = np.clip(given[ranking].astype(np.longdouble), -_FAR, _FAR)
    before, here = np.zeros((2, order + 2, len(x)), np.longdouble)
    here[0] = 1
    largest, exponent = here[order].copy(), np.zeros(len(x), int)
    orders = np.arange(1, order + 2)[:, None]
    counts = np.searchsorted(-degrees[ranking], -np.arange(degrees.max(initial=0)))
    for k, count in enumerate(counts):
        (a, b, c, d), now = TERMS[name](k), here[:, :count]
        following = (a * x[:count] + b) * now - c * before[:, :count]
        following[1:] += a * orders * now[:-1]
        following /= d
        size = np.maximum(largest[:count], abs(following[order]))
        shift = np.frexp(size)[1]
        before[:, :count], here[:, :count] = np.ldexp(now, -shift), np.ldexp(following, -shift)
        largest[:count] = np.ldexp(size, -shift)
        exponent[:count] += shift
    sensitivity = np.ldexp(abs(here[order + 1]), np.frexp(x)[1] - np.frexp(largest)[1])
    back = np.argsort(ranking)
    value, largest = (np.ldexp(y, exponent)[back].astype(float) for y in (here[order], largest))
    value = np.where(valid, np.where(n <= -1, 0, value), np.nan)
    return Climb(value, largest, sensitivity[back].astype(float))

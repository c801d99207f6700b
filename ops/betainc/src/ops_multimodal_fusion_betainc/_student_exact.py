"""Student's t distribution in mpmath. Beyond |t| lies I_x(n / 2, 1 / 2) / 2, x = n / (n + t^2)."""

from collections.abc import Callable
from functools import wraps

import mpmath as mp

from . import _exact

_Exact = Callable[[mp.mpf, mp.mpf], mp.mpf]
_HALF = mp.mpf(0.5)
_NORMAL = mp.mpf(2) ** 100  # from here on only a slope in n depends on n, as 1 / n^2
_FLAT = mp.mpf(2) ** -80  # below this, every quantile but the median overflows


def _with_freedom(f: _Exact) -> _Exact:
    @wraps(f)
    def guarded(n: mp.mpf, other: mp.mpf) -> mp.mpf:
        return f(min(n, _NORMAL), other) if n > 0 else mp.nan

    return guarded


def _beyond_normal(f: _Exact) -> _Exact:
    return lambda n, other: f(n, other) / max(n / _NORMAL, 1) ** 2


def _point(n: mp.mpf, t: mp.mpf) -> tuple[mp.mpf, mp.mpf, mp.mpf]:
    """Mirrored if need be, so that the last is at most 1/2."""
    if n < t * t:
        return n / 2, _HALF, n / (n + t * t)
    return _HALF, n / 2, t * t / (n + t * t)


@_with_freedom
def density(n: mp.mpf, t: mp.mpf) -> mp.mpf:
    with mp.extraprec(128):
        log_scale = mp.loggamma((n + 1) / 2) - mp.loggamma(n / 2) - mp.log(n * mp.pi) / 2
        return mp.exp(log_scale - (n + 1) / 2 * mp.log1p(t * t / n))


@_with_freedom
def cdf(n: mp.mpf, t: mp.mpf) -> mp.mpf:
    if t == 0 or mp.isinf(t):
        return (1 + mp.sign(t)) / 2
    lower, upper = _exact.tails(*_point(n, t))
    tail = (lower if n < t * t else upper) / 2
    return tail if t < 0 else 1 - tail


def _freedom_slope(n: mp.mpf, t: mp.mpf) -> mp.mpf:
    """The CDF's slope in n, over the density. Its two terms cancel to about 1 / n of each."""
    with mp.extraprec(128 * (n > 2**20)):
        in_x = n < t * t
        in_a = _exact.relative_slope(*_point(n, t), in_x, mp.mp.prec)
        return -t * ((in_a if in_x else -in_a) + 2 / n) / 4


@_beyond_normal
@_with_freedom
def cdf_slope(n: mp.mpf, t: mp.mpf) -> mp.mpf:
    return mp.mpf(0) if t == 0 or mp.isinf(t) else _freedom_slope(n, t) * density(n, t)


@_with_freedom
def quantile(n: mp.mpf, p: mp.mpf) -> mp.mpf:
    if not 0 <= p <= 1:
        return mp.nan
    if p == _HALF:
        return mp.mpf(0)
    if p in (0, 1) or n < _FLAT:
        return mp.sign(p - _HALF) * mp.inf
    x, y = _exact.quantile(n / 2, _HALF, 2 * min(p, 1 - p), mp.mp.prec)
    return mp.sign(p - _HALF) * mp.sqrt(n * y / x)


def quantile_slope_in_p(n: mp.mpf, p: mp.mpf) -> mp.mpf:
    t = quantile(n, p)
    return 1 / density(n, t) if mp.isfinite(t) else abs(t)


@_beyond_normal
@_with_freedom
def quantile_slope_in_freedom(n: mp.mpf, p: mp.mpf) -> mp.mpf:
    if p in (0, _HALF, 1):
        return mp.mpf(0)
    t = quantile(n, p)
    return -_freedom_slope(n, t) if mp.isfinite(t) else -t

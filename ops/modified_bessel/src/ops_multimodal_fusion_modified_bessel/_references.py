"""I and K of orders 0 and 1 and their derivatives, exactly in mpmath and quickly in SciPy."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special

from ops_multimodal_fusion.testing import Array

_FAR = 100  # from here the asymptotic series gives 40 digits


@lru_cache(maxsize=4096)
def _scaled_pair(kind: str, a: mp.mpf, bits: int) -> tuple[mp.mpf, mp.mpf]:
    """Both orders. K is by DLMF 10.31.2 and 10.28.2, since mpmath's own takes a slow limit."""
    with mp.workprec(bits + 3 * int(a) * (kind == "k")):
        i0, i1 = mp.besseli(0, a), mp.besseli(1, a)
        if kind == "i":
            return i0 * mp.exp(-a), i1 * mp.exp(-a)
        k0, term, harmonic, k = -(mp.log(a / 2) + mp.euler) * i0, mp.mpf(1), mp.mpf(0), 0
        quarter_square, least = a * a / 4, mp.eps * i0
        while term > least or k < a:
            k += 1
            term, harmonic = term * quarter_square / k**2, harmonic + mp.mpf(1) / k
            k0 += term * harmonic
        return k0 * mp.exp(a), (1 / a - i1 * k0) / i0 * mp.exp(a)


@dataclass(frozen=True)
class Bessel:
    """A function, or its first derivative."""

    kind: str
    order: int
    scaled: bool
    slope: bool = False

    @property
    def _growth(self) -> int:
        return 1 if self.kind == "i" else -1

    @property
    def _is_odd(self) -> bool:
        return self.kind == "i" and (self.order + self.slope) % 2 == 1

    @property
    def _at_zero(self) -> float:
        if self.kind == "k":
            return -np.inf if self.slope else np.inf
        return 0 if self._is_odd else 0.5**self.order

    def _near(self, pair: Any, a: Any) -> Any:
        """Over the growing or falling exponential, as in `_far`. By DLMF 10.29.2."""
        value = pair[self.order]
        if not self.slope:
            return value
        slope = self._growth * (pair[1 - self.order] - self.scaled * value)
        return slope - value / a if self.order else slope

    def _far(self, a: Any, pi: Any, terms: int) -> Any:
        """DLMF 10.40.1 and 10.40.2, differentiated term by term."""
        term, total = (2 * pi if self.kind == "i" else 2 / pi) ** -0.5 / a**0.5, 0
        for k in range(terms):
            factor = self._growth * (not self.scaled) - (k + 0.5) / a if self.slope else 1
            total = total + term * factor
            term = term * self._growth * ((2 * k + 1) ** 2 - 4 * self.order) / (8 * k + 8) / a
        return total

    def exact(self, x: mp.mpf) -> mp.mpf:
        if self.kind == "k" and x < 0:
            return mp.nan
        if x == 0:
            return mp.mpf(self._at_zero)
        a, sign = abs(x), mp.sign(x) if self._is_odd else 1
        if a > 1e4 and not self.scaled:  # beyond every type
            return sign * mp.inf if self.kind == "i" else mp.mpf(0)
        with mp.extraprec(30):
            if a > _FAR:
                value = self._far(a, mp.pi, 45)
            else:
                value = self._near(_scaled_pair(self.kind, a, mp.mp.prec), a)
            return sign * value * (1 if self.scaled else mp.exp(self._growth * a))

    @np.errstate(all="ignore")
    def reference(self, x: Array) -> Array:
        a = np.abs(x) if self.kind == "i" else x
        if not self.scaled:
            a = np.minimum(a, 1e4)
        pair = [getattr(scipy.special, f"{self.kind}{order}e")(a) for order in (0, 1)]
        value = np.where(a > _FAR, self._far(a, np.pi, 8), self._near(pair, a))
        if not self.scaled:
            half = np.exp(self._growth * a / 2)
            value = value * half * half
        return np.where(x == 0, self._at_zero, value * np.sign(x) if self._is_odd else value)

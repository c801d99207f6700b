"""Writes coefficients.h: the terms of the uniform expansion, which expansion.h defines."""

from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyadd, polymul, polysub

from ops_multimodal_fusion.fitting import array, write_header

ORDERS = {"float": 8, "double": 17}


def convolved(left, right, n, first=0):
    """The coefficient of w^n in a product of series, less its `first` terms at either end."""
    total = np.array([Fraction(0)])
    for k in range(first, n + 1 - first):
        total = polyadd(total, polymul(left[k], right[n - k]))
    return total


def terms(order):
    """F_0 to F_order, as exact polynomials in the skew d.

    With u = w U(w) and m = 1, u du/dw = w (1 + d u - (1 - d^2) u^2 / 4), and f = 1 / U.
    """
    one, skew = np.array([Fraction(1)]), np.array([Fraction(0), Fraction(1)])
    spread = polysub(one, polymul(skew, skew)) / 4
    u, square, f = [one], [one], [one]  # U, U^2 and 1 / U
    for n in range(1, order + 1):
        right = polysub(
            polymul(skew, u[n - 1]), polymul(spread, square[n - 2]) if n > 1 else 0 * one
        )
        square.append(right * Fraction(2, n + 2))
        u.append(polysub(square[n], convolved(u, u, n, first=1)) / 2)
        f.append(-polyadd(u[n], convolved(u, f, n, first=1)))
    return f


def table(ctype):
    rows = enumerate(terms(ORDERS[ctype]))
    values = [float(f[k]) for n, f in rows for k in range(n, -1, -2) if n > 0]
    return f"{array('c', ctype, values)}\nreturn use(c);"


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_betainc",
    "template <class V>\n"
    f"constexpr int kExpansionOrder = kIsFloat<V> ? {ORDERS['float']} : {ORDERS['double']};",
    "// Calls use(c). Row n of c, from 1 up, has F_n's coefficients of d^n, d^(n - 2) and so on.\n"
    "template <class V, class Use>\nOMF_INLINE auto with_expansion_terms(const Use& use) {\n"
    f"if constexpr (kIsFloat<V>) {{\n{table('float')}\n}} else {{\n{table('double')}\n}}\n}}",
)

"""Writes coefficients.h: the terms of the expansions that expansion.h and student.h define."""

from fractions import Fraction
from math import factorial
from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyadd, polymul, polysub

from ops_multimodal_fusion.fitting import array, write_header

ORDERS = {"float": 8, "double": 17}
STUDENT_ORDERS = {"float": 6, "double": 14}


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


def expansion_terms(ctype):
    rows = enumerate(terms(ORDERS[ctype]))
    return [f[k] for n, f in rows for k in range(n, -1, -2) if n > 0]


def student_terms(ctype):
    """Of (sinh(u / 2) / (u / 2))^(-1/2) in u^2, by Euler's recurrence for a power of a series."""
    c = [Fraction(1)]
    for n in range(1, STUDENT_ORDERS[ctype] + 1):
        weights = (Fraction(k - 2 * n, 4**k * factorial(2 * k + 1)) for k in range(1, n + 1))
        c.append(sum(w * earlier for w, earlier in zip(weights, c[::-1], strict=True)) / (2 * n))
    return c[1:]


def table(values, about):
    single, double = (
        f"{array('c', ctype, [float(v) for v in values(ctype)])}\nreturn use(c);"
        for ctype in ORDERS
    )
    return (
        f"// Calls use(c). {about}\ntemplate <class V, class Use>\n"
        f"OMF_INLINE auto with_{values.__name__}(const Use& use) {{\n"
        f"if constexpr (kIsFloat<V>) {{\n{single}\n}} else {{\n{double}\n}}\n}}"
    )


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_betainc",
    "template <class V>\n"
    f"constexpr int kExpansionOrder = kIsFloat<V> ? {ORDERS['float']} : {ORDERS['double']};",
    table(
        expansion_terms,
        "Row n of c, from 1 up, has F_n's coefficients of d^n, d^(n - 2) and so on.",
    ),
    table(student_terms, "c has h's coefficients of u^2, u^4 and so on."),
)

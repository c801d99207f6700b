"""Writes log_coefficients.h, for log I and log K of real order. fit.py runs it."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import mpmath as mp
import numpy as np
from numpy.polynomial import polynomial

from ops_multimodal_fusion.fitting import array, fit, function, nodes, write_header

TYPES = ("float", "double")


def debye_polynomials(count: int) -> list[mp.mpf]:
    """The coefficients of E_1(q) to E_count(q), of degrees 1 to count, one after another.

    With D = x d/dx, G = D log I = r + sum g_k(q) / r^k solves D G + G^2 = r^2,
    and D (q^j / r^k) = -(1 - q) (k + 2 j) q^j / r^k.
    """
    complement = np.array([mp.mpf(1), mp.mpf(-1)])
    over_complement, found = [np.array([mp.mpf(-0.5)])], []  # g_k / (1 - q)
    for k in range(count):
        g = [np.convolve(complement, part) for part in over_complement]
        square = sum(np.convolve(g[i], over_complement[k - i]) for i in range(k + 1))
        over_complement.append(polynomial.polysub(g[k] * (k + 2 * np.arange(k + 2)), square) / 2)
        found += list(-over_complement[-1] / (k + 1 + 2 * np.arange(k + 2)))
    return found


def table(name: str, comment: str, *columns: list[mp.mpf]) -> str:
    """A struct template whose array `c` is one column for float, and the other for double."""
    structs = (
        f"template <>\nstruct {name}<{ctype}> {{\n"
        f"static {array('c', ctype, [float(c) for c in column])}\n}};"
        for ctype, column in zip(TYPES, columns, strict=True)
    )
    return "\n".join([f"// {comment}\ntemplate <class T>\nstruct {name};", *structs])


def trapezoid(step: float, count: int) -> list[mp.mpf]:
    return [mp.cosh(j * mp.mpf(step)) - 1 for j in range(1, count + 1)]


def even(m: mp.mpf, n: int) -> mp.mpf:
    """The n-th derivative of the even part of lgamma(1 + m), for n of 0 or 1."""
    f = mp.digamma if n else mp.loggamma
    return (f(1 + m) + (-1) ** n * f(1 - m)) / 2


def odd_over_m(m: mp.mpf) -> mp.mpf:
    return (mp.loggamma(1 + m) - even(m, 0)) / m


def of_square(name: str, meaning: str, f: Callable[[mp.mpf], mp.mpf]) -> str:
    value, points = cache(lambda u: f(mp.sqrt(u))), nodes(0, 0.25, 40)
    fits = (fit(value, points, c, degree) for c, degree in zip(TYPES, (6, 14), strict=True))
    return function(name, f"{meaning} at x = m^2 <= 1/4.", *fits)


STEPS = (17 / 64, 15 / 128)
write_header(
    Path(__file__).with_name("log_coefficients.h"),
    "omf::op_modified_bessel::real_order",
    table("DebyeTable", "E_1(q), E_2(q), ..., from q^0 up.", *map(debye_polynomials, (8, 16))),
    "template <class T>\nconstexpr T kStep = sizeof(T) == 4 ? {} : {};".format(*STEPS),
    table("Trapezoid", "cosh(j kStep) - 1 from j = 1.", *map(trapezoid, STEPS, (17, 44))),
    table(
        "SinhSeries",
        "(sinh(s) - s) / s^3 in powers of s^2, for |s| <= 2.",
        *([1 / mp.factorial(2 * k + 3) for k in range(count)] for count in (7, 12)),
    ),
    "// lgamma(1 + m) = A(m) + m B(m), where A and B are even.",
    of_square("even_lgamma", "A(m) / m^2", lambda m: even(m, 0) / m**2),
    of_square("even_lgamma_slope", "A'(m) / m", lambda m: even(m, 1) / m),
    of_square("odd_lgamma", "B(m)", odd_over_m),
    of_square(
        "odd_lgamma_slope",
        "B'(m) / m",
        lambda m: (mp.digamma(1 + m) - even(m, 1) - odd_over_m(m)) / m**2,
    ),
)

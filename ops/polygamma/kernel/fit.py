"""Fits wide_order.h's rationals. core/fit/polygamma.py has those of digamma and LowOrder."""

from functools import cache
from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import array, fit, nodes, write_header

# For float results from double lanes: the denominator's degree for x > 0, and both at the poles.
WIDE_DEGREES = {2: (5, 3, 3), 3: (6, 4, 3), 4: (6, 4, 4), 5: (7, 5, 4), 6: (7, 5, 4)}

POSITIVE_AXIS = [3 * t / (1 - t) for t in nodes(0, 1, 72)]
psi = cache(mp.psi)


def wide_fits(n: int, degree: int, *pole_degrees: int) -> str:
    def scaled(x: mp.mpf) -> mp.mpf:
        return psi(n, x) * x ** (n + 1)

    def poles(square: mp.mpf) -> mp.mpf:
        a = mp.sqrt(square)
        return abs(scaled(a) + psi(n, 1 - a) * (-a) ** (n + 1)) / (1 if n % 2 else 1 - 4 * square)

    at_zero = {0: (-1) ** (n + 1) * mp.factorial(n)}
    fits = {
        "Positive": fit(scaled, POSITIVE_AXIS, "double", degree + 1, degree, fixed=at_zero),
        "Pole": fit(poles, nodes(0, 0.25, 60), "double", *pole_degrees, fixed={0: mp.factorial(n)}),
    }
    lines = []
    for name, fitted in fits.items():
        print(f"WideFits<{n}>::k{name} {fitted.error:.1e}")
        lines += [
            f"// Fit error {fitted.error:.1e}.",
            "static " + array(f"k{name}P", "double", fitted.numerator),
            "static " + array(f"k{name}Q", "double", fitted.denominator),
        ]
    return "\n".join([f"template <>\nstruct WideFits<{n}> {{", *lines, "};"])


def bernoulli() -> str:
    values = [float(mp.bernoulli(2 * j) / mp.factorial(2 * j)) for j in range(1, 12)]
    return "// B_2j / (2j)!, from j = 1.\n" + array("kBernoulliOverFactorial", "double", values)


write_header(Path(__file__).with_name("bernoulli.h"), "omf::op_polygamma", bernoulli())
write_header(
    Path(__file__).with_name("wide_coefficients.h"),
    "omf::op_polygamma",
    "// Rationals P / Q for x^(N+1) psi_N(x) at x >= 0, and for pole_factor<N>.\n"
    "template <int N>\nstruct WideFits;",
    *(wide_fits(n, *degrees) for n, degrees in WIDE_DEGREES.items()),
)

"""Fits digamma and orders 1 to 6. Each function's use is explained where it is called."""

from functools import cache
from pathlib import Path

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.fitting import Fit, fit, function, nodes, write_header

MATH = Path(__file__).parents[1] / "src/ops_multimodal_fusion/include/omf/math"
CTYPES = ("float", "double")
# Degrees for float and double, by order.
REMAINDER_DEGREES = {1: (4, 9), 2: (5, 10), 3: (6, 11), 4: (6, 12), 5: (7, 13), 6: (7, 13)}
POLE_DEGREES = {
    0: (6, 14),
    1: (8, 16),
    2: (8, 17),
    3: (9, 18),
    4: (10, 19),
    5: (11, 20),
    6: (11, 21),
}
DIGAMMA_DEGREES = ((6, 0), (10, 10))  # of the numerator and the denominator
DIGAMMA_SCALE = 75 / 64  # where the float polynomial has the least error

POSITIVE_AXIS = [3 * t / (1 - t) for t in nodes(0, 1, 72)]
ROOT = mp.findroot(mp.digamma, 1.46)
psi = cache(mp.psi)


def minus_remainder(n: int, ctype: str, degree: int) -> Fit:
    leading = (-1) ** (n + 1) * mp.factorial(n - 1)

    def scaled(x: mp.mpf) -> mp.mpf:
        return psi(n, x) * x**n

    def rest(x: mp.mpf) -> mp.mpf:
        return scaled(x) - leading * (1 + n / x)

    return fit(rest, POSITIVE_AXIS, ctype, degree - 1, degree, scale=scaled)


def pole_factor(n: int, ctype: str, degree: int) -> Fit:
    def factor(square: mp.mpf) -> mp.mpf:
        a = mp.sqrt(square)
        poles = abs(psi(n, a) - (-1) ** n * psi(n, 1 - a))
        return poles * a ** (n + 1) / (1 if n % 2 else 1 - 4 * square)

    return fit(factor, nodes(0, 0.25, 60), ctype, degree, fixed={0: mp.factorial(n)})


def digamma_remainder(ctype: str, degrees: tuple[int, int]) -> Fit:
    def scaled(t: mp.mpf) -> mp.mpf:
        z = DIGAMMA_SCALE / t - DIGAMMA_SCALE
        return psi(0, ROOT + 2 * z) * (ROOT / z + 2)

    def rest(t: mp.mpf) -> mp.mpf:
        z = DIGAMMA_SCALE / t - DIGAMMA_SCALE
        return scaled(t) - mp.log1p(z) * (ROOT / z + 2) - 1.3125

    at_zero = DIGAMMA_SCALE / (DIGAMMA_SCALE - ROOT / 2)
    return fit(rest, nodes(0, at_zero, 72), ctype, *degrees, scale=scaled)


def family(name: str, comment: str, fits: dict[int, list[Fit]]) -> str:
    """One function for each order, and `name<N>` to choose among them."""
    members = [function(f"{name}_{n}", f"See {name}.", *pair) for n, pair in fits.items()]
    cases = "\n".join(f"if constexpr (N == {n}) return {name}_{n}(x);" for n in fits)
    head = f"// {comment}\ntemplate <int N, class V>\nOMF_INLINE V {name}(const V& x)"
    return "\n\n".join([*members, f"{head} {{\n{cases}\n}}"])


def root_parts() -> str:
    single, double = float(np.float32(float(ROOT))), float(ROOT)
    parts = {"High": (single, double), "Low": (float(ROOT - single), float(ROOT - double))}
    return "// Digamma's positive root, as a sum.\n" + "\n".join(
        f"template <class T>\nconstexpr T kRoot{name} = sizeof(T) == 4 ? T({a!r}) : T({b!r});"
        for name, (a, b) in parts.items()
    )


write_header(
    MATH / "polygamma_coefficients.h",
    "omf::detail",
    root_parts(),
    f"constexpr float kDigammaScale = {DIGAMMA_SCALE}f;",
    function(
        "digamma_remainder",
        "(psi(y) - log(1 + z)) y / z - 21/16 for y = root + 2 z >= 0, "
        "at x = 1 / (1 + z / kDigammaScale).",
        *map(digamma_remainder, CTYPES, DIGAMMA_DEGREES),
    ),
    family(
        "minus_remainder",
        "x^N psi_N(x) - (-1)^(N+1) (N-1)! (1 + N / x), for x >= 0.",
        {n: [*map(minus_remainder, (n, n), CTYPES, d)] for n, d in REMAINDER_DEGREES.items()},
    ),
    family(
        "pole_factor",
        "a^(N+1) |d^N/da^N pi cot(pi a)| at x = a^2 <= 1/4, divided by 1 - 4 x for even N.",
        {n: [*map(pole_factor, (n, n), CTYPES, d)] for n, d in POLE_DEGREES.items()},
    ),
)

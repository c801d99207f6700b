"""Fits the building blocks of omf/math/gamma.h."""

from functools import cache
from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, array, fit, function, nodes, write_header

MATH = Path(__file__).parents[1] / "src/ops_multimodal_fusion/include/omf/math"
CTYPES = ("float", "double")
TWELFTH = mp.mpf(1) / 12


@cache
def remainder(t: mp.mpf) -> mp.mpf:
    """Stirling's S(x) x at x = 1 / t."""
    x = 1 / t
    return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x


@cache
def slope(t: mp.mpf) -> mp.mpf:
    """-S'(x) x^2 at x = 1 / t."""
    x = 1 / t
    return (mp.log(x) - t / 2 - mp.psi(0, x)) * x**2


def stirling_tails(ctype: str, degree: int) -> str:
    lines = []
    for name, f in {"Value": remainder, "Slope": slope}.items():
        fitted = fit(
            lambda t, f=f: (f(t) - TWELFTH) / t**2,  # type: ignore[misc]
            nodes(0, 1, 60),
            ctype,
            degree,
            degree,
            scale=lambda t: TWELFTH / t**2,
        )
        print(f"StirlingTails<{ctype}>::k{name} {fitted.error:.1e}")
        lines += [
            f"// Fit error {fitted.error:.1e}.",
            array(f"k{name}P", ctype, fitted.numerator),
            array(f"k{name}Q", ctype, fitted.denominator),
        ]
    return "\n".join(lines)


def stirling_tail() -> str:
    return "\n".join(
        [
            "// Calls use(p, q) with the rational function of t = 1 / x <= 1 that is",
            "// (S(x) x - 1/12) x^2, or for the slope (-S'(x) x^2 - 1/12) x^2.",
            "template <bool Slope, class V, class Use>",
            "OMF_INLINE V with_stirling_tail(const Use& use) {",
            "if constexpr (kIsFloat<V>) {",
            stirling_tails("float", 3),
            "return Slope ? use(kSlopeP, kSlopeQ) : use(kValueP, kValueQ);",
            "} else {",
            stirling_tails("double", 8),
            "return Slope ? use(kSlopeP, kSlopeQ) : use(kValueP, kValueQ);",
            "}\n}",
        ]
    )


def far_slope(ctype: str, degree: int) -> Fit:
    return fit(lambda z: -slope(mp.sqrt(z)), nodes(0, 1 / 64, 40), ctype, degree)


def atanh_tail(ctype: str, degree: int, below: int = 0) -> Fit:
    def tail(z: mp.mpf) -> mp.mpf:
        return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z

    return fit(tail, nodes(0, 0.36, 50), ctype, degree, below, scale=lambda z: 1 / mp.sqrt(z))


def lgamma1p_factor(ctype: str, degree: int) -> Fit:
    def factor(x: mp.mpf) -> mp.mpf:
        return mp.loggamma(1 + x) / (x * (x - 1))

    return fit(lambda x: factor(x) - 0.4375, nodes(0, 2, 60), ctype, degree, degree, scale=factor)


write_header(
    MATH / "gamma_coefficients.h",
    "omf::detail",
    stirling_tail(),
    function(
        "far_stirling_slope_factor",
        "S'(y) y^2 at x = 1 / y^2 <= 1/64.",
        *map(far_slope, CTYPES, (2, 7)),
    ),
    function(
        "wide_atanh_remainder",
        "2 (atanh(s) - s) / s^3 at x = s^2, for |s| <= 0.6.",
        atanh_tail("float", 6),
        atanh_tail("double", 5, 5),
    ),
    function(
        "lgamma1p_factor",
        "lgamma(1 + x) / (x (x - 1)) - 7/16 for 0 <= x <= 2.",
        *map(lgamma1p_factor, CTYPES, (4, 8)),
    ),
)

"""Fits the polynomials behind the CPU lanes' log and exp, and those of omf/functions.h."""

from pathlib import Path

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.fitting import Fit, array, fit, function, nodes, write_header

HEADERS = Path(__file__).parents[1] / "src/ops_multimodal_fusion/include/omf"


def exp_remainder(ctype: str, degree: int) -> Fit:
    points = nodes(-0.3467, 0.3467)
    return fit(
        lambda r: (mp.expm1(r) - r) / r**2, points, ctype, degree, scale=lambda r: mp.exp(r) / r**2
    )


def gaussian_slope(ctype: str, degree: int) -> Fit:
    points = nodes(-0.0867, 0.0867)
    return fit(
        lambda r: mp.expm1(-r / 2) / r, points, ctype, degree, scale=lambda r: mp.exp(-r / 2) / r
    )


def expm1_remainder(ctype: str, degree: int, reach: float = 0.3467) -> Fit:
    points = nodes(-reach, reach)
    return fit(
        lambda r: (mp.expm1(r) - r) / r**2,
        points,
        ctype,
        degree,
        scale=lambda r: mp.expm1(r) / r**2,
    )


def sinpi_remainder(ctype: str, degree: int) -> Fit:
    rounded_pi = float(np.float32(np.pi)) if ctype == "float" else np.pi

    def ratio(x: mp.mpf) -> mp.mpf:
        return mp.sinpi(mp.sqrt(x)) / mp.sqrt(x)

    return fit(lambda x: ratio(x) - rounded_pi, nodes(0, 1 / 16), ctype, degree, scale=ratio)


def cospi_remainder(ctype: str, degree: int) -> Fit:
    def ratio(x: mp.mpf) -> mp.mpf:
        return mp.cospi(mp.sqrt(x)) / x

    return fit(lambda x: ratio(x) - 1 / x, nodes(0, 1 / 16), ctype, degree, scale=ratio)


write_header(
    HEADERS / "cpu/math_coefficients.h",
    "omf::detail",
    function(
        "log1p_remainder",
        "(log(1 + x) - x) / x^2 for 1 + x in [sqrt(1/2), sqrt(2)].",
        fit(
            lambda f: (mp.log1p(f) - f) / f**2,
            nodes(-0.293, 0.4143),
            "float",
            7,
            scale=lambda f: mp.log1p(f) / f**2,
        ),
    ),
    function(
        "atanh_remainder",
        "2 (atanh(s) - s) / s^3 at x = s^2, for |s| <= 3 - 2 sqrt(2).",
        fit(
            lambda x: 2 * (mp.atanh(mp.sqrt(x)) / mp.sqrt(x) - 1) / x,
            nodes(0, 0.02944),
            "double",
            6,
            scale=lambda x: 2 / x,
        ),
    ),
    function(
        "exp_remainder",
        "(exp(x) - 1 - x) / x^2 for |x| <= log(2) / 2.",
        exp_remainder("float", 4),
        exp_remainder("double", 9),
    ),
    function(
        "gaussian_slope",
        "(exp(-x / 2) - 1) / x for |x| <= log(2) / 8.",
        gaussian_slope("float", 3),
        gaussian_slope("double", 6),
    ),
    "// 2^(i / 8)\ntemplate <class T>\n"
    + array("kEighthPowers", "T", [float(mp.root(2**i, 8)) for i in range(8)]),
)
write_header(
    HEADERS / "math/function_coefficients.h",
    "omf::detail",
    function(
        "expm1_remainder",
        "(exp(x) - 1 - x) / x^2 for |x| <= log(2) / 2, fitted to the relative error of expm1.",
        expm1_remainder("float", 4),
        expm1_remainder("double", 10),
    ),
    function("wide_expm1_remainder", "The same for |x| <= 0.7.", expm1_remainder("float", 6, 0.7)),
    function(
        "sinpi_remainder",
        "sin(pi t) / t - kPi at x = t^2 <= 1/16.",
        sinpi_remainder("float", 3),
        sinpi_remainder("double", 6),
    ),
    function(
        "cospi_remainder",
        "(cos(pi t) - 1) / t^2 at x = t^2 <= 1/16.",
        cospi_remainder("float", 3),
        cospi_remainder("double", 6),
    ),
)

"""Fits the polynomials behind the CPU lanes' log and exp."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, fit, function, nodes, write_header

HEADER = Path(__file__).parent / "src/ops_multimodal_fusion/include/omf/cpu/math_coefficients.h"


def exp_remainder(ctype: str, degree: int) -> Fit:
    points = nodes(-0.3467, 0.3467)
    return fit(
        lambda r: (mp.expm1(r) - r) / r**2, points, ctype, degree, scale=lambda r: mp.exp(r) / r**2
    )


write_header(
    HEADER,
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
)

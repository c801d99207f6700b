"""Fits the tails of the normal distribution for omf/math/normal.h, whose h is φ(a) / Φ(-a)."""

from pathlib import Path

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.fitting import Fit, fit, function, nodes, write_header

# Φ(-a) underflows past the first figure, and normal.h freezes the fits past the second.
RANGES = {"float": (14.5, 2.0**12), "double": (38.6, 2.0**26)}


def rounded(value: mp.mpf, ctype: str) -> float:
    return float(np.float32(value) if ctype == "float" else value)


def scaled_hazard(a: mp.mpf) -> mp.mpf:
    return mp.exp(-a * a / 2) / mp.ncdf(-a)


def points(end: float) -> list[mp.mpf]:
    return [4 * t / (1 - t) for t in nodes(0, end / (end + 4))]


def scaled_rest(ctype: str, degree: int) -> Fit:
    underflow, end = RANGES[ctype]
    slope = rounded(mp.sqrt(2 * mp.pi), ctype)
    return fit(
        lambda a: (scaled_hazard(a) - 2) / a - slope,
        points(end),
        ctype,
        degree,
        degree + 1,
        # Past the underflow only log Φ(-a) is left, where a^2 / 2 dwarfs log h.
        scale=lambda a: scaled_hazard(a) / a * (1 if a < underflow else a * a / 8),
    )


def excess(a: mp.mpf) -> mp.mpf:
    """h(a) - a"""
    with mp.extradps(60):
        return scaled_hazard(a) / mp.sqrt(2 * mp.pi) - a


def erfcx_rest(ctype: str, degree: int) -> Fit:
    c = rounded(1 / mp.sqrt(mp.pi), ctype)

    def denominator(x: mp.mpf) -> mp.mpf:
        return c * mp.exp(-x * x) / mp.erfc(x)

    # No rest can make up for the rounding of c at infinity, so it is not asked to.
    slope = c * mp.sqrt(mp.pi)
    return fit(
        lambda x: (denominator(x) - c) / x - 1 - (slope - 1) * x / (x + 4),
        points(RANGES[ctype][1]),
        ctype,
        degree,
        degree + 1,
        scale=lambda x: denominator(x) / x,
    )


write_header(
    Path(__file__).parents[1] / "src/ops_multimodal_fusion/include/omf/math/normal_coefficients.h",
    "omf::detail",
    function(
        "scaled_hazard_rest",
        "(sqrt(2 pi) (h(x) - x) - 2) / x for x >= 0.",
        scaled_rest("float", 3),
        scaled_rest("double", 8),
    ),
    function(
        "fitted_hazard_excess",
        "h(x) - x for x >= 0.",
        fit(excess, points(RANGES["float"][1]), "float", 4, 5),
        fit(excess, points(RANGES["double"][1]), "double", 10, 11),
    ),
    function(
        "erfcx_rest",
        "(c / erfcx(x) - c - x) / x for x >= 0, with c = 1 / sqrt(pi).",
        erfcx_rest("float", 4),
        erfcx_rest("double", 9),
    ),
)

"""Fits the normal hazard function h(a) = φ(a) / Φ(-a) for a >= 0."""

from pathlib import Path

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.fitting import Fit, fit, function, nodes, write_header

# As in logndtr.h: Φ(-a) underflows past the first figure, and the fit is frozen past the second.
RANGES = {"float": (14.5, 2.0**12), "double": (38.6, 2.0**26)}


def scaled_hazard(a: mp.mpf) -> mp.mpf:
    return mp.exp(-a * a / 2) / mp.ncdf(-a)


def points(end: float) -> list[mp.mpf]:
    return [4 * t / (1 - t) for t in nodes(0, end / (end + 4))]


def scaled_rest(ctype: str, *degrees: int) -> Fit:
    underflow, end = RANGES[ctype]
    slope = float({"float": np.float32, "double": np.float64}[ctype](mp.sqrt(2 * mp.pi)))
    return fit(
        lambda a: (scaled_hazard(a) - 2) / a - slope,
        points(end),
        ctype,
        *degrees,
        # Past the underflow only the lower tail is left, where a^2 / 2 dwarfs log h.
        scale=lambda a: scaled_hazard(a) / a * (1 if a < underflow else a * a / 8),
    )


def excess(a: mp.mpf) -> mp.mpf:
    """h(a) - a"""
    with mp.extradps(60):
        return scaled_hazard(a) / mp.sqrt(2 * mp.pi) - a


def third_derivative(a: mp.mpf) -> mp.mpf:
    """The third derivative of log Φ at -a."""
    with mp.extradps(60):
        g = excess(a)
        return (a + g) * (g * (a + 2 * g) - 1)


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_logndtr",
    function(
        "scaled_hazard_rest",
        "(sqrt(2 pi) (h(x) - x) - 2) / x for x >= 0.",
        scaled_rest("float", 3, 4),
        scaled_rest("double", 8, 9),
    ),
    function(
        "hazard_excess",
        "h(x) - x for x >= 0.",
        fit(excess, points(RANGES["float"][1]), "float", 4, 5),
        fit(excess, points(RANGES["double"][1]), "double", 10, 11),
    ),
    function(
        "lower_third_derivative",
        "The third derivative of log Phi at -x, for x >= 0.",
        fit(third_derivative, points(RANGES["float"][1]), "float", 4, 7),
        fit(third_derivative, points(RANGES["double"][1]), "double", 10, 13),
    ),
)

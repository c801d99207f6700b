"""Fits the third derivative of log Φ below zero."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import fit, function, nodes, write_header


def points(end: float) -> list[mp.mpf]:
    return [4 * t / (1 - t) for t in nodes(0, end / (end + 4))]


def third_derivative(a: mp.mpf) -> mp.mpf:
    """The third derivative of log Φ at -a."""
    with mp.extradps(120):
        hazard = mp.npdf(a) / mp.ncdf(-a)
        return hazard * ((hazard - a) * (2 * hazard - a) - 1)


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_logndtr",
    function(
        "lower_third_derivative",
        "The third derivative of log Phi at -x, for 0 <= x <= kFarTail.",
        fit(third_derivative, points(2.0**12), "float", 4, 7),
        fit(third_derivative, points(2.0**26), "double", 10, 13),
    ),
)

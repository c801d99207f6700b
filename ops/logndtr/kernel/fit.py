"""Fits log Φ in pieces, and its third derivative below zero."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import fit, fit_pieces, function, nodes, write_header

PIECES_END = 15.5  # as in logndtr.h


def scaled_value(x: mp.mpf) -> mp.mpf:
    return mp.log1p(-mp.ncdf(-x)) * mp.exp(x * x / 2) if x > 0.5 else mp.log(mp.ncdf(x))


def far_tail(s: mp.mpf) -> mp.mpf:
    a = 1 / mp.sqrt(s)
    return a * mp.ncdf(-a) * mp.exp(a * a / 2)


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
        "scaled_value",
        "log Phi(x) for |x| < kPiecesEnd, and above 1/2 times exp(x^2 / 2).",
        fit_pieces(scaled_value, -PIECES_END, PIECES_END, "float", 7),
        fit_pieces(scaled_value, -PIECES_END, PIECES_END, "double", 15),
    ),
    function(
        "far_tail",
        "a Phi(-a) exp(a^2 / 2) at x = 1 / a^2, for a >= kPiecesEnd.",
        fit(far_tail, nodes(0, PIECES_END**-2), "float", 2),
        fit(far_tail, nodes(0, PIECES_END**-2), "double", 7),
    ),
    function(
        "lower_third_derivative",
        "The third derivative of log Phi at -x, for 0 <= x <= kFarTail.",
        fit(third_derivative, points(2.0**12), "float", 4, 7),
        fit(third_derivative, points(2.0**26), "double", 10, 13),
    ),
)

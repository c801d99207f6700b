"""Fits ndtri in pieces of p, and in terms of w = -log(4 p (1 - p))."""

from functools import cache
from pathlib import Path

import mpmath as mp
import numpy as np

from ops_multimodal_fusion.fitting import (
    Fit,
    Pieces,
    fit,
    fit_pieces,
    function,
    nodes,
    write_header,
)

TAIL = 2.5  # sqrt(w) where the tail starts, as in ndtri.h
SLOPE = 1.4140625  # close to sqrt(2), and exact in every type
LARGEST_ROOT = {"float": 10.1, "double": 27.3}  # sqrt(w) at the smallest subnormal
PIECES_START = 1.25 * 2.0**-17  # as in ndtri.h
WIDE_END = 25 * mp.log(2)  # w where a tile's tail starts, as in ndtri.h
WIDE_SLOPE = 0.5625  # near the mean slope of ndtri(p) / (p - 1/2) up to there, and exact


def offset(w: mp.mpf) -> mp.mpf:
    """|p - 1/2|"""
    return mp.sqrt(-mp.expm1(-w)) / 2


@cache
def quantile(w: mp.mpf) -> mp.mpf:
    """|ndtri(p)|"""
    log_p = -w - mp.log(2 + 4 * offset(w))
    return mp.findroot(lambda y: mp.log(mp.ncdf(-y)) - log_p, mp.sqrt(2 * w))


def ratio(w: mp.mpf) -> mp.mpf:
    """ndtri(p) / (p - 1/2)"""
    return quantile(w) / offset(w)


def pieces(ctype: str, degree: int) -> Pieces:
    def lower(p: mp.mpf) -> mp.mpf:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)

    return fit_pieces(lower, PIECES_START, 0.5, ctype, degree, bits=1)


def centre(ctype: str, *degrees: int) -> Fit:
    middle = TAIL**2 / 2
    at_zero = float({"float": np.float32, "double": np.float64}[ctype](mp.sqrt(2 * mp.pi)))

    def slope(x: mp.mpf) -> mp.mpf:
        return (ratio(middle - x) - at_zero) / (x - middle)

    points = nodes(-middle, middle)
    return fit(slope, points, ctype, *degrees, scale=lambda x: ratio(middle - x) / (x - middle))


def tail_points(ctype: str) -> list[mp.mpf]:
    return [mp.exp(t) - TAIL for t in nodes(mp.log(TAIL), mp.log(LARGEST_ROOT[ctype]))]


def tail(ctype: str, *degrees: int) -> Fit:
    def size(x: mp.mpf) -> mp.mpf:
        return quantile((x + TAIL) ** 2)

    def rest(x: mp.mpf) -> mp.mpf:
        return size(x) - SLOPE * (x + TAIL)

    return fit(rest, tail_points(ctype), ctype, *degrees, scale=size)


def scaled_derivative(w: mp.mpf) -> mp.mpf:
    """4 p (1 - p) ndtri'(p)"""
    return mp.exp(-w) / mp.npdf(quantile(w))


def centre_derivative(ctype: str, *degrees: int) -> Fit:
    middle = TAIL**2 / 2
    return fit(lambda x: scaled_derivative(middle - x), nodes(-middle, middle), ctype, *degrees)


def tail_derivative(ctype: str, *degrees: int) -> Fit:
    return fit(lambda x: scaled_derivative((x + TAIL) ** 2), tail_points(ctype), ctype, *degrees)


def wide_points() -> list[mp.mpf]:
    """Values of -w, crowded towards 0, where the functions bend most."""
    return [-4 * mp.expm1(t) for t in nodes(0, mp.log1p(WIDE_END / 4))]


def wide(*degrees: int) -> Fit:
    at_zero = float(np.float32(mp.sqrt(2 * mp.pi)))

    def rest(x: mp.mpf) -> mp.mpf:
        return (ratio(-x) - at_zero) / x + WIDE_SLOPE

    return fit(rest, wide_points(), "float", *degrees, scale=lambda x: ratio(-x) / x)


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_ndtri",
    function(
        "lower_quantile",
        "ndtri(x) for kPiecesStart <= x <= 1/2.",
        pieces("float", 6),
        pieces("double", 14),
    ),
    function(
        "centre_slope",
        "(sqrt(2 pi) - ndtri(p) / (p - 1/2)) / w at x = 3.125 - w, for w <= 6.25.",
        centre("float", 9),
        centre("double", 22),
    ),
    function(
        "tail_rest",
        f"|ndtri(p)| - {SLOPE} sqrt(w) at x = sqrt(w) - 2.5 >= 0.",
        tail("float", 4, 3),
        tail("double", 15, 14),
    ),
    function(
        "centre_scaled_derivative",
        "4 p (1 - p) ndtri'(p) at x = 3.125 - w, for w <= 6.25.",
        centre_derivative("float", 10),
        centre_derivative("double", 24),
    ),
    function(
        "tail_scaled_derivative",
        "4 p (1 - p) ndtri'(p) at x = sqrt(w) - 2.5 >= 0.",
        tail_derivative("float", 4, 5),
        tail_derivative("double", 16, 17),
    ),
    function(
        "wide_slope_rest",
        f"(sqrt(2 pi) - ndtri(p) / (p - 1/2)) / w + {WIDE_SLOPE} at x = -w, for w <= 25 log 2.",
        wide(5, 5),
    ),
    function(
        "wide_scaled_derivative",
        "4 p (1 - p) ndtri'(p) at x = -w, for w <= 25 log 2.",
        fit(lambda x: scaled_derivative(-x), wide_points(), "float", 5, 5),
    ),
)

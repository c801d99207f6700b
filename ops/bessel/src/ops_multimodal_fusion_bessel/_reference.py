"""The functions and their slopes in float64, good enough to judge float32 at any magnitude."""

import numpy as np
import scipy.special

from ops_multimodal_fusion.testing import Array

_FAR = 1e5  # SciPy rounds x - pi / 4; from here two terms of Hankel's expansion give 10 digits


def _cylinder(kind: str, order: int, x: Array) -> Array:
    size = np.abs(x)
    turn = (np.cos(size) + 1j * np.sin(size)) * np.exp(-0.25j * np.pi * (2 * order + 1))
    hankel = np.sqrt(2 / np.pi / size) * turn * (1 + 1j * (4 * order**2 - 1) / 8 / size)
    near = getattr(scipy.special, f"{kind}{order}")(x)
    if kind == "y":
        return np.where(x > _FAR, hankel.imag, near)
    return np.where(size > _FAR, hankel.real * np.sign(x) ** order, near)


def cylinder(kind: str, order: int, slope: bool, x: Array) -> Array:
    """`kind` is "j" or "y"."""
    if not slope:
        return _cylinder(kind, order, x)
    if order == 0:
        return -_cylinder(kind, 1, x)
    at_zero = 0.5 if kind == "j" else np.inf
    return np.where(x == 0, at_zero, _cylinder(kind, 0, x) - _cylinder(kind, 1, x) / x)


def spherical(slope: bool, x: Array) -> Array:
    value = np.where(x == 0, 1, np.sin(x) / x)
    if slope:
        value = np.where(np.abs(x) < 0.01, x * (x * x / 30 - 1 / 3), (np.cos(x) - value) / x)
    return np.where(np.isinf(x), 0, value)


def airy(slope: bool, x: Array) -> Array:
    """NaN below -2^20 or so, where SciPy gives up."""
    return np.where(np.isinf(x), np.nan, scipy.special.airy(np.minimum(x, 100))[int(slope)])

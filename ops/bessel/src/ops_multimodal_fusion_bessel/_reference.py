"""The functions and their slopes in float64, good enough to judge float32 at any magnitude."""

import numpy as np
import scipy.special
import torch

from ops_multimodal_fusion.testing import Array

_FAR = 1e5  # SciPy rounds x - pi / 4; from here two terms of Hankel's expansion give 10 digits


def _wave(x: Array) -> tuple[Array, Array]:
    """Sine and cosine. torch's are vectorised for huge arguments too, which most floats are."""
    angle = torch.tensor(x)
    return angle.sin().numpy(), angle.cos().numpy()


def _far(kind: str, order: int, slope: bool, x: Array) -> Array:
    size = np.abs(x)
    sine, cosine = _wave(size)
    along, across = cosine + sine, sine - cosine  # of x - pi / 4, times the root of 2
    for _ in range((order + (kind == "y") - slope) % 4):
        along, across = across, -along
    second_term = (4 * order**2 + (3 if slope else -1)) / 8 / size
    value = (along - second_term * across) / np.sqrt(np.pi * size)
    if kind == "y":
        return np.where(x > 0, value, np.nan)
    return value * np.sign(x) if order != slope else value


def _near(kind: str, order: int, slope: bool, x: Array) -> Array:
    zeroth, first = (getattr(scipy.special, f"{kind}{n}") for n in (0, 1))
    if not slope:
        return first(x) if order else zeroth(x)
    if order == 0:
        return -first(x)
    return np.where(x == 0, 0.5 if kind == "j" else np.inf, zeroth(x) - first(x) / x)


def cylinder(kind: str, order: int, slope: bool, x: Array) -> Array:
    """`kind` is "j" or "y"."""
    value, is_near = _far(kind, order, slope, x), np.abs(x) <= _FAR
    value[is_near] = _near(kind, order, slope, x[is_near])
    return value


def spherical(slope: bool, x: Array) -> Array:
    sine, cosine = _wave(x)
    value = np.where(x == 0, 1, sine / x)
    if slope:
        value = np.where(np.abs(x) < 0.01, x * (x * x / 30 - 1 / 3), (cosine - value) / x)
    return np.where(np.isinf(x), 0, value)


def airy(slope: bool, x: Array) -> Array:
    """NaN below -2^20 or so, where SciPy gives up."""
    return np.where(np.isinf(x), np.nan, scipy.special.airy(np.minimum(x, 100))[int(slope)])

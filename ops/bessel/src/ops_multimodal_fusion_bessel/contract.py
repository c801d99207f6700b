"""The error bounds, references, benchmark input and demo of the Bessel and Airy functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special
import torch
from torch import Tensor

import ops_multimodal_fusion_bessel as package
from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs

from . import _reference

_AIRY_END = -1e4  # below this, the bound grows by the error that 1 ULP of x would cause


def _exact_cylinder(kind: str, order: int, slope: bool, x: mp.mpf) -> mp.mpf:
    if mp.isinf(x) or (kind == "y" and x < 0):
        return mp.nan
    if kind == "y" and x == 0:
        return mp.inf if slope else -mp.inf
    f = getattr(mp, f"bessel{kind}")
    return (f(order - 1, x) - f(order + 1, x)) / 2 if slope else f(order, x)


def _exact_spherical(slope: bool, x: mp.mpf) -> mp.mpf:
    if mp.isinf(x):
        return mp.mpf(0)
    if not slope:
        return mp.sinc(x)
    return -x / 3 * mp.hyp0f1(2.5, -x * x / 4) if abs(x) < 1 else (mp.cos(x) - mp.sinc(x)) / x


def _exact_airy(slope: bool, x: mp.mpf) -> mp.mpf:
    return mp.nan if mp.isinf(x) else mp.airyai(min(x, 200), int(slope))


def _bound(slope: bool, value_bound: int) -> Callable[..., float]:
    return lambda x, device: (16 if slope else value_bound) * {"cpu": 1, "npu": 2}[device]


def _airy_bound(slope: bool, last: float, x: Array, device: str) -> Array:
    """One ULP of x turns the phase by |x|^(3/2) / 2 ULP at least. Below `last` no digit is left."""
    turned = np.where(x < _AIRY_END, np.abs(x) ** 1.5 / 2, 0)
    return np.where((x < last) & np.isfinite(x), np.inf, _bound(slope, 8)(x, device) + turned)


def _uniform(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _every_size(count: int) -> Tensor:
    return 2 ** _uniform(-20, 60, count)


def _function(name: str, slope: bool, **fields: Any) -> Function:
    """The value, or else the kernel of the first derivative."""
    operators = torch.ops.ops_multimodal_fusion
    return Function(
        name=f"{name} derivative" if slope else name,
        ours=getattr(operators, f"_{name}_dx") if slope else getattr(package, name),
        torch=None if slope else getattr(torch.special, name),
        exhaustive=True,
        **fields,
    )


def _cylinder(kind: str, order: int, slope: bool) -> Function:
    waves_from = 0.5 if kind == "y" else 1  # a little before the first zero of any of them
    return _function(
        f"bessel_{kind}{order}",
        slope,
        exact=partial(_exact_cylinder, kind, order, slope),
        reference=partial(_reference.cylinder, kind, order, slope),
        bound=_bound(slope, 6),
        cancelling=lambda x, device: np.where(abs(x) > waves_from, (2 / np.pi / abs(x)) ** 0.5, 0),
        draw=partial(_uniform, 0 if kind == "y" else -25, 25),
        draw_hard=_every_size,
        orders=3 - slope - (kind == "j" and order == 1),
        npu_cycles=3 if slope and order == 1 else 1.6,
    )


def _spherical(slope: bool) -> Function:
    return _function(
        "spherical_bessel_j0",
        slope,
        exact=partial(_exact_spherical, slope),
        reference=partial(_reference.spherical, slope),
        bound=_bound(slope, 6),
        cancelling=lambda x, device: np.where(abs(x) > 2, 1 / abs(x), 0),
        draw=partial(_uniform, -25, 25),
        draw_hard=_every_size,
        orders=2 - slope,
        npu_cycles=1.4,
    )


def _airy(slope: bool) -> Function:
    def envelope(x: Array, device: str) -> Array:
        waves = x < (-0.5 if slope else -1)
        return np.where(waves, abs(x) ** (0.25 if slope else -0.25) / np.sqrt(np.pi), 0)

    return _function(
        "airy_ai",
        slope,
        exact=partial(_exact_airy, slope),
        reference=partial(_reference.airy, slope),
        bound=partial(_airy_bound, slope, -(2.0**17)),
        float64_bound=partial(_airy_bound, slope, -(2.0**37)),
        bound_adds=f"the error that 1 ULP of x would cause, below x = {_AIRY_END:,.0f}",
        cancelling=envelope,
        draw=partial(_uniform, -12, 8),
        draw_hard=lambda count: 105 - 10 ** _uniform(0, 4.1, count),
        npu_cycles=2.6,
    )


_MAKERS: list[Callable[[bool], Function]] = [
    *(partial(_cylinder, kind, order) for kind in "jy" for order in (0, 1)),
    _spherical,
    _airy,
]
PAIRS = {make(False).name: (make(False), make(True)) for make in _MAKERS}  # value and slope
FUNCTIONS = [function for pair in PAIRS.values() for function in pair]
OPINFO = {f"special.{name}": partial(PAIRS.get, name) for name in PAIRS}
_PEERS: dict[str, dict[str, Any]] = {
    "bessel_j0": {"scipy": scipy.special.j0, "mkl": "J0"},
    "bessel_j1": {"scipy": scipy.special.j1, "mkl": "J1"},
    "bessel_y0": {"scipy": scipy.special.y0, "mkl": "Y0"},
    "bessel_y1": {"scipy": scipy.special.y1, "mkl": "Y1"},
    "spherical_bessel_j0": {
        "scipy": partial(scipy.special.spherical_jn, 0),
        "jax": lambda jax, x: jax.numpy.sinc(x / np.pi),
    },
    "airy_ai": {"scipy": lambda x: scipy.special.airy(x)[0]},
}
BENCHMARKS = [
    Benchmark(
        name=name,
        ours=value.ours,
        torch=getattr(torch.special, name),
        draw=value.inputs,
        hard={"tails": partial(value.inputs, hard=True)},
        over_torch={"float32": 8, "float64": 3},
        over_scipy={"float32": 2},
        over_mkl={"float32": 2} if "mkl" in _PEERS[name] else {},
        over_jax=2 if "jax" in _PEERS[name] else None,
        **_PEERS[name],
    )
    for name, (value, _) in PAIRS.items()
]


def demo() -> Jobs:
    """The diffraction pattern of a round aperture, on 1,000 by 1,000 pixels."""
    side = torch.linspace(-20, 20, 1000)
    radius = torch.hypot(side, side[:, None])

    def pattern(j1: Callable[[Tensor], Tensor]) -> Tensor:
        return (2 * j1(radius) / radius).square()

    return partial(pattern, package.bessel_j1), partial(pattern, torch.special.bessel_j1)

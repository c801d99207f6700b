"""The error bounds, references, benchmark input and demo of the modified Bessel functions."""

from dataclasses import replace
from functools import partial

import scipy.special
import torch
from torch import Tensor

import ops_multimodal_fusion_modified_bessel as plugin
from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, gradient

from . import _log_contract
from ._references import Bessel


def _ordinary(kind: str, count: int) -> Tensor:
    """On both sides of the split between series and far fits."""
    x = torch.randn(count, dtype=torch.float64) * 3
    return x if kind == "i" else x.abs() + 0.05


def _tails(bessel: Bessel, count: int) -> Tensor:
    """Tiny, or else large: the plain functions go just past their overflow or underflow."""
    spread = torch.rand(count, dtype=torch.float64)
    large = 8 * (1e8 if bessel.scaled else 94) ** spread
    size = torch.where(torch.rand(count) < 0.3, 1e-12**spread, large)
    return size if bessel.kind == "k" else size * torch.randn(count).sign()


def _value_and_slope(name: str, bessel: Bessel) -> tuple[Function, Function]:
    theirs, slope = getattr(torch.special, name), replace(bessel, slope=True)
    # The derivatives of these two follow from kernels; those of the rest leave the NPU at order 3.
    orders = 3 if name in ("i0", "modified_bessel_k0", "modified_bessel_k1") else 2
    value = Function(
        name=name,
        ours=getattr(plugin, name),
        torch=theirs,
        exact=bessel.exact,
        reference=bessel.reference,
        bound=lambda x, device: {"cpu": 6, "npu": 12}[device],
        draw=partial(_ordinary, bessel.kind),
        draw_hard=partial(_tails, bessel),
        orders=orders,
        npu_cycles=2,
        exhaustive=True,
    )
    return value, replace(
        value,
        name=f"{name} derivative",
        ours=getattr(torch.ops.ops_multimodal_fusion, f"_{name}_dx"),
        torch=gradient(theirs) if bessel.kind == "i" else None,
        exact=slope.exact,
        reference=slope.reference,
        bound=lambda x, device: {"cpu": 16, "npu": 32}[device],
        orders=orders - 1,
    )


_SCIPY_NAMES = {
    **{name: name for name in ("i0", "i1", "i0e", "i1e")},
    **{f"modified_bessel_k{order}": f"k{order}" for order in (0, 1)},
    **{f"scaled_modified_bessel_k{order}": f"k{order}e" for order in (0, 1)},
}
PAIRS = {
    name: _value_and_slope(name, Bessel(short[0], int(short[1]), short.endswith("e")))
    for name, short in _SCIPY_NAMES.items()
}
FUNCTIONS = [function for pair in PAIRS.values() for function in pair] + _log_contract.FUNCTIONS
OPINFO = {
    "i0": partial(PAIRS.get, "i0"),
    **{f"special.{name}": partial(PAIRS.get, name) for name in PAIRS if name != "i0"},
    **{f"special.modified_bessel_{name}": partial(PAIRS.get, name) for name in ("i0", "i1")},
}


def _benchmark(name: str) -> Benchmark:
    function = PAIRS[name][0]
    in_jax, in_mkl = name.startswith("i"), {"i0": "I0", "i1": "I1"}.get(name)
    return Benchmark(
        name=name,
        ours=function.ours,
        torch=getattr(torch.special, name),
        scipy=getattr(scipy.special, _SCIPY_NAMES[name]),
        jax=(lambda jax, x: getattr(jax.scipy.special, name)(x)) if in_jax else None,
        draw=function.inputs,
        hard={"tails": partial(function.inputs, hard=True)},
        mkl=in_mkl,
        over_torch={"float32": 2 if name == "i1e" else 8, "float64": 3},  # torch vectorises i1e
        over_mkl={"float32": 2} if in_mkl else {},
        over_scipy={"float32": 2},
        over_jax=2 if in_jax else None,
    )


BENCHMARKS = [_benchmark(name) for name in PAIRS] + _log_contract.BENCHMARKS


def demo() -> Jobs:
    """Matérn covariance of smoothness 1 between 569 tumours."""
    from sklearn.datasets import load_breast_cancer

    data = torch.Tensor(load_breast_cancer().data)
    points = (data - data.mean(0)) / data.std(0)
    r = (torch.cdist(points, points) / 4).clamp(min=1e-6)
    return (
        lambda: r * plugin.modified_bessel_k1(r),
        lambda: r * torch.special.modified_bessel_k1(r),
    )

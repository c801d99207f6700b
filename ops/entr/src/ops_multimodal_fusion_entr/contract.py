"""The error bounds, references, benchmark input and demo of entr and xlog1py."""

from dataclasses import replace
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, gradient, one_of

from . import entr, xlog1py

_OPERATORS = torch.ops.ops_multimodal_fusion


def _log1p(y: mp.mpf) -> mp.mpf:
    return mp.nan if y < -1 else y if mp.isinf(y) else mp.log1p(y)


def _exact_dy(x: mp.mpf, y: mp.mpf) -> mp.mpf:
    return x and (x * mp.inf if y == -1 else x / (1 + y))


def _reference_dx(x: Array, y: Array) -> Array:
    return np.select([np.isnan(x), (x == 0) & (y <= -1)], [x, 0], np.log1p(y))


def _probabilities(count: int) -> Tensor:
    return torch.rand(count, dtype=torch.float64) * 0.98 + 0.01


def _small(count: int) -> Tensor:
    return 2 ** (-40 * torch.rand(count, dtype=torch.float64))


def _hard(count: int) -> Tensor:
    """Zeros, tiny values, and both sides of the roots of entr and of its slope."""
    beside = 1 + _small(count) * torch.randn(count).sign()
    return one_of(torch.zeros_like(beside), _small(count) ** 3.7, beside, beside / np.e)


def _hard_pairs(count: int) -> tuple[Tensor, Tensor]:
    small = _small(count)
    return _hard(count), one_of(small, -small, small - 1, 1 / small)


def _by_jax(name: str, jax: Any, *inputs: Any) -> Any:
    return getattr(jax.scipy.special, name)(*inputs)


ENTR = Function(
    name="entr",
    ours=entr,
    torch=torch.special.entr,
    exact=lambda x: -mp.inf if x < 0 else x and -x * mp.log(x),
    reference=scipy.special.entr,
    bound=lambda *given: {"cpu": 3, "npu": 6}[given[-1]],
    draw=_probabilities,
    draw_hard=_hard,
    orders=2,
    npu_cycles=1.15,
    exhaustive=True,
)
ENTR_DERIVATIVE = replace(
    ENTR,
    name="entr derivative",
    ours=_OPERATORS._entr_dx,
    torch=gradient(torch.special.entr),
    exact=lambda x: mp.nan if x < 0 else -1 - mp.log(x),
    reference=lambda x: -1 - np.log(x),
    cancelling=lambda x, device: np.where((x > 0.1) & (x < 1), 1.0, 0.0),
    orders=1,
)
XLOG1PY = Function(
    name="xlog1py",
    ours=xlog1py,
    torch=torch.special.xlog1py,
    exact=lambda x, y: x and x * _log1p(y),
    reference=scipy.special.xlog1py,
    bound=lambda x, y, device: {"cpu": 4, "npu": 8}[device],
    draw=lambda count: (10 * _probabilities(count), 3 * _probabilities(count) - 1),
    draw_hard=_hard_pairs,
    npu_cycles=1.15,
)
XLOG1PY_DX = replace(
    XLOG1PY,
    name="xlog1py derivative in x",
    ours=_OPERATORS._xlog1py_dx,
    torch=gradient(torch.special.xlog1py, 0),
    exact=lambda x, y: 0 if x == 0 and y <= -1 else _log1p(y),
    reference=_reference_dx,
)
XLOG1PY_DY = replace(
    XLOG1PY,
    name="xlog1py derivative in y",
    ours=_OPERATORS._xlog1py_dy,
    torch=gradient(torch.special.xlog1py, 1),
    exact=_exact_dy,
    reference=lambda x, y: np.where((x == 0) & (y == -1), 0, x / (1 + y)),
)
FUNCTIONS = [ENTR, ENTR_DERIVATIVE, XLOG1PY, XLOG1PY_DX, XLOG1PY_DY]
OPINFO = {
    "special.entr": lambda: (ENTR, ENTR_DERIVATIVE),
    "special.xlog1py": lambda: (XLOG1PY, XLOG1PY_DX, XLOG1PY_DY),
}
BENCHMARKS = [
    Benchmark(
        name=function.name,
        ours=function.ours,
        torch=theirs,
        scipy=function.reference,
        jax=partial(_by_jax, function.name),
        draw=function.inputs,
        hard={"tails": partial(function.inputs, hard=True)},
        over_torch={"float32": 2, "float64": 1},
        over_jax=2,
    )
    for function, theirs in [(ENTR, torch.special.entr), (XLOG1PY, torch.special.xlog1py)]
]


def demo() -> Jobs:
    """Entropy of each of 1,797 handwritten digits' soft choice among 500 neighbours."""
    from sklearn.datasets import load_digits

    pixels = torch.Tensor(load_digits().data)
    choice = torch.softmax(-torch.cdist(pixels, pixels[:500]) / 4, 1)
    return lambda: entr(choice).sum(1), lambda: torch.special.entr(choice).sum(1)

"""The error bounds, references, benchmark input and demo of zeta."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, gradient, one_of

from . import zeta
from ._reference import Order, exact, reference

_OPERATORS = torch.ops.ops_multimodal_fusion


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _ordinary(count: int) -> tuple[Tensor, Tensor]:
    return _uniform(count, 1.25, 8), _uniform(count, 0.25, 12)


def _hard(count: int) -> tuple[Tensor, Tensor]:
    """Beside s = 1 and q = 1, at both ends of the range, and among the poles in q."""
    between = partial(_uniform, count)
    whole = (2 ** between(1, 8)).round()
    s = one_of(1 + 2 ** between(-23, 2), 2 ** between(0, 7), 2 ** between(0, 60), whole, whole)
    offset = 2 ** between(-24, -1) * between(-1, 1).sign()
    halves = between(0, 12).round() / 2
    ends = one_of(between(-155, -120), between(120, 135), between(-1080, -1015))
    return s, one_of(
        2 ** between(-6, 6),
        2 ** between(-40, 127),
        2 ** (-ends / s).clamp(max=1000),
        1 + offset,
        1 + between(-80, 80) / s.clamp(min=100),  # where a huge s leaves a result near 1
        halves,
        -halves,
        offset - halves,
        -(2 ** between(-10, 22)),
    )


def _bound(on_cpu: int, s: Array, q: Array, device: str) -> Array:
    """Below s = 1, where only the slope in q exists, a tiny s can offset a huge power of q."""
    offset = np.where(s < 1, np.nan_to_num(np.abs(np.log(q)), posinf=0), 0)
    return on_cpu * {"cpu": 1, "npu": 4}[device] + 4 * offset


def _cancelling(order: Order, s: Array, q: Array, device: str) -> Array:
    """The term of the nearest pole, where the others may have the other sign."""
    if order.in_s:
        return np.where((q > 0) & (q < 1) & (order.in_s == 1), -np.log(q) * q**-s, 0)
    distance = np.abs(q - np.round(q))
    odd = (q < 0) & (s % 2 == 1 - order.in_q) & (distance < 0.5)
    return np.where(odd, s**order.in_q * distance ** -(s + order.in_q), 0)


def _function(name: str, operator: str, order: Order, bound: int, cycles: float) -> Function:
    return Function(
        name=name,
        ours=getattr(_OPERATORS, operator),
        exact=partial(exact, order),
        reference=partial(reference, order),
        bound=partial(_bound, bound),
        bound_adds="4 |ln q| steps for s < 1, where only the slope in q exists",
        logarithmic=True,
        cancelling=partial(_cancelling, order),
        draw=_ordinary,
        draw_hard=_hard,
        orders=2 - order.in_s,
        npu_cycles=cycles,
    )


ZETA = replace(_function("zeta", "zeta", Order(), 16, 1.4), ours=zeta, torch=torch.special.zeta)
ZETA_DS = _function("zeta derivative in s", "_zeta_ds", Order(in_s=1), 64, 1.9)
ZETA_DS_DS = _function("zeta second derivative in s", "_zeta_ds_ds", Order(in_s=2), 128, 2.3)
ZETA_DQ = replace(
    _function("zeta derivative in q", "_zeta_dq", Order(in_q=1), 64, 1.45),
    torch=gradient(torch.special.zeta, 1),
)
FUNCTIONS = [ZETA, ZETA_DS, ZETA_DQ, ZETA_DS_DS]
OPINFO = {"special.zeta": lambda: (ZETA, ZETA_DS, ZETA_DQ)}
BENCHMARKS = [
    Benchmark(
        name="zeta",
        ours=zeta,
        torch=torch.special.zeta,
        scipy=scipy.special.zeta,
        jax=lambda jax, s, q: jax.scipy.special.zeta(s, q),
        draw=_ordinary,
        wrt=1,
        size=1 << 18,
        hard={"negative q": lambda count: (_uniform(count, 2, 8).round(), -_uniform(count, 0, 9))},
        over_torch={"float32": 8, "float64": 3},
        over_jax=2,
    )
]


def demo() -> Jobs:
    """Likelihood of 500 x 500 power laws, for the nonzero pixels of 1,797 handwritten digits."""
    from sklearn.datasets import load_digits

    pixels = torch.Tensor(load_digits().data)
    s, shift = torch.linspace(1.1, 6, 500)[:, None], torch.linspace(0, 20, 500)
    levels, counts = pixels[pixels > 0].unique(return_counts=True)
    energy = s * ((levels + shift[:, None]).log() @ (counts / counts.sum()))
    return (
        lambda: -energy - zeta(s, shift + 1).log(),
        lambda: -energy - torch.special.zeta(s, shift + 1).log(),
    )

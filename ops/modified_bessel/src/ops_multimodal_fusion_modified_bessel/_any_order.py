"""Derivatives from the third on, in float64.

The recurrences cancel, but in the integrals of DLMF 10.32.3 and 10.32.9 a derivative is only a
power of a factor. The integrands are smooth and even, so the midpoint rule converges exponentially.
"""

import math

import torch
from torch import Tensor


def _reach(n: int, a: Tensor) -> Tensor:
    """sin(t / 2) or sinh(t / 2), at the t beyond which the integrand is negligible."""
    return ((25 + 1.5 * n) / a).sqrt()


def _angles(n: int, a: Tensor) -> tuple[list[float], Tensor]:
    """The nodes as multiples of a step, and the step."""
    count = 32 + 2 * n
    return [k + 0.5 for k in range(count)], 2 * _reach(n, a).clamp(max=1).asin() / count


def _signed(right: Tensor, x: Tensor, parity: int) -> Tensor:
    return right * x.sign() if parity % 2 else right


def of_i1(x: Tensor, n: int) -> Tensor:
    a = x.abs().clamp(max=800)  # infinite from here on
    nodes, step = _angles(n, a)
    total = torch.zeros_like(a)
    for node in nodes:
        cosine = (node * step).cos()
        weight = (-2 * a * (node * step / 2).sin() ** 2).exp()
        if n % 2 == 0:  # an odd power integrates to zero, which would cancel for small x
            weight = torch.where(a < 1, weight * -(-a * cosine).expm1(), weight)
        total += cosine ** (n + 1) * weight
    return _signed(total * step / math.pi * (a / 2).exp() * (a / 2).exp(), x, n + 1)


def of_scaled_i(order: int, x: Tensor, n: int) -> Tensor:
    a = x.abs().clamp(max=1e300)
    nodes, step = _angles(n, a)
    total = torch.zeros_like(a)
    for node in nodes:
        fall = -2 * (node * step / 2).sin() ** 2
        total += fall**n * (a * fall).exp() * (1 + order * fall)
    return _signed(total * step / math.pi, x, n + order)


def of_scaled_k(order: int, x: Tensor, n: int) -> Tensor:
    a = x.abs().clamp(1e-300, 1e300)
    end, count = 2 * _reach(n, a).asinh(), 128 + 4 * n
    start = (end - 20).clamp(min=0)  # for small x, all the weight lies near the end
    step = (end - start) / count
    total = torch.zeros_like(a)
    for k in range(count):
        fall = -2 * ((start + (k + 0.5) * step) / 2).sinh() ** 2
        total += (fall * (a * fall / n).exp()) ** n * ((1 - order * fall) * step)
    return total.where(x >= 0, math.nan)

"""What the kernels do not take: complex or large matrices, and other devices."""

import math

import torch
from torch import Tensor

from ._derivatives import blocks, derivative, one_order_more

_DEGREE = 17  # enough for float64, at a norm of 1/2


def portable(a: Tensor, *directions: Tensor) -> Tensor:
    """The exponential, or its derivative along those directions."""
    if a.is_complex():
        n = a.shape[-1]
        found = derivative(*(blocks(x.real, -x.imag, x.imag) for x in (a, *directions)))
        return torch.complex(found[..., :n, :n], found[..., n:, :n])
    return one_order_more(portable, a, *directions) if directions else _scaled_and_squared(a)


def _scaled_and_squared(given: Tensor) -> Tensor:
    """kernel/squaring.h in float64. torch's own would round slow rates away."""
    a, n = given.double(), given.shape[-1]
    is_finite = a.isfinite().all(-1, keepdim=True).all(-2, keepdim=True)
    a = a.where(is_finite, 0)
    sizes = (a.abs() / n).sum(-1, keepdim=True).amax(-2, keepdim=True)
    counts = (sizes.log2() + math.log2(2 * n)).ceil().clamp(min=4)
    a, identity = a * (-counts).exp2(), torch.eye(n, dtype=a.dtype, device=a.device)
    x, square = a / _DEGREE, a @ a
    for k in range(_DEGREE - 2, 0, -2):
        x = (a + square @ (x + identity) / (k + 1)) / k
    excess, x = x.diagonal(0, -2, -1).unsqueeze(-2), x + identity
    errors, is_lost = torch.zeros_like(excess), ~is_finite
    for done in range(int(counts.max())):
        beside = x.masked_fill(identity > 0, 0)
        gained, square = (beside * beside.mT).sum(-2, keepdim=True), x @ x
        excess, own = excess * (excess + 2) + gained, square.diagonal(0, -2, -1).unsqueeze(-2)
        is_near_one = excess.abs() < 0.5
        own.copy_((excess + 1).where(is_near_one, own))
        excess, x = excess.where(is_near_one, own - 1), square.where(counts > done, x)
        errors = (errors * 2).maximum((gained.abs() * n).clamp(max=1))
        worst = (errors * (own.abs() * n).clamp(max=1)).amax(-1, keepdim=True)
        is_lost = is_lost | ((worst > 2.0**42) & (counts > done))
    return x.masked_fill(is_lost, torch.nan).to(given.dtype)

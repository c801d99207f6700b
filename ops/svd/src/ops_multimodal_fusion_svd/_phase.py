"""The check that a loss does not depend on the arbitrary phase of a complex singular vector."""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Operator


def _fake(x: Tensor, y: Tensor) -> Tensor:
    return x.new_empty(torch.broadcast_shapes(x.shape, y.shape))


def _phase_checked(x: Tensor, y: Tensor) -> Tensor:
    """x + y, for x = Uᴴ gU and y = Vᴴ gV. As an operator it can read them under vmap and compile.

    The imaginary diagonal of the sum is the loss's slope along the phase of each pair of vectors.
    """
    total = _fake(x, y).copy_(x + y)
    if total.numel() > 0:
        slopes = total.diagonal(0, -2, -1).imag.abs()
        allowed = 0.01 * (1 + (x.abs() + y.abs()).amax((-2, -1)).unsqueeze(-1))
        if (slopes > allowed).any():
            raise RuntimeError(
                "svd: complex singular vectors are defined only up to a phase e^{i phi}, so a loss "
                f"must not depend on it, got a slope of {slopes.max().item():.3g} along that phase"
            )
    return total


def _sum_forward(saved: tuple[Any, ...], dx: Tensor | None, dy: Tensor | None) -> Tensor:
    x, y = saved
    return (torch.zeros_like(x) if dx is None else dx) + (torch.zeros_like(y) if dy is None else dy)


OPERATOR = Operator(
    schema="_svd_phase_checked(Tensor x, Tensor y) -> Tensor",
    compute=_phase_checked,
    fake=_fake,
    derivative=Derivative(
        save=lambda arguments, _: arguments,
        backward=lambda saved, gradient: tuple(gradient.sum_to_size(x.shape) for x in saved),
        forward=_sum_forward,
    ),
    core_dims=2,
)

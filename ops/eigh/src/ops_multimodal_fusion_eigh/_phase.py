"""The check that a loss does not depend on the arbitrary phase of a complex eigenvector."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Operator


def _phase_checked(x: Tensor) -> Tensor:
    """A copy of X, whose imaginary diagonal is the loss's slope along each vector's phase.

    As an operator it can read X under vmap and compile.
    """
    if x.numel() > 0:
        slopes = x.diagonal(0, -2, -1).imag.abs()
        if (slopes > 0.01 * (1 + x.abs().amax(-2))).any():
            raise RuntimeError(
                "eigh: a loss must not depend on the phase of a complex eigenvector, which is "
                f"arbitrary, got a slope of {slopes.max().item():.3g} along it"
            )
    return torch.empty_like(x).copy_(x)


OPERATOR = Operator(
    schema="_eigh_phase_checked(Tensor x) -> Tensor",
    compute=_phase_checked,
    fake=torch.empty_like,
    derivative=Derivative(
        save=lambda *_: (),
        backward=lambda _, gradient: (gradient,),
        forward=lambda _, dx: dx.clone(),
    ),
    core_dims=2,
)

"""The matrix_exp plugin of ops_multimodal_fusion."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Solvers

from . import _derivatives
from ._portable import portable

__all__ = ["matrix_exp"]
_solvers = Solvers(__name__)
_MAX_ORDER = _solvers.constants["max_order"]


def matrix_exp(a: Tensor) -> Tensor:
    """The exponential I + a + a²/2 + ... of each matrix in the last two dimensions.

    As `torch.linalg.matrix_exp`, but slow rates keep their digits beside large entries. A matrix
    that is not finite gives NaN in its own result only.
    """
    return torch.ops.ops_multimodal_fusion.matrix_exp(a)


def _why_it_is_torchs(a: Tensor) -> str | None:
    shape = a.shape
    fits = len(shape) > 1 and 0 < shape[-1] <= _MAX_ORDER and shape[-2] == shape[-1]
    has_type = a.dtype is torch.float32 or (a.dtype is torch.float64 and a.is_cpu)
    return None if fits and has_type and _solvers.native.serves(a) else "it is declined"


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a = torch.tensor([[0.0, 1.0], [-1.0, 0.0]])
    return matrix_exp(a.to(device))[0], [math.cos(1), math.sin(1)]


omf_plugin = _solvers.hook(
    _solvers.operator(
        "matrix_exp", function=matrix_exp, portable=portable, derivative=_derivatives.RULES
    ),
    _solvers.operator(
        "_matrix_exp_first",
        portable=portable,
        derivative=_derivatives.RULES,
        reported_as="matrix_exp",
    ),
    _solvers.operator(
        "_matrix_exp_second",
        portable=portable,
        derivative=_derivatives.RULES,
        reported_as="matrix_exp",
    ),
    routes=[
        replace(
            _solvers.route("linalg_matrix_exp"),
            derivative=_derivatives.RULES,
            saves=("self",),
            refusal=_why_it_is_torchs,
        )
    ],
    self_test=_self_test,
)

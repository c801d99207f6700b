"""The typed functions that users call."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices

if TYPE_CHECKING:  # torch's stubs lack this type

    class _SignAndLogarithm(NamedTuple):
        sign: Tensor
        logabsdet: Tensor
else:
    _SignAndLogarithm = torch.return_types.linalg_slogdet


def det(a: Tensor) -> Tensor:
    """The determinant of each matrix in the last two dimensions.

    It overflows only if the result does. Its derivatives are right at singular matrices too.
    """
    return torch.ops.ops_multimodal_fusion.det(a)


@matrices.scripted_as_operator
def slogdet(a: Tensor) -> _SignAndLogarithm:
    """The named tuple (sign, logabsdet) of each determinant. A singular matrix gives (0, -inf)."""
    sign, logabsdet = torch.ops.ops_multimodal_fusion.slogdet(a)
    return _SignAndLogarithm((sign, logabsdet))  # type: ignore[arg-type, call-arg]


def inv(a: Tensor) -> Tensor:
    """The inverse of each matrix in the last two dimensions.

    A matrix that is singular or not finite gives inf or NaN in its own result, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.inv(a)


def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x with a @ x = b, for batches that broadcast.

    As in `torch.linalg.solve`, b holds vectors if it has one dimension, or a's shape without the
    last. A matrix that is singular or not finite gives inf or NaN in its own result, and raises no
    error.
    """
    return torch.ops.ops_multimodal_fusion.solve(a, b)

"""The typed functions that users call."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, selection

if TYPE_CHECKING:  # torch's stubs lack this type

    class _Result(NamedTuple):
        U: Tensor
        S: Tensor
        Vh: Tensor
else:
    _Result = torch.return_types.linalg_svd


@matrices.scripted_as_operator
def svd(a: Tensor, full_matrices: bool = True, select: slice | None = None) -> _Result:
    """The named tuple (U, S, Vh) with a = U diag(S) Vh, for each matrix in the last two dimensions.

    Shapes and conventions are those of `torch.linalg.svd`. A matrix that holds NaN or inf gives
    NaN in its own outputs only. float16 and bfloat16 are computed in float32.

    `select` keeps a slice of S with just those columns of U and rows of Vh, whatever
    `full_matrices` is: `slice(1)` keeps the largest. Their derivatives are right whatever ties or
    zeros lie among the other values.
    """
    bounds = selection.bounds_of("svd", select)
    u, s, vh = torch.ops.ops_multimodal_fusion.svd.default(a, full_matrices, bounds)
    return _Result((u, s, vh))  # type: ignore[arg-type, call-arg]


@matrices.scripted_as_operator
def svdvals(a: Tensor) -> Tensor:
    """The singular values of each matrix in the last two dimensions, largest first."""
    return torch.ops.ops_multimodal_fusion.svdvals.default(a)


@matrices.scripted_as_operator
def nearest_rotation(a: Tensor) -> Tensor:
    """For each real square matrix, the closest orthogonal one with determinant +1.

    Distance is the Frobenius norm. The derivative is finite wherever the answer is unique, which
    includes every rotation. Elsewhere the value is one valid answer, and the derivative is NaN.
    A matrix that holds NaN or inf gives NaN in its own result only.
    """
    return torch.ops.ops_multimodal_fusion.nearest_rotation.default(a)

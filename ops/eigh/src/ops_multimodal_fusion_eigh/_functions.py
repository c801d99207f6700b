"""The typed functions that users call."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, selection

if TYPE_CHECKING:  # torch's stubs lack this type

    class _Result(NamedTuple):
        eigenvalues: Tensor
        eigenvectors: Tensor
else:
    _Result = torch.return_types.linalg_eigh


@matrices.scripted_as_operator
def eigh(a: Tensor, UPLO: str = "L", select: slice | None = None) -> _Result:
    """Rising eigenvalues w and eigenvectors V, with a = V diag(w) Vᴴ in the last two dimensions.

    As in `torch.linalg.eigh`, only the lower triangle is read, or with UPLO="U" the upper one. NaN
    or inf there gives NaN in that matrix's results only. Half types are computed in float32.

    `select` keeps a slice of w and those columns of V, as `slice(1)` keeps the least. Their
    derivatives are right whatever ties lie among the other values.
    """
    bounds = selection.bounds_of("eigh", select)
    values, vectors = torch.ops.ops_multimodal_fusion.eigh.default(a, UPLO, bounds)
    return _Result((values, vectors))  # type: ignore[arg-type, call-arg]


@matrices.scripted_as_operator
def eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    """The rising eigenvalues of each symmetric or Hermitian matrix, as `eigh` gives them."""
    return torch.ops.ops_multimodal_fusion.eigvalsh.default(a, UPLO)

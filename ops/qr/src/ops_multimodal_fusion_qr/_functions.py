"""The typed functions that users call."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices

if TYPE_CHECKING:  # torch's stubs lack this type

    class _Factors(NamedTuple):
        Q: Tensor
        R: Tensor
else:
    _Factors = torch.return_types.linalg_qr


@matrices.scripted_as_operator
def qr(a: Tensor, mode: str = "reduced") -> _Factors:
    """The named tuple (Q, R) with a = Q R, for each matrix in the last two dimensions.

    The shapes, the signs and the modes "reduced", "complete" and "r" are those of
    `torch.linalg.qr`. Unlike there, mode "r" has derivatives too.
    """
    q, r = torch.ops.ops_multimodal_fusion.qr(a, mode)
    return _Factors((q, r))  # type: ignore[arg-type, call-arg]


def lstsq(a: Tensor, b: Tensor, rcond: float | None = None) -> Tensor:
    """The shortest x that minimises |a @ x - b|, for batches that broadcast.

    b holds vectors if it has one dimension, or a's shape without the last. As in
    `torch.linalg.lstsq`, what lies below `rcond` times a's norm counts as zero, and the default is
    eps times a's longer side. Input that is not finite gives NaN in its own result only.
    """
    return torch.ops.ops_multimodal_fusion.lstsq(a, b, rcond)

"""The typed function that users call."""

import torch
from torch import Tensor


def cholesky(a: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L with a = L Lᴴ, for each matrix in the last two dimensions.

    With `upper`, Lᴴ. As in `torch.linalg.cholesky`, only that triangle of `a` is read. A matrix
    that is not finite and positive definite gives NaN in its own result only, and raises no error.
    """
    return torch.ops.ops_multimodal_fusion.cholesky(a, upper)

"""How the contracts of solvers measure a solution."""

import numpy as np
import torch
from torch import Tensor


def backward_error(a: Tensor, x: Tensor, b: Tensor, squared: bool = False) -> Tensor:
    """Each system's worst ‖b - a x‖ / (‖a‖ ‖x‖) of any column, in 1-norms, as in LAPACK's tests.

    If `squared`, the matrix is a aᵀ. Long doubles have the range for products of any entries.
    """
    wide_a, wide_x, wide_b = (t.cpu().double().numpy().astype(np.longdouble) for t in (a, x, b))
    wide_a = wide_a @ wide_a.swapaxes(-1, -2) if squared else wide_a
    size = np.abs(wide_a).sum(-2).max(-1, keepdims=True) * np.abs(wide_x).sum(-2)
    return torch.tensor((np.abs(wide_b - wide_a @ wide_x).sum(-2) / size).max(-1).astype(float))

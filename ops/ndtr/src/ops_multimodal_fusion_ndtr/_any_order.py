"""The derivatives of erfcx obey f[k + 1] = 2 x f[k] + 2 k f[k - 1], which cancels for large x."""

import math

import torch
from torch import Tensor


def erfcx_derivative(x: Tensor, n: int) -> Tensor:
    value = torch.ops.ops_multimodal_fusion.erfcx(x)
    before, result = value, 2 * x * value - 2 / math.sqrt(math.pi)
    for k in range(1, n):
        before, result = result, 2 * (x * result + k * before)
    # Up to here that loses 8 bits. From here, run downwards, it forgets its start in 60 n steps.
    far = x > 2 / math.sqrt(n)
    if far.any():
        a, product = x[far], value[far]
        ratio = torch.zeros_like(a)  # f[k] / f[k - 1]
        for k in range(60 * n, 0, -1):
            ratio = k / (ratio / 2 - a)
            if k <= n:
                product = product * ratio
        result[far] = product
    return result

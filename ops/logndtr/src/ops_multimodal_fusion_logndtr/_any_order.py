"""The derivatives of log Phi from the third on."""

import math

import torch
from torch import Tensor


def logndtr_derivative(x: Tensor, n: int) -> Tensor:
    result = _from_the_slope(x.clamp(max=50), n)  # from there all are 0
    # Down to here that loses about 9 bits. From here the fraction converges in 60 n steps.
    far = x < -3 / math.sqrt(n)
    if far.any():
        result[far] = _cumulant(-x[far].clamp(min=-1e150), n)
    return result


def _from_the_slope(x: Tensor, n: int) -> Tensor:
    """The slope f obeys f' = -x f - f^2, to which Leibniz's rule is applied."""
    f = [torch.ops.ops_multimodal_fusion._logndtr_dx(x)]
    for k in range(n - 1):
        of_square = sum(float(math.comb(k, j)) * f[j] * f[k - j] for j in range(k + 1))
        f.append(-(x * f[k] + k * f[k - 1] + of_square))
    return f[-1]


def _cumulant(a: Tensor, n: int) -> Tensor:
    """The n-th of the density exp(-a t - t^2 / 2) on t > 0, which is that derivative at -a."""
    ratios = [torch.zeros_like(a)]  # of each moment to the last, by Laplace's continued fraction
    for k in range(60 * n, 0, -1):
        ratios = [k / (a + ratios[0]), *ratios[: n - 1]]
    mean = ratios[0]
    moments, cumulants = [torch.ones_like(a)], list[Tensor]()  # in units of the mean
    for k, ratio in enumerate(ratios):
        moments.append(moments[-1] * (ratio / mean))
        lower = (float(math.comb(k, j)) * c * moments[k - j] for j, c in enumerate(cumulants))
        cumulants.append(moments[-1] - sum(lower))
    return cumulants[-1] * mean**n

"""Normal variables truncated far in a tail: sampled by inverting the CDF, then fitted.

The windows hold down to 1e-89 of the distribution, so in float32 only logarithms can describe them.
"""

import argparse
import math

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.stats import truncnorm
from torch import Tensor

import ops_multimodal_fusion as omf

MEAN, SAMPLES = 50.0, 4096  # the deviation is 1
WINDOWS = [(-math.inf, 44.0), (39.5, 40.0), (34.0, 35.0), (-math.inf, 30.0)]


def load() -> tuple[Tensor, Tensor, Tensor]:
    """Each window's ends, and a column of uniform numbers in (0, 1] for each."""
    lower, upper = torch.tensor(WINDOWS).T.contiguous()
    seeded = torch.Generator().manual_seed(0)
    return lower, upper, 1 - torch.rand(SAMPLES, len(WINDOWS), generator=seeded)


def sample(lower: Tensor, upper: Tensor, uniform: Tensor) -> Tensor:
    """Of the standard normal. For a window far above zero, sample its mirror image."""
    log_share = uniform.log() + omf.logndtr_interval(lower, upper)
    return omf.ndtri_exp(torch.logaddexp(omf.logndtr(lower), log_share))


def solve(lower: Tensor, upper: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """Each window's average sample, and the maximum-likelihood mean before truncation."""
    x = MEAN + sample(lower - MEAN, upper - MEAN, uniform)
    average = upper + (x - upper).mean(0)  # the fit magnifies this sum's rounding 400 times

    def loss(mean: Tensor) -> Tensor:
        return ((average - mean) ** 2 / 2 + omf.logndtr_interval(lower - mean, upper - mean)).sum()

    slope = torch.func.grad(loss)
    curvature = torch.func.grad(lambda mean: slope(mean).sum())  # the windows are independent

    mean = average
    for _ in range(12):  # a test for convergence would make the host wait for the device
        mean = mean - slope(mean) / curvature(mean)
    return average, mean


def reference(lower: Tensor, upper: Tensor, uniform: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """At the fit, the truncated distribution has the samples' average."""
    lows, highs = lower.double().numpy(), upper.double().numpy()
    averages = MEAN + truncnorm.ppf(uniform.double().numpy(), lows - MEAN, highs - MEAN).mean(0)

    def fit(low: float, high: float, average: float) -> float:
        return brentq(lambda m: m + truncnorm.mean(low - m, high - m) - average, 45, 55)

    return averages, np.array(list(map(fit, lows, highs, averages)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    data = load()
    average, mean = solve(*(tensor.to(device) for tensor in data))
    expected_average, expected_mean = reference(*data)

    print(f"{'window':14}{'average':>13}{'SciPy':>13}{'fitted mean':>13}{'SciPy':>13}")
    columns = average.tolist(), expected_average, mean.tolist(), expected_mean
    for (low, high), *row in zip(WINDOWS, *columns, strict=True):
        print(f"{f'{low:g} to {high:g}':14}" + "".join(f"{value:13.5f}" for value in row))


if __name__ == "__main__":
    main()

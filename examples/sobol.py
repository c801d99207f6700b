"""Quasi-Monte Carlo: `ndtri` turns Sobol points into the normal steps of a price path.

The integral is the price of a call on the path's geometric mean, which has a closed form.
"""

import argparse
import math

import numpy as np
import torch
from scipy.stats import norm
from torch import Tensor

import ops_multimodal_fusion as omf

SPOT, RATE, VOLATILITY = 100.0, 0.05, 0.2
DATES, PATHS = 12, 2**16  # a year of months; Sobol points are balanced at powers of two
DRIFT = RATE - VOLATILITY**2 / 2


def load() -> tuple[Tensor, Tensor]:
    """Points in the unit cube, and the strike prices."""
    points = torch.quasirandom.SobolEngine(DATES).draw(PATHS)
    # The first point is 0, where ndtri is -inf, so each moves to the middle of its cell.
    return points + 0.5 / PATHS, torch.tensor([80.0, 90.0, 100.0, 110.0])


def solve(points: Tensor, strikes: Tensor) -> tuple[Tensor]:
    """The option's price at each strike."""
    steps = DRIFT / DATES + VOLATILITY / math.sqrt(DATES) * omf.ndtri(points)
    geometric_mean = SPOT * steps.cumsum(-1).mean(-1).exp()
    payoff = (geometric_mean - strikes[:, None]).clamp(min=0)
    return (math.exp(-RATE) * payoff.mean(-1),)


def reference(_points: Tensor, strikes: Tensor) -> tuple[np.ndarray]:
    """The geometric mean is log-normal, so Black's formula applies."""
    strike = strikes.double().numpy()
    mean = math.log(SPOT) + DRIFT * (DATES + 1) / (2 * DATES)
    deviation = VOLATILITY * math.sqrt((DATES + 1) * (2 * DATES + 1) / 6) / DATES
    forward = math.exp(mean + deviation**2 / 2)
    d = (mean - np.log(strike)) / deviation
    return (math.exp(-RATE) * (forward * norm.cdf(d + deviation) - strike * norm.cdf(d)),)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    points, strikes = load()
    (prices,) = solve(points.to(device), strikes.to(device))
    (expected,) = reference(points, strikes)

    print(f"strike{'Sobol':>13}{'closed form':>13}")
    for strike, ours, exact in zip(strikes.tolist(), prices.tolist(), expected, strict=True):
        print(f"{strike:6.0f}{ours:13.4f}{exact:13.4f}")


if __name__ == "__main__":
    main()

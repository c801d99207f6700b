"""Student's t: `stdtr` gives p-values, and autograd their slopes in the degrees of freedom.

Welch's tests compare two kinds of wine in 13 measurements. Their degrees of freedom are estimates,
and not whole numbers, so the slope says how much each p-value depends on that estimate.
"""

import argparse

import numpy as np
import torch
from scipy import integrate, special, stats
from sklearn.datasets import load_wine
from torch import Tensor

import ops_multimodal_fusion as omf


def load() -> tuple[Tensor, Tensor]:
    """Each test's statistic and degrees of freedom."""
    measured, kind = load_wine(return_X_y=True)
    tests = stats.ttest_ind(measured[kind == 1], measured[kind == 2], equal_var=False)
    return torch.tensor(tests.statistic).float(), torch.tensor(tests.df).float()


def solve(t: Tensor, freedom: Tensor) -> tuple[Tensor, Tensor]:
    """The logarithm of each two-sided p-value, and its slope in the degrees of freedom."""
    freedom = freedom.detach().requires_grad_()
    log_p = (2 * omf.stdtr(freedom, -t.abs())).log()
    (slope,) = torch.autograd.grad(log_p, freedom, torch.ones_like(t))
    return log_p.detach(), slope


def reference(t: Tensor, freedom: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Quadrature over the tail: of the density, and of its derivative in the degrees of freedom."""
    size, n = t.abs().double().numpy(), freedom.double().numpy()

    def integrands(beyond: float) -> np.ndarray:
        square = (size + beyond) ** 2
        score = special.digamma((n + 1) / 2) - special.digamma(n / 2) - np.log1p(square / n)
        score = (score + (square - 1) / (n + square)) / 2
        density = stats.t.pdf(size + beyond, n) / stats.t.pdf(size, n)
        return np.stack([density, density * score])

    (tail, slope), _ = integrate.quad_vec(integrands, 0, np.inf)
    return np.log(2 * tail) + stats.t.logpdf(size, n), slope / tail


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    t, freedom = load()
    log_p, slope = solve(t.to(device), freedom.to(device))
    exact_log_p, exact_slope = reference(t, freedom)

    titles = "t", "freedom", "log p", "quadrature", "slope", "quadrature"
    print("".join(f"{title:>12}" for title in titles))
    columns = t, freedom, log_p.cpu(), exact_log_p, slope.cpu(), exact_slope
    for row in zip(*columns, strict=True):
        print("".join(f"{number:12.6f}" for number in row))


if __name__ == "__main__":
    main()

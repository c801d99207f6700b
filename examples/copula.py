"""A Student's t copula, fitted by maximum likelihood through the slope of `stdtrit` in its freedom.

The fit sees only the ranks of two series of returns. `stdtr` then gives their tail dependence: the
chance that one crashes, given that the other does. A normal copula would put that at zero.
"""

import argparse

import numpy as np
import torch
from scipy import optimize, stats
from torch import Tensor

import ops_multimodal_fusion as omf

FREEDOM, CORRELATION, DAYS = 4.0, 0.6, 1000


def load() -> tuple[Tensor, Tensor]:
    """Each series' ranks, scaled into (0, 1)."""
    market = stats.multivariate_t(shape=[[1, CORRELATION], [CORRELATION, 1]], df=FREEDOM, seed=0)
    first, second = stats.rankdata(market.rvs(DAYS), axis=0).T / (DAYS + 1)
    return torch.tensor(first).float(), torch.tensor(second).float()


def log_density(u: Tensor, v: Tensor, freedom: Tensor, correlation: Tensor) -> Tensor:
    """The bivariate t density at the two quantiles, over the densities of its margins."""
    x, y = omf.stdtrit(freedom, u), omf.stdtrit(freedom, v)
    half, rest = freedom / 2, 1 - correlation * correlation
    scale = 2 * (omf.lgamma(half) - omf.lgamma(half + 0.5)) + half.log() - rest.log() / 2
    joint = ((x * x - 2 * correlation * x * y + y * y) / (rest * freedom)).log1p()
    margins = (x * x / freedom).log1p() + (y * y / freedom).log1p()
    return scale - (half + 1) * joint + (half + 0.5) * margins


def solve(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The degrees of freedom, the correlation and the tail dependence."""
    freedom, correlation = u.new_full((), 3), u.new_full((), 0.5)
    for _ in range(8):  # a test for convergence would make the host wait for the device
        # A copy for each day gives that day's scores. Their products stand in for the Hessian.
        daily = [x.expand_as(u).requires_grad_() for x in (freedom, correlation)]
        f, c = torch.autograd.grad(log_density(u, v, *daily), daily, torch.ones_like(u))
        ff, fc, cc = (f * f).sum(), (f * c).sum(), (c * c).sum()
        determinant = ff * cc - fc * fc
        freedom = freedom + (cc * f.sum() - fc * c.sum()) / determinant
        correlation = correlation + (ff * c.sum() - fc * f.sum()) / determinant

    distance = ((freedom + 1) * (1 - correlation) / (1 + correlation)).sqrt()
    return freedom, correlation, 2 * omf.stdtr(freedom + 1, -distance)


def reference(u: Tensor, v: Tensor) -> tuple[np.ndarray, ...]:
    """SciPy's densities and a search with no derivatives. The tail dependence is taken far out."""
    ranks = torch.stack([u, v], -1).double().numpy()

    def loss(parameters: np.ndarray) -> float:
        n, r = parameters
        x = stats.t.ppf(ranks, n)
        joint = stats.multivariate_t.logpdf(x, shape=[[1, r], [r, 1]], df=n)
        return stats.t.logpdf(x, n).sum() - joint.sum()

    n, r = optimize.minimize(loss, [3, 0.5], method="Nelder-Mead", options={"xatol": 1e-6}).x
    crash = stats.t.ppf(1e-20, n)
    other = stats.t(n + 1, loc=r * crash, scale=np.sqrt((n + crash**2) * (1 - r * r) / (n + 1)))
    return tuple(map(np.array, (n, r, 2 * other.cdf(crash))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    data = load()
    found = solve(*(tensor.to(device) for tensor in data))

    print(f"{'':18}{'fitted':>10}{'SciPy':>10}")
    titles = "degrees of freedom", "correlation", "tail dependence"
    for title, ours, expected in zip(titles, found, reference(*data), strict=True):
        print(f"{title:18}{ours.item():10.5f}{expected:10.5f}")


if __name__ == "__main__":
    main()

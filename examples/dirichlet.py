"""Ten Dirichlet fits at once by Newton's method, with digamma and trigamma.

Each models how one handwritten digit shares its ink among the four quadrants of the image.
Data: E. Alpaydin and C. Kaynak's digits, from the UCI repository, as scikit-learn ships them.
"""

import argparse

import numpy as np
import torch
from scipy import optimize, stats
from sklearn.datasets import load_digits
from torch import Tensor

import ops_multimodal_fusion as omf


def load() -> tuple[Tensor]:
    """Shares that sum to 1, shaped (digit, image, quadrant)."""
    digits = load_digits()
    images = np.stack([digits.images[digits.target == digit][:170] for digit in range(10)])
    ink = torch.tensor(images).float().reshape(10, -1, 2, 4, 2, 4).sum((3, 5)).flatten(2)
    ink += 1  # a blank quadrant would have no logarithm
    return (ink / ink.sum(-1, keepdim=True),)


def solve(shares: Tensor) -> tuple[Tensor]:
    """The maximum-likelihood concentrations, shaped (digit, quadrant)."""
    mean_log = shares.log().mean(1)
    alpha = shares.mean(1)  # far below the answer, from where the steps stay positive
    for _ in range(15):
        total = alpha.sum(-1, keepdim=True)
        gradient = omf.polygamma_any(total, 0) - omf.polygamma_any(alpha, 0) + mean_log
        # The Hessian is shared - diag(own), which Sherman and Morrison's formula inverts.
        own, shared = omf.polygamma(alpha, 1), omf.polygamma(total, 1)
        denominator = 1 / shared - (1 / own).sum(-1, keepdim=True)
        correction = (gradient / own).sum(-1, keepdim=True) / denominator
        alpha = alpha + (gradient + correction) / own
    return (alpha,)


def reference(shares: Tensor) -> tuple[np.ndarray]:
    """SciPy's own density, maximised in float64 with no formula for its derivatives."""

    def loss(log_alpha: np.ndarray, sample: np.ndarray) -> float:
        # SciPy derives the last share, so that they sum to 1 in float64 too.
        return -stats.dirichlet.logpdf(sample.T[:-1], np.exp(log_alpha)).mean()

    fits = [
        optimize.minimize(loss, np.zeros(4), (sample,), jac="3-point", tol=1e-7)
        for sample in shares.double().numpy()
    ]
    return (np.exp([fit.x for fit in fits]),)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    (shares,) = load()
    (alpha,) = solve(shares.to(device))
    (expected,) = reference(shares)

    print(f"digit{'concentrations':>32}{'SciPy':>36}")
    for digit, rows in enumerate(zip(alpha.tolist(), expected, strict=True)):
        ours, theirs = ("".join(f"{value:8.2f}" for value in row) for row in rows)
        print(f"{digit:5}{ours}   |{theirs}")


if __name__ == "__main__":
    main()

"""Six von Mises-Fisher fits in 512 dimensions, by maximum likelihood through log I of order 255.

The samples are SciPy's, from widely spread to tightly clustered. At both ends I itself is far
outside float32's range.
"""

import argparse
import math

import numpy as np
import torch
from scipy import integrate, optimize, stats
from torch import Tensor

import ops_multimodal_fusion as omf

DIMENSIONS = 512
CONCENTRATIONS = [50, 100, 200, 500, 2000, 5000]


def load() -> tuple[Tensor]:
    """Unit vectors, shaped (cluster, sample, dimension)."""
    random = np.random.default_rng(0)
    centre = stats.uniform_direction.rvs(DIMENSIONS, random_state=random)
    clusters = [stats.vonmises_fisher(centre, kappa).rvs(400, random) for kappa in CONCENTRATIONS]
    return (torch.tensor(np.stack(clusters)).float(),)


def log_normaliser(kappa: Tensor) -> Tensor:
    """The logarithm of the integral of exp(kappa cos(angle)) over the sphere."""
    order = DIMENSIONS / 2 - 1
    log_bessel = omf.log_bessel_i(order, kappa)
    return log_bessel - order * kappa.log() + DIMENSIONS / 2 * math.log(2 * math.pi)


def solve(directions: Tensor) -> tuple[Tensor, Tensor]:
    """Each cluster's concentration, and its mean log-likelihood."""
    length = directions.mean(1).square().sum(-1).sqrt()
    # At the maximum, the normaliser's slope is that length. Near there it grows at this rate.
    kappa = length * DIMENSIONS / (1 - length * length)
    rate = length / kappa * (1 - length * length) / (1 + length * length)
    for _ in range(4):
        (slope,) = torch.autograd.grad(log_normaliser(kappa.requires_grad_()).sum(), kappa)
        kappa = kappa.detach() + (length - slope) / rate
    return kappa, kappa * length - log_normaliser(kappa)


def reference(directions: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """With no Bessel function: the density of the angle to the centre, integrated in float64."""
    angle = np.linspace(0, np.pi, 2001)[1:-1]
    log_equator = math.log(2) + (DIMENSIONS - 1) / 2 * math.log(math.pi)
    log_equator -= math.lgamma((DIMENSIONS - 1) / 2)

    def loss(kappa: float, length: float) -> float:
        exponent = kappa * (np.cos(angle) - length) + (DIMENSIONS - 2) * np.log(np.sin(angle))
        area = integrate.trapezoid(np.exp(exponent - exponent.max()), angle)
        return math.log(area) + exponent.max() + log_equator

    lengths = np.linalg.norm(directions.double().numpy().mean(1), axis=-1)
    fits = [optimize.minimize_scalar(loss, bounds=(1, 1e4), args=(length,)) for length in lengths]
    return np.array([fit.x for fit in fits]), np.array([-fit.fun for fit in fits])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    device = parser.parse_args().device

    (directions,) = load()
    kappa, likelihood = (result.tolist() for result in solve(directions.to(device)))
    expected_kappa, expected_likelihood = reference(directions)

    print(f"drawn at{'fitted':>12}{'quadrature':>12}{'log-likelihood':>16}{'quadrature':>12}")
    rows = zip(CONCENTRATIONS, kappa, expected_kappa, likelihood, expected_likelihood, strict=True)
    for row in rows:
        print("{:8}{:12.2f}{:12.2f}{:16.3f}{:12.3f}".format(*row))


if __name__ == "__main__":
    main()

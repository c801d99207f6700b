"""Least squares for many curves or voxels at once, and a mixture model."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import MultivariateNormal
from torch.nn.functional import normalize, pad

from . import Step


def _peak(parameters: Tensor, x: Tensor) -> Tensor:
    """A Gaussian on a background."""
    height, centre, width, background = parameters[..., None].unbind(1)
    return height * torch.exp(-0.5 * ((x - centre) / width) ** 2) + background


def _jacobian_of_peak(parameters: Tensor, x: Tensor) -> Tensor:
    height, centre, width, _ = parameters[..., None].unbind(1)
    z = (x - centre) / width
    bell = torch.exp(-0.5 * z * z)
    slope = height * bell * z / width
    return torch.stack([bell, slope, slope * z, torch.ones_like(z)], 2)


def levenberg_marquardt(curves: int, device: str) -> Step:
    """Eight steps on 24 samples of each peak. The damping is four more rows of the system."""
    x, guess = torch.linspace(-3, 3, 24), torch.tensor([2.0, 0.0, 1.0, 0.5])
    truth = guess + torch.empty(curves, 4).uniform_(-0.4, 0.4)
    y = (_peak(truth, x) + 0.02 * torch.randn(curves, 24)).to(device)
    x, guess, eye = x.to(device), guess.to(device), torch.eye(4, device=device)

    def fit() -> Sequence[Tensor]:
        parameters, damping = guess.repeat(curves, 1), torch.ones(curves, 1, device=device)
        for _ in range(8):
            residual, jacobian = y - _peak(parameters, x), _jacobian_of_peak(parameters, x)
            system = torch.cat([jacobian, damping.sqrt()[..., None] * eye], 1)
            right = torch.cat([residual, torch.zeros_like(parameters)], 1)
            trial = parameters + torch.linalg.lstsq(system, right[..., None]).solution[..., 0]
            left = y - _peak(trial, x)
            is_better = left.square().sum(1, keepdim=True) < residual.square().sum(1, keepdim=True)
            parameters = torch.where(is_better, trial, parameters)
            damping = torch.where(is_better, damping / 5, damping * 5)
        return [parameters]

    return fit


def diffusion_tensors(voxels: int, device: str) -> Step:
    """Weighted least squares on the logarithms of one plain image and 32 diffusion-weighted ones.

    The units are ms and µm, in which b is 1.
    """
    directions = pad(normalize(torch.randn(32, 3)), (0, 0, 1, 0))
    fibre = normalize(torch.randn(voxels, 3)) * (1.4 * torch.rand(voxels, 1)).sqrt()
    clean = torch.exp(-0.4 * directions.square().sum(1) - (fibre @ directions.T) ** 2)
    real, imaginary = 0.02 * torch.randn(2, voxels, 33)
    signal = (1_000 * torch.hypot(clean + real, imaginary)).to(device)
    x, y, z = directions.T
    columns = [x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, -torch.ones(33)]
    design = -torch.stack(columns, 1)
    hat = (design @ torch.linalg.pinv(design)).to(device)
    design, symmetric = design.to(device), torch.tensor([0, 3, 4, 3, 1, 5, 4, 5, 2], device=device)

    def fit() -> Sequence[Tensor]:
        logarithm = signal.clamp(min=1e-4).log()
        weight = torch.exp(logarithm @ hat.T)[..., None]  # the signal that a plain fit predicts
        entries = torch.linalg.lstsq(weight * design, weight * logarithm[..., None]).solution
        values = torch.linalg.eigvalsh(entries[:, symmetric].view(-1, 3, 3)).clamp(min=0)
        deviation = values - values.mean(1, keepdim=True)
        return values, 1.5**0.5 * deviation.norm(dim=1) / values.norm(dim=1)

    return fit


def gaussian_mixture(count: int, device: str) -> Step:
    """Ten steps of expectation-maximisation, for eight full covariances in five dimensions."""
    components, dimensions = 8, 5
    label = torch.arange(count) % components
    centres = 3 * torch.randn(components, dimensions)
    shapes = torch.eye(dimensions) + 0.3 * torch.randn(components, dimensions, dimensions)
    x = (centres[label] + (shapes[label] @ torch.randn(count, dimensions, 1))[..., 0]).to(device)
    eye = torch.eye(dimensions, device=device)

    def fit() -> Sequence[Tensor]:
        means, covariances = x[:components], eye.repeat(components, 1, 1)
        weights = torch.full((components,), 1 / components, device=device)
        for _ in range(10):
            joint = MultivariateNormal(means, covariances).log_prob(x[:, None]) + weights.log()
            evidence = joint.logsumexp(1, keepdim=True)
            responsibility = (joint - evidence).exp()
            totals = responsibility.sum(0)
            weights, means = totals / count, responsibility.T @ x / totals[:, None]
            centred = x - means[:, None]
            scatter = (responsibility.T[..., None] * centred).mT @ centred
            covariances = scatter / totals[:, None, None] + 1e-4 * eye
        return evidence.mean(), weights, means, covariances

    return fit

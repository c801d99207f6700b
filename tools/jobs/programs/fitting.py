"""Nonlinear least squares, for many curves at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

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

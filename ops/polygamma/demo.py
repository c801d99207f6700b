"""Posterior skewness of the log-odds of ink, across 1,797 handwritten digits."""

from functools import partial

import torch
from sklearn.datasets import load_digits

import ops_multimodal_fusion as omf


def skewness(polygamma, inked, blank):
    # Under Beta(a, b), the log-odds have the cumulants psi_n(a) - (-1)^n psi_n(b).
    variance = polygamma(inked, 1) + polygamma(blank, 1)
    return (polygamma(inked, 2) - polygamma(blank, 2)) / (variance * variance.sqrt())


def jobs():
    counts = torch.tensor(load_digits().data, dtype=torch.float32)  # inked pixels, out of 16
    posterior = counts + 0.5, 16 - counts + 0.5  # from Jeffreys' prior
    return (
        partial(skewness, omf.polygamma, *posterior),
        partial(skewness, torch.Tensor.polygamma, *posterior),
    )

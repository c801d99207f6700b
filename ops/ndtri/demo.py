"""Normal scores of every pixel in 1,797 handwritten digits."""

from functools import partial

import torch
from sklearn.datasets import load_digits

import ops_multimodal_fusion as omf


def jobs():
    pixels = torch.tensor(load_digits().data, dtype=torch.float32)
    ranks = (pixels + torch.rand_like(pixels)).argsort(0).argsort(0)  # ties break at random
    quantiles = (ranks + 0.5) / len(pixels)
    return partial(omf.ndtri, quantiles), partial(torch.special.ndtri, quantiles)

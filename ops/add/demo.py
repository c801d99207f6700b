"""1,797 handwritten digits overlaid on their mirror images (bound by memory, so a tie)."""

from functools import partial

import torch
from sklearn.datasets import load_digits

import ops_multimodal_fusion as omf


def jobs():
    images = torch.tensor(load_digits().images, dtype=torch.float32)
    images = torch.nn.functional.interpolate(images[:, None], scale_factor=3, mode="bilinear")
    mirrored = images.flip(-1)
    return partial(omf.add, images, mirrored), partial(torch.add, images, mirrored)

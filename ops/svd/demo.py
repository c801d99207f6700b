"""Low-rank denoising of 1,797 handwritten digits, 8 x 8 each."""

from functools import partial

import torch
from sklearn.datasets import load_digits

import ops_multimodal_fusion as omf


def shrink_singular_values(svd, images, threshold):
    u, s, vh = svd(images)
    return u * (s - threshold).relu()[:, None] @ vh


def jobs():
    images = torch.tensor(load_digits().images, dtype=torch.float32)
    noisy = images + torch.randn_like(images)
    job = partial(shrink_singular_values, images=noisy, threshold=2)
    return partial(job, omf.svd), partial(job, torch.linalg.svd)

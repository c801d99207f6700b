"""Probit likelihood of 569 tumour diagnoses under 1,000 candidate models."""

from functools import partial

import torch
from sklearn.datasets import load_breast_cancer

import ops_multimodal_fusion as omf


def jobs():
    features, benign = map(torch.Tensor, load_breast_cancer(return_X_y=True))
    features = (features - features.mean(0)) / features.std(0)
    margins = (2 * benign[:, None] - 1) * features @ torch.randn(features.shape[1], 1000)

    def log_likelihoods(log_cdf):
        return log_cdf(margins).sum(0)

    return partial(log_likelihoods, omf.logndtr), partial(log_likelihoods, torch.special.log_ndtr)

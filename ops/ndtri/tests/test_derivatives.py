from dataclasses import replace

import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite
from ops_multimodal_fusion_ndtri import contract, ndtri


@pytest.fixture
def function():
    return contract.VALUE


class TestNdtri(DerivativeSuite):
    pass


def test_the_gradient_at_a_subnormal(device):
    through_autograd = replace(contract.DERIVATIVE, ours=gradient(ndtri))
    assert_within(through_autograd, torch.tensor([9.999999350456404e-39]).to(device), exact=True)

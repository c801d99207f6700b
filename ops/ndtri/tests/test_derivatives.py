from dataclasses import replace

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite
from ops_multimodal_fusion_ndtri import contract, ndtri


@pytest.fixture(params=[contract.VALUE], ids=lambda function: function.name)
def function(request):
    return request.param


class TestNdtri(DerivativeSuite):
    pass


def test_the_gradient_at_a_subnormal(device):
    through_autograd = replace(contract.DERIVATIVE, ours=gradient(ndtri))
    assert_within(through_autograd, torch.tensor([9.999999350456404e-39]).to(device), exact=True)


def test_a_half_gradient_survives_a_slope_that_overflows(device):
    p, incoming = (torch.tensor([value], dtype=torch.float16) for value in (1e-6, 0.01))
    slope = float(contract.DERIVATIVE.exact(mp.mpf(p.item())))
    assert slope > torch.finfo(torch.float16).max
    p = p.to(device).requires_grad_()
    (got,) = torch.autograd.grad(ndtri(p), p, incoming.to(device))
    assert got.item() == pytest.approx(incoming.item() * slope, abs=0.51)  # about 1995; a ULP is 1

import math
from dataclasses import replace

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion_ndtri import contract, ndtri_exp

GRADIENT = replace(contract.OF_LOG_DERIVATIVE, ours=gradient(ndtri_exp))
second_derivative = backward(backward(ndtri_exp))


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[contract.OF_LOG], ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(
    ("function", "dtype", "y"),
    [
        pytest.param(contract.OF_LOG, torch.float64, -800.0, id="exp underflows"),
        pytest.param(contract.OF_LOG, torch.float32, -0.6931471824645996, id="beside the zero"),
        pytest.param(contract.OF_LOG, torch.float64, -math.log(2), id="the same in float64"),
        pytest.param(GRADIENT, torch.float32, -1048576.0, id="exp(y + x^2 / 2) cancels"),
    ],
)
def test_hard_values(function, dtype, y, device):
    assert_within(function, torch.tensor([y], dtype=dtype).to(device), exact=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_ends_and_outside(dtype, device):
    inf, nan = math.inf, math.nan
    y = torch.tensor([-inf, 0, -0.0, 1e-7, inf], dtype=dtype).to(device)
    assert_same(ndtri_exp(y), torch.tensor([-inf, inf, inf, nan, nan], dtype=dtype))
    assert_same(second_derivative(y), torch.tensor([0, inf, inf, nan, nan], dtype=dtype))


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
def test_the_second_derivative_keeps_its_digits(dtype, device):
    y = -torch.cat([torch.logspace(-18, 20, 60), torch.logspace(-1, 3, 40)]).to(dtype)
    with mp.workdps(100):
        quantiles = [contract.OF_LOG.exact(mp.mpf(v)) for v in y.tolist()]
        slopes = [mp.ncdf(x) / mp.npdf(x) for x in quantiles]
        exact = [float(d * (1 + x * d)) for x, d in zip(quantiles, slopes, strict=True)]
    got, expected = second_derivative(y.to(device)).cpu(), torch.tensor(exact, dtype=torch.float64)
    torch.testing.assert_close(got.double(), expected, rtol=32 * torch.finfo(dtype).eps, atol=0)

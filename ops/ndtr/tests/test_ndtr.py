import math
from dataclasses import replace

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_ndtr import contract, erfcx, ndtr

ERFCX_GRADIENT = replace(contract.ERFCX_DERIVATIVE, ours=gradient(erfcx))


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
    def function(self, request):
        return request.param


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[contract.NDTR, contract.ERFCX], ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(
    ("function", "dtype", "x"),
    [
        pytest.param(contract.NDTR, torch.float32, -6.0, id="1 + erf cancels"),
        pytest.param(contract.NDTR, torch.float64, -38.2, id="subnormal result"),
        pytest.param(contract.ERFCX, torch.float64, 26.625, id="erfc is subnormal"),
        pytest.param(contract.ERFCX, torch.float32, 9.3125, id="erfc is subnormal in float32"),
        pytest.param(contract.ERFCX, torch.float32, -9.382, id="nearly overflows"),
        pytest.param(ERFCX_GRADIENT, torch.float32, 4096.0, id="the recurrence cancels"),
    ],
)
def test_hard_values(function, dtype, x, device):
    assert_within(function, torch.tensor([x], dtype=dtype).to(device), exact=True)


def test_zero_gives_exact_results(device):
    zeros = torch.tensor([0.0, -0.0]).to(device)
    assert ndtr(zeros).tolist() == [0.5, 0.5]
    assert erfcx(zeros).tolist() == [1, 1]


def exact_higher_of_erfcx(x):
    with mp.workdps(120):
        x = mp.mpf(x)
        value = mp.exp(x * x) * mp.erfc(x)
        first = 2 * x * value - 2 / mp.sqrt(mp.pi)
        second = 2 * x * first + 2 * value
        return [float(second), float(2 * x * second + 4 * first)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_higher_derivatives_of_erfcx_keep_their_digits(dtype, device):
    x = torch.cat([torch.logspace(-3, 9, 120), torch.linspace(-8.5, 3, 80)]).to(dtype)
    expected = torch.tensor([exact_higher_of_erfcx(v) for v in x.tolist()], dtype=torch.float64)
    second = backward(backward(erfcx))
    got = torch.stack([second(x.to(device)).cpu(), backward(second)(x.to(device)).cpu()], dim=1)
    torch.testing.assert_close(got.double(), expected, rtol=16 * torch.finfo(dtype).eps, atol=0)


def test_higher_derivatives_at_the_ends(device):
    x = torch.tensor([-math.inf, -1e30, 1e30, math.inf]).to(device)
    for f, low in [(ndtr, 0.0), (erfcx, math.inf)]:
        second = backward(backward(f))
        assert_same(second(x), torch.tensor([low, low, 0, 0]))
        assert_same(backward(second)(x), torch.tensor([-low, -low, 0, 0]))


@pytest.mark.npu
@pytest.mark.parametrize("function", [contract.NDTR, contract.ERFCX], ids=["ndtr", "erfcx"])
def test_tile_boundaries(function):
    check_boundaries(function, torch.float32)

import math

import pytest
import torch

from ops_multimodal_fusion.testing import assert_within
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_entr import contract, entr, xlog1py


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
    def function(self, request):
        return request.param


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[contract.ENTR, contract.XLOG1PY], ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(
    ("function", "point"),
    [
        pytest.param(contract.ENTR, [1e-39], id="subnormal x, normal result"),
        pytest.param(contract.ENTR, [4e36], id="nearly overflows"),
        pytest.param(contract.XLOG1PY, [1e30, 1e-44], id="subnormal y"),
        pytest.param(contract.XLOG1PY_DY, [1e-42, 2**-24 - 1], id="subnormal dividend"),
    ],
)
def test_hard_values(function, point, device):
    assert_within(function, [torch.tensor([x]).to(device) for x in point], exact=True)


def test_a_zero_hides_the_logarithm(device):
    y = torch.tensor([-math.inf, -2, -1, 0, math.inf, math.nan]).to(device)
    assert_same(xlog1py(0, y), torch.tensor([0, 0, 0, 0, 0, math.nan]))
    assert_same(backward(xlog1py, 1)(torch.zeros_like(y), y), xlog1py(0, y))
    assert not entr(torch.tensor([0.0, -0.0]).to(device)).cpu().view(torch.int32).any()


def test_the_second_derivative_at_the_ends(device):
    x = torch.tensor([-0.0, 0, 2.0**-127, math.inf]).to(device)
    expected = torch.tensor([-math.inf, -math.inf, -(2.0**127), -0.0])
    torch.testing.assert_close(backward(backward(entr))(x).detach().cpu(), expected)


@pytest.mark.npu
def test_tile_boundaries():
    check_boundaries(contract.ENTR, torch.float32)

import math

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_zeta import contract, zeta


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
    def function(self, request):
        return request.param


class TestDerivatives(DerivativeSuite):
    @pytest.fixture
    def function(self):
        return contract.ZETA


@pytest.mark.parametrize("point", [(1.001, 0.3), (2.5, 1), (7, 4.5), (20, 0.99), (3, 40)], ids=str)
def test_the_exact_values_are_mpmaths(point):
    with mp.workdps(60):
        s, q = map(mp.mpf, point)
        expected = [mp.zeta(s, q), mp.zeta(s, q, 1), -s * mp.zeta(s + 1, q), mp.zeta(s, q, 2)]
    with mp.workdps(40):
        for function, value in zip(contract.FUNCTIONS, expected, strict=True):
            assert abs(function.exact(s, q) / value - 1) < 1e-36


def test_a_huge_q_does_not_underflow():
    q = torch.tensor([1e200], dtype=torch.float64)
    assert zeta(2, q).item() == pytest.approx(1e-200, rel=1e-12, abs=0)  # torch gives 0


def test_the_slope_of_riemanns_function(device):
    slope = gradient(lambda s: zeta(s, 1))(torch.tensor([2.5]).to(device))
    assert slope.item() == pytest.approx(-0.38734195032621, rel=1e-6)


@pytest.mark.parametrize(
    ("function", "s", "q"),
    [
        pytest.param(contract.ZETA, 1 + 2**-23, 3e38, id="beside the pole"),
        pytest.param(contract.ZETA, 10, 1.2e4, id="subnormal terms, normal sum"),
        pytest.param(contract.ZETA, 301, -2.5, id="overflowing terms cancel"),
        pytest.param(contract.ZETA, 137, -2.4999993, id="overflowing terms nearly cancel"),
        pytest.param(contract.ZETA, 3, -4000000.5, id="millions of negative terms"),
        pytest.param(contract.ZETA_DS, 9.5e4, 0.999, id="the power overflows"),
        pytest.param(contract.ZETA_DS, 100, 1, id="the first term vanishes"),
        pytest.param(contract.ZETA_DQ, 1e5, 1.00095, id="the power underflows"),
        pytest.param(contract.ZETA_DQ, 1e-42, 2, id="s + 1 rounds to the pole"),
    ],
)
def test_hard_values(function, s, q, device):
    assert_within(function, [torch.tensor([float(x)]).to(device) for x in (s, q)], exact=True)


def test_outside_the_domain_it_follows_torch(device):
    s = torch.tensor([-math.inf, -2, 0, 0.5, 1, 2, 2.5, 3, 8])
    q = torch.tensor([-math.inf, -30.25, -3, -2.5, -0.75, -0.0, 0, 0.5, 7])[:, None]
    expected = torch.special.zeta(s.double(), q.double()).float()
    close = {"rtol": 1e-5, "atol": 0, "equal_nan": True}
    torch.testing.assert_close(zeta(s.to(device), q.to(device)).cpu(), expected, **close)
    expected = gradient(torch.special.zeta, 1)(*torch.broadcast_tensors(s.double(), q.double()))
    got = gradient(zeta, 1)(*(x.to(device) for x in torch.broadcast_tensors(s, q)))
    torch.testing.assert_close(got.cpu(), expected.float(), **close)


def test_a_negative_q_has_no_slope_in_s(device):
    s, q = torch.tensor([2.0, 3]).to(device), torch.tensor([-0.5, -4.25]).to(device)
    assert gradient(zeta, 0)(s, q).isnan().all()


def test_half_types_do_not_round_the_next_exponent(device):
    s, q = (torch.tensor([x]).bfloat16().to(device) for x in (1 + 2**-7, 1e6))
    second = backward(backward(zeta, 1), 1)
    assert_same(second(s, q).detach(), second(s.float(), q.float()).detach().bfloat16())


@pytest.mark.npu
def test_tile_boundaries():
    check_boundaries(contract.ZETA, torch.float32)

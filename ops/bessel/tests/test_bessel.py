import math
from dataclasses import replace

import mpmath as mp
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_bessel.contract import FUNCTIONS, PAIRS

F32, F64 = torch.float32, torch.float64
each_name = pytest.mark.parametrize("name", PAIRS)
each_type = pytest.mark.parametrize("dtype", [F32, F64], ids=str)


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=FUNCTIONS, ids=lambda function: function.name)
    def function(self, request):
        return request.param


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[value for value, _ in PAIRS.values()], ids=list(PAIRS))
    def function(self, request):
        return request.param


def check_by_autograd(name, order, x):
    f = PAIRS[name][0].ours
    assert_within(replace(PAIRS[name][order], ours=gradient(f) if order else f), x, exact=True)


@pytest.mark.parametrize(
    ("name", "order", "dtype", "x"),
    [
        pytest.param("bessel_j0", 0, F64, 5.25, id="torch's J0 has six digits"),
        pytest.param("bessel_y1", 0, F64, 5.5, id="torch's Y1 has six digits"),
        pytest.param("airy_ai", 0, F64, -2.25, id="torch's Ai has six digits"),
        pytest.param("bessel_j0", 0, F32, 3e7, id="large phase"),
        pytest.param("bessel_j1", 0, F64, 999999999999999.0, id="large phase in float64"),
        pytest.param("bessel_y0", 1, F32, 2.5, id="torch drops the gradient"),
        pytest.param("bessel_j1", 1, F32, 2.0**-40, id="J0 - J1 / x at a tiny x"),
        pytest.param("bessel_j1", 1, F32, 2.0**-149, id="J1 underflows"),
        pytest.param("bessel_y1", 0, F32, 2e-39, id="the pole is finite at a subnormal"),
        pytest.param("spherical_bessel_j0", 1, F32, 2.0**-10, id="the closed form cancels"),
        pytest.param("airy_ai", 0, F32, -1000.0, id="the phase needs extra digits"),
        pytest.param("airy_ai", 0, F32, 20.0, id="so does the exponent"),
        pytest.param("airy_ai", 1, F64, 105.0, id="subnormal result"),
    ],
)
def test_hard_values(name, order, dtype, x, device):
    check_by_autograd(name, order, torch.tensor([x], dtype=dtype).to(device))


@each_name
@each_type
def test_both_sides_of_each_change_of_method(name, dtype, device):
    huge = 2.0 ** (13 if dtype is F32 else 28)
    ends = [-2, 1, -((1.5 * huge) ** (2 / 3))] if name == "airy_ai" else [2, huge]
    steps = 1 + torch.finfo(dtype).eps * torch.arange(-2, 3, dtype=dtype)
    for order in (0, 1):
        check_by_autograd(name, order, torch.tensor(ends, dtype=dtype).outer(steps).to(device))


@each_type
def test_the_phase_is_right_at_every_exponent(dtype, device):
    powers = torch.arange(math.frexp(torch.finfo(dtype).max)[1] - 1, dtype=F64).exp2()
    x = (powers * (1 + torch.rand_like(powers))).to(dtype)
    check_by_autograd("spherical_bessel_j0", 0, x.to(device))


@each_type
def test_symmetry_is_exact(dtype, device):
    x = torch.cat([torch.zeros(1), torch.logspace(-30, 30, 500)]).to(dtype).to(device)
    for f, sign in [(omf.bessel_j0, 1), (omf.bessel_j1, -1), (omf.spherical_bessel_j0, 1)]:
        assert_same(f(-x).cpu(), sign * f(x).cpu())
    assert omf.bessel_j0(x)[0].item() == omf.spherical_bessel_j0(x)[0].item() == 1


@each_type
def test_airy_stays_within_its_envelope_where_the_phase_is_lost(dtype, device):
    size = torch.logspace(4, math.log10(torch.finfo(dtype).max) - 0.01, 4000, dtype=F64).to(dtype)
    for function, power in zip(PAIRS["airy_ai"], (-0.25, 0.25), strict=True):
        envelope = size.double() ** power / math.sqrt(math.pi)
        assert (function.ours(-size.to(device)).cpu().abs() <= envelope * (1 + 1e-5)).all()


@pytest.mark.parametrize(
    ("name", "at_zero", "near_zero"),
    [
        ("bessel_j0", -0.5, lambda x: mp.besselj(0, x, 2)),
        ("bessel_j1", 0, lambda x: mp.besselj(1, x, 2)),
        ("bessel_y0", -math.inf, lambda x: mp.bessely(0, x, 2)),
        ("bessel_y1", -math.inf, lambda x: mp.bessely(1, x, 2)),
        ("spherical_bessel_j0", -1 / 3, lambda x: mp.diff(mp.sinc, x, 2)),
        ("airy_ai", 0, lambda x: mp.airyai(x, 2)),
    ],
    ids=PAIRS,
)
@each_type
def test_second_derivatives_near_zero(name, at_zero, near_zero, dtype, device):
    x = torch.tensor([0, -0.0, 1e-10, 1e-5, 1e-3, 0.1, 0.9], dtype=dtype)
    with mp.workdps(60):
        expected = [at_zero, at_zero, *(float(near_zero(mp.mpf(v))) for v in x[2:].tolist())]
    got = backward(backward(PAIRS[name][0].ours))(x.to(device)).cpu()
    tolerance = 16 * torch.finfo(dtype).eps
    torch.testing.assert_close(got, torch.tensor(expected, dtype=dtype), rtol=tolerance, atol=0)


@pytest.mark.npu
@pytest.mark.parametrize("name", ["bessel_y1", "airy_ai"])
def test_tile_boundaries(name):
    check_boundaries(PAIRS[name][0], F32)

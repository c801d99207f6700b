import math

import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_lgamma import contract, lbeta, lgamma

INF, NAN = math.inf, math.nan


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(
    ("f", "inputs", "dtype", "expected", "ulp"),
    [
        (lgamma, [1 + 2**-23], torch.float32, -6.880945764253472e-08, 1),
        (lbeta, [2.0**66, 3], torch.float64, -136.54999457030922, 16),
        (lbeta, [1e20, 3], torch.float32, math.log(2e-60), 16),
        (gradient(lbeta, 0), [2.0**24, 0.5], torch.float32, -2.980232283178452e-08, 32),
        (gradient(lbeta, 1), [0.5, 2.0**24], torch.float32, -2.980232283178452e-08, 32),
    ],
)
def test_hard_values(f, inputs, dtype, expected, ulp, device):
    got = f(*(torch.tensor([x], dtype=dtype).to(device) for x in inputs)).item()
    unit = torch.finfo(dtype).eps * 2 ** math.floor(math.log2(abs(expected)))
    assert abs(got - expected) <= ulp * unit * (8 if f is lgamma and device == "npu" else 1)


def test_every_float32_beside_the_zeros_and_the_ends_of_ranges(device):
    steps = 1 + torch.arange(-1024, 1024) * 2.0**-24
    x = torch.cat([mark * steps for mark in (0.5, 1, 2, 8, 4.085e36, -(2.0**-23))])
    assert_within(contract.LGAMMA, x.to(device))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_lgamma_at_zeros_and_poles(dtype, device):
    x = torch.tensor([1, 2, 0, -0.0, -1, -2, -torch.finfo(dtype).max, INF, -INF, NAN], dtype=dtype)
    y = lgamma(x.to(device)).cpu()
    assert_same(y, torch.tensor([0, 0, *[INF] * 7, NAN], dtype=dtype))
    assert not y[:2].signbit().any()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_lbeta_at_its_edges(dtype, device):
    rows = [(1, 1, 0), (0, 2, INF), (-0.0, 0, INF), (0, INF, INF), (0.5, INF, -INF)]
    rows += [(INF, INF, -INF), (-0.5, 2, NAN), (-1, 0, NAN), (NAN, 0, NAN), (NAN, INF, NAN)]
    a, b, expected = torch.tensor(rows, dtype=dtype).T
    assert_same(lbeta(a.to(device), b.to(device)), expected)
    assert_same(lbeta(b.to(device), a.to(device)), expected)
    assert not lbeta(a.to(device), b.to(device)).cpu()[0].signbit()


def test_lbeta_is_symmetric(device):
    a, b = contract.LBETA.inputs(2000, torch.float32, device, hard=True)
    assert_same(lbeta(a, b), lbeta(b, a))


def test_lbeta_of_one_is_a_logarithm(device):
    """Relatively accurate at (1, 1) too, where all three of its terms vanish."""
    x = torch.cat([1 + torch.arange(-50, 50) * 2.0**-23, torch.logspace(-37, 38, 200)])
    got = lbeta(x.to(device), 1).cpu().double()
    torch.testing.assert_close(got, -x.double().log(), rtol=16 * 2.0**-24, atol=0)


@pytest.mark.npu
@pytest.mark.parametrize("function", [contract.LGAMMA, contract.LBETA], ids=lambda f: f.name)
def test_tile_boundaries(function):
    check_boundaries(function, torch.float32)

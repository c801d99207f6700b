import math
from dataclasses import replace

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion_logndtr import contract, logndtr_interval

INF, NAN = math.inf, math.nan
GRADIENTS = [
    replace(function, ours=gradient(logndtr_interval, place))
    for place, function in enumerate(contract.INTERVAL_DERIVATIVES)
]


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[contract.INTERVAL], ids=lambda function: function.name)
    def function(self, request):
        return request.param


def ends(pairs, dtype, device):
    return torch.tensor(pairs, dtype=dtype).to(device).unbind(1)


def hessian(lower, upper):
    pairs = (0, 0), (0, 1), (1, 1)
    found = [backward(backward(logndtr_interval, i), j)(lower, upper).cpu() for i, j in pairs]
    return torch.stack(found, 1)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
def test_hard_values(dtype, device):
    pairs = [
        (-47, -46),  # both CDFs underflow
        (-(2.0**-40), 2.0**-40),  # narrow, around zero
        (-INF, 1),
        (1000, 1001),
        (-9, 10),  # the result is nearly 0
        (1e-39, 5e-39),  # a subnormal width in float32
        (8192, 8192 + 3 / 256),  # the far end's slope is normal, but not the density's drop
    ]
    for function in (contract.INTERVAL, *GRADIENTS):
        assert_within(function, ends(pairs, dtype, device), exact=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_empty_reversed_and_whole(dtype, device):
    pairs = [(1, 1), (0, -0.0), (INF, INF), (-INF, -INF), (2, 1), (INF, -INF), (-INF, INF)]
    expected = torch.tensor([-INF] * 4 + [NAN, NAN, 0], dtype=dtype)
    assert_same(logndtr_interval(*ends(pairs, dtype, device)), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_open_end_has_zero_derivatives(dtype, device):
    lower, upper = ends([(-INF, x) for x in (-6e4, -50, -1, 0, 3, 50, INF)], dtype, device)
    zeros = torch.zeros(7, dtype=dtype)
    for place, pair in enumerate([(lower, upper), (-upper, -lower)]):
        assert_same(gradient(logndtr_interval, place)(*pair), zeros)
        second = hessian(*pair)
        assert_same(second[:, 1], zeros)
        assert_same(second[:, 2 * place], zeros)
        assert second.isfinite().all()


def test_an_end_may_be_a_number(device):
    x = torch.tensor([-20.0, 1.0]).to(device)
    assert_same(logndtr_interval(-INF, x), logndtr_interval(torch.full_like(x, -INF), x))


def exact_hessian(lower, upper):
    if lower + upper > 0:
        return exact_hessian(-upper, -lower)[::-1]
    with mp.workdps(80):
        mass = mp.ncdf(upper) - mp.ncdf(lower)
        a, b = mp.npdf(lower) / mass, mp.npdf(upper) / mass
        return [float(a and a * (lower - a)), float(a * b), float(-b * (upper + b))]


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
def test_second_derivatives_keep_their_digits(dtype, device):
    lower, upper = contract.INTERVAL.inputs(300, dtype, hard=True)
    lower, upper = (x[lower < upper] for x in (lower, upper))
    exact = list(map(exact_hessian, lower.tolist(), upper.tolist()))
    got, info = hessian(lower.to(device), upper.to(device)).double(), torch.finfo(dtype)
    # A slope that has underflowed is multiplied by up to the size of an end.
    floor = info.tiny * 1e6
    torch.testing.assert_close(got, got.new_tensor(exact), rtol=32 * info.eps, atol=floor)

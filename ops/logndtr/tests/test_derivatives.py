import math
from dataclasses import replace

import mpmath as mp
import pytest
import torch
from torch.func import hessian, jacfwd, jvp

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion_logndtr import _portable_derivative, contract, logndtr


@pytest.fixture(params=[contract.VALUE], ids=lambda function: function.name)
def function(request):
    return request.param


class TestLogndtr(DerivativeSuite):
    pass


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_gradient_in_the_lower_tail(dtype, device):
    through_autograd = replace(contract.DERIVATIVE, ours=gradient(logndtr))
    x = torch.tensor([-20.0, -1000.0, -100000.0], dtype=dtype)
    assert_within(through_autograd, x.to(device), exact=True)


@pytest.mark.slow
def test_forward_mode_under_inductor():
    def f(x):
        return logndtr(x) + x

    def transforms(x):
        tangents = [jvp(g, (x,), (torch.ones_like(x),))[1] for g in (f, logndtr)]
        return torch.cat([*tangents, jacfwd(f)(x)[0], hessian(f)(x)[0, 0]])

    slope = math.sqrt(2 / math.pi)
    expected = torch.tensor([slope + 1, slope, slope + 1, -slope * slope])
    for run in (torch.compile(transforms, fullgraph=True), transforms):  # no level is left open
        torch.testing.assert_close(run(torch.zeros(1)), expected)


def exact_higher(x):
    with mp.workdps(120):
        f = mp.npdf(x) / mp.ncdf(x)
        u = x + f
        return [float(-f * u), float(f * (u * (u + f) - 1))]


@pytest.mark.parametrize(
    ("dtype", "rtol"), [(torch.float32, 1e-5), (torch.float64, 1e-13)], ids=str
)
def test_second_and_third_derivatives_keep_their_digits(dtype, rtol, device):
    x = torch.cat([-torch.logspace(-3, 10, 300), torch.linspace(-3, 12, 200)]).to(dtype)
    expected = torch.tensor([exact_higher(v) for v in x.tolist()], dtype=torch.float64)
    second = backward(backward(logndtr))
    got = torch.stack([second(x.to(device)).cpu(), backward(second)(x.to(device)).cpu()], dim=1)
    torch.testing.assert_close(got.double(), expected, rtol=rtol, atol=0)


def test_other_devices_get_sound_derivatives_too():
    x = torch.cat([-torch.logspace(-3, 6, 100), torch.linspace(-4, 12, 100)])
    expected = torch.tensor([exact_higher(v) for v in x.tolist()])
    got = torch.stack([_portable_derivative(order, x) for order in (2, 3)], dim=1)
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=0)


def test_the_fourth_derivative_at_the_ends_and_in_forward_mode():
    x = torch.tensor([-math.inf, -1e30, 1e30, math.inf, math.nan, -3])
    expected = torch.tensor([0, 0, 0, 0, math.nan, float(mp.diff(contract.VALUE.exact, -3, 4))])
    third = backward(backward(backward(logndtr)))
    forward = torch.vmap(jacfwd(jacfwd(jacfwd(jacfwd(logndtr)))))
    for found in (backward(third)(x), forward(x)):
        torch.testing.assert_close(found.detach(), expected, rtol=1e-6, atol=0, equal_nan=True)

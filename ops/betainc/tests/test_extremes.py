"""Every shape that a type holds, from subnormal to the largest, against mpmath."""

import math
from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest
import scipy.special
import torch
from torch.distributions import Dirichlet

from ops_multimodal_fusion.testing import any_positive, assert_within, gradient, one_of
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_betainc import betainc, contract

TINY = torch.finfo(torch.float32).tiny


def anywhere(dtype, count):
    """Any two shapes, and x at the mean, beside it and in both tails."""

    def uniform(low, high):
        return torch.empty(count, dtype=torch.float64).uniform_(low, high)

    info, a, other = torch.finfo(dtype), any_positive(dtype, count), any_positive(dtype, count)
    b = one_of(other, other, a * 2 ** uniform(-40, 40).round(), a**1.5)
    b = b.clamp(info.tiny * info.eps, info.max).to(dtype).double()
    a, b = torch.minimum(a, b), torch.maximum(a, b)
    mean, deviation = 1 / (1 + b / a), a.clamp(min=1).sqrt() / b.clamp(min=1)
    x = one_of(
        mean,
        mean + deviation * uniform(-10, 10),
        2 ** uniform(-8, 8) / b,
        any_positive(dtype, count),
        1 - 2 ** uniform(math.log2(info.eps) - 1, 0),
    )
    x = torch.where((x > 0) & (x <= 1), x, uniform(0, 1))
    kept = (torch.rand(count) < 0.5) | (x < info.eps)
    return [v.to(dtype) for v in (a.where(kept, b), b.where(kept, a), x.where(kept, 1 - x))]


def assert_right(function, a, b, x):
    """Within the README's bounds for any shapes."""

    def bound(first, second, third, device):
        most = function.bound(*np.ones((3, 1)), device)
        if function is contract.DERIVATIVES[2]:
            return most * (1 + (abs(np.log(first)) + abs(np.log(second))) / 16)
        return most

    inputs = (x, a, a + b) if function is contract.DIRICHLET_GRAD else (a, b, x)
    assert_within(replace(function, bound=bound), inputs, exact=True)


@pytest.mark.parametrize("function", contract.OF_BETAINC, ids=lambda f: f.name)
@pytest.mark.parametrize(("dtype", "count"), [(torch.float32, 300), (torch.float64, 40)], ids=str)
def test_any_shapes(function, dtype, count, device):
    if dtype is torch.float64 and device != "cpu":
        pytest.skip("float64 runs on the CPU")
    assert_right(function, *(v.to(device) for v in anywhere(dtype, count)))


@pytest.mark.parametrize("function", contract.OF_BETAINC, ids=lambda f: f.name)
def test_each_exchange_of_shapes(function, device):
    rows = [
        (20, 1e23, 2e-22),
        (0.5, 3e15, 1e-45),  # a subnormal x is raised
        (3, 3e38, 0.75),  # x is not raised in full
        (1e-40, 3e-41, 0.25),
        (1e-9, 1e-40, 0.5),
        (1e-42, 1e38, 1e-40),
        (2.0**80, 2.0**120, 2.0**-40),  # one deviation from the mean
        (1.1 * 2**46, 3.3 * 2**22, 1 - 3 * 2**-24),  # a + b loses most of b
        (3e38, 3e38, 0.5),
    ]
    assert_right(function, *torch.tensor(rows).to(device).T)


def test_the_exact_values_tend_to_the_gamma_and_normal_distributions():
    with mp.workdps(30):
        huge = mp.mpf(2) ** 300
        gamma = contract.VALUE.exact(mp.mpf(20), huge, 17 / huge)
        assert abs(gamma / mp.gammainc(20, 0, 17, regularized=True) - 1) < 1e-25
        normal = contract.VALUE.exact(huge**2, huge**3, 1 / huge)
        assert abs(normal / mp.ncdf(1) - 1) < 1e-25


def test_the_slope_in_a_huge_b(device):
    """I is P(a, b x), so this is x times the gamma density."""
    got = gradient(betainc, 1)(*(torch.tensor(v).to(device) for v in (20.0, 1e23, 2e-22)))
    expected = 2e-22 * 20**19 * math.exp(-20) / math.factorial(19)
    assert got.item() == pytest.approx(expected, rel=1e-5, abs=0)


def test_subnormal_shapes_share_out_the_mass(device):
    a, b = torch.tensor([[1, 3], [2**20, 2**20]]).T * 2.0**-149
    got = betainc(a.to(device), b.to(device), 0.3).cpu()
    torch.testing.assert_close(got, torch.tensor([0.75, 0.5]))


def test_the_gradient_of_a_sample_with_a_tiny_concentration(device):
    """For tiny x and a it is x (-log x - psi(b) + psi(1)) / a."""
    inputs = [torch.tensor([v]).to(device) for v in (TINY, 8 * TINY, 3.0)]
    limit = -math.log(TINY) - scipy.special.digamma(3) + scipy.special.digamma(1)
    assert routed(lambda: torch._dirichlet_grad(*inputs)).item() == pytest.approx(limit / 8, 1e-5)

    def first(concentration):
        return Dirichlet(concentration).rsample()[0]

    if device == "cpu":  # the NPU's sampler is another operator's
        got = routed(lambda: gradient(first)(torch.tensor([TINY, 1, 2])))
        torch.testing.assert_close(got, torch.tensor([limit, 0, 0]).float())

"""Every shape that a type holds, from subnormal to the largest, against mpmath."""

import math
from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
import torch

from ops_multimodal_fusion.testing import any_positive, assert_within, gradient, one_of
from ops_multimodal_fusion.testing.derivatives import backward
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_gammainc import (
    _exact,
    contract,
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
)

TINY = torch.finfo(torch.float32).tiny


def curvature_bound(a, x, device):
    return contract.LOWER_DX.bound(a, x, device) * (1 + (abs(np.log(a)) + abs(np.log(x))) / 16)


def beside_the_mixed_derivatives_zero(a, x, device):
    points = zip(map(mp.mpf, a), map(mp.mpf, x), strict=True)
    with mp.workdps(40):
        return np.array([float(_exact.density(a, x) / a) for a, x in points])


SECOND = replace(contract.LOWER_DX, bound=curvature_bound)
IN_X = backward(gammainc, 1)
OF_X = [
    *(function for function in contract.FUNCTIONS if not function.name.endswith("inv")),
    replace(SECOND, name="in x twice", ours=backward(IN_X, 1), exact=_exact.density_dx),
    replace(
        SECOND,
        name="in x and a",
        ours=backward(IN_X, 0),
        exact=_exact.density_da,
        cancelling=beside_the_mixed_derivatives_zero,
    ),
]
OF_P = [
    contract.INVERSE,
    replace(contract.INVERSE, name="in a", ours=gradient(gammaincinv, 0), exact=_exact.inverse_da),
    replace(contract.INVERSE, name="in p", ours=gradient(gammaincinv, 1), exact=_exact.inverse_dp),
]


def upper_slope_bound(a, q, device):
    """A tiny shape's x is about exp(-q / a), so 1 ULP of q moves it by q / a ULP."""
    return contract.UPPER_INVERSE.bound(a, q, device) + np.where(
        a < 2**-20, np.fmin(q / a, 1500), 0
    )


IN_Q = replace(contract.UPPER_INVERSE, bound=upper_slope_bound)
OF_Q = [
    contract.UPPER_INVERSE,
    replace(IN_Q, name="in a", ours=gradient(gammainccinv, 0), exact=_exact.upper_inverse_da),
    replace(IN_Q, name="in q", ours=gradient(gammainccinv, 1), exact=_exact.upper_inverse_dq),
]


@pytest.fixture(params=[torch.float32, torch.float64], ids=str)
def dtype(request, device):
    if request.param is torch.float64 and device != "cpu":
        pytest.skip("float64 runs on the CPU")
    return request.param


def uniform(count, low, high):
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


@pytest.mark.parametrize("function", OF_X, ids=lambda f: f.name)
def test_any_shape_and_x(function, dtype, device):
    a = any_positive(dtype, 200)
    x = one_of(a, (a + a.sqrt() * uniform(200, -10, 10)).abs(), any_positive(dtype, 200))
    assert_within(function, (a.to(dtype).to(device), x.to(dtype).to(device)), exact=True)


@pytest.mark.parametrize("function", OF_P, ids=lambda f: f.name)
def test_any_shape_and_probability(function, dtype, device):
    count, info = 100, torch.finfo(dtype)
    a = one_of(any_positive(dtype, count), 2 ** uniform(count, -24, 40))
    underflows = (a * math.log(info.tiny) * uniform(count, 0.5, 1.5)).exp()
    near_one = 1 - 2 ** uniform(count, math.log2(info.eps), 0)
    p = one_of(any_positive(dtype, count), underflows, near_one).to(dtype)
    p = torch.where((p > 0) & (p < 1), p, uniform(count, 0.01, 0.99).to(dtype))
    assert_within(function, (a.to(dtype).to(device), p.to(device)), exact=True)


@pytest.mark.parametrize("function", OF_Q, ids=lambda f: f.name)
def test_any_shape_and_upper_tail(function, dtype, device):
    count, info = 100, torch.finfo(dtype)
    a = one_of(
        any_positive(dtype, count), 2 ** uniform(count, -24, 40), 2 ** uniform(count, -3, 12)
    )
    a = one_of(a, a, a, info.tiny * info.eps ** uniform(count, -1, 1))
    underflows = -a * math.log(info.tiny) * uniform(count, 0.5, 1.5)
    near_one = 1 - 2 ** uniform(count, math.log2(info.eps), 0)
    tiny = (info.tiny * info.eps) ** uniform(count, 0, 1)
    q = one_of(tiny, tiny, a * 2 ** uniform(count, -30, 4), underflows, near_one).to(dtype)
    q = torch.where((q > 0) & (q < 1), q, tiny.to(dtype))
    assert_within(function, (a.to(dtype).to(device), q.to(device)), exact=True)


@pytest.mark.parametrize(
    ("a", "p", "expected"),
    [
        pytest.param(1e14, 0.975, 1e7 / scipy.stats.norm.pdf(1.959963985), id="normal"),
        pytest.param(0.5, 1e-30, math.pi / 2 * 1e-30, id="x underflows"),
    ],
)
def test_the_quantiles_slope_in_p(a, p, expected, device):
    got = gradient(gammaincinv, 1)(torch.tensor(a).to(device), torch.tensor(p).to(device))
    assert got.item() == pytest.approx(expected, rel=3e-5, abs=0)


@pytest.mark.parametrize(("a", "x"), [(2, 1e-20), (4, 1e-30), (6, 1e-12), (2**26, 2**26 + 2**14)])
@pytest.mark.parametrize("places", [(1, 1), (1, 0), (0, 0)], ids=str)
def test_third_derivatives_where_their_terms_cancel_or_underflow(a, x, places, device):
    inputs = [torch.tensor(float(v)) for v in (a, x)]
    got = backward(backward(IN_X, places[0]), places[1])(*(v.to(device) for v in inputs))

    def density(a, x):
        return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))

    with mp.workdps(80):
        point = [mp.mpf(v.item()) for v in inputs]
        expected = float(mp.diff(density, point, (places.count(0), places.count(1))))
    assert got.item() == pytest.approx(expected, rel=1e-4, abs=TINY)


def test_the_gradient_of_a_sample_with_a_tiny_shape(device):
    """For tiny x and a it is x (psi(1) - log x) / a."""
    a, x = torch.tensor([TINY / 64, TINY, 8 * TINY]), torch.full((3,), TINY)
    got = routed(lambda: torch._standard_gamma_grad(a.to(device), x.to(device)))
    torch.testing.assert_close(got.cpu(), x / a * (-np.euler_gamma - math.log(TINY)))


def test_no_probability_is_minus_zero(dtype, device):
    info = torch.finfo(dtype)
    values = torch.tensor([-0.0, info.tiny * info.eps, 0.5, 1.4, 30, info.max], dtype=dtype)
    for f in (gammainc, gammaincc, gammaincinv, gammainccinv):
        got = f(values[:, None].to(device), values.to(device)).cpu()
        assert not got[~got.isnan()].signbit().any()

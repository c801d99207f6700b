import math

import mpmath as mp
import numpy as np
import pytest
import torch

from ops_multimodal_fusion.testing import gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite
from ops_multimodal_fusion_modified_bessel import log_bessel_i, log_bessel_k
from ops_multimodal_fusion_modified_bessel._log_contract import FUNCTIONS, LOG_I, LOG_K

INF, NAN = math.inf, math.nan


@pytest.fixture(params=FUNCTIONS, ids=lambda function: function.name)
def function(request):
    return request.param


class TestValues(ElementwiseSuite):
    pass


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[LOG_I[0], LOG_K[0]], ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(("parts", "bessel"), [(LOG_I, mp.besseli), (LOG_K, mp.besselk)], ids="IK")
@pytest.mark.parametrize(
    ("v", "x"), [(0.3, 1e-3), (2.5, 1.5), (1e-3, 30), (0.7, 51), (40.2, 31), (50.5, 2)]
)
def test_the_exact_values_are_mpmaths(parts, bessel, v, x):
    with mp.workdps(30):
        point = mp.mpf(v), mp.mpf(x)
        for part, orders in zip(parts, [(0, 0), (1, 0), (0, 1)], strict=True):
            expected = mp.diff(lambda v, x: mp.log(bessel(v, x)), point, orders)
            assert abs(part.exact(*point) / expected - 1) < 1e-22


def test_the_fast_reference_is_exact_enough(function):
    points = [x.double().numpy() for x in function.inputs(60, torch.float32, hard=True)]
    with mp.workdps(20), np.errstate(all="ignore"):
        exact = [float(function.exact(*map(mp.mpf, at))) for at in zip(*points, strict=True)]
        np.testing.assert_allclose(function.reference(*points), exact, rtol=5e-8, atol=1e-60)


@pytest.mark.parametrize(
    ("f", "dtype", "v", "x", "expected", "within"),
    [
        (log_bessel_i, torch.float64, 255, 10, -751.2077957423228, 2.7e-12),
        (log_bessel_k, torch.float64, 200, 0.5, 1134.499080799173, 4e-12),
        (gradient(log_bessel_i, 1), torch.float32, 31, 5000, 0.999919218659401, 7.6e-6),
        (gradient(log_bessel_k, 0), torch.float32, 1.5, 0.25, 2.1537463794902383, 1.6e-5),
    ],
    ids=["I underflows", "K overflows", "a sample's mean length", "a Matern kernel's smoothness"],
)
def test_hard_cases(f, dtype, v, x, expected, within, device):
    got = f(*(torch.tensor([value], dtype=dtype).to(device) for value in (v, x)))
    assert abs(got.item() - expected) <= within


def test_the_slope_of_log_i_at_order_0_is_minus_k0_over_i0(device):
    x = torch.linspace(0.5, 40, 80)
    expected = torch.tensor([float(-mp.besselk(0, a) / mp.besseli(0, a)) for a in x.tolist()])
    got = gradient(log_bessel_i, 0)(torch.zeros(80).to(device), x.to(device))
    torch.testing.assert_close(got.cpu(), expected, rtol=4e-6, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_limits(dtype, device):
    def check(f, rows):
        v, x, *expected = torch.tensor(rows, dtype=dtype).to(device).T
        for got, wanted in zip([f(v, x), *gradient(f)(v, x)], expected, strict=True):
            assert_same(got + 0.0, wanted)

    undefined = [[v, x, NAN, NAN, NAN] for v, x in [(1, -1), (NAN, 0), (0, NAN), (INF, INF)]]
    vanishing = [[v, x, -INF, -INF, INF] for v, x in [(0.5, 0), (40, 0), (INF, 3), (INF, 0)]]
    others = [[0, 0, 0, -INF, 0], [3, INF, INF, 0, 1], [-0.5, 1, NAN, NAN, NAN]]
    check(log_bessel_i, undefined + vanishing + others)
    poles = [[v, x, INF, INF, -INF] for v, x, *_ in vanishing]
    others = [[0, 0, INF, 0, -INF], [3, INF, -INF, 0, -1], [-2, 0, INF, -INF, -INF]]
    check(log_bessel_k, undefined + poles + others)


@pytest.mark.parametrize("f", [log_bessel_i, log_bessel_k])
@pytest.mark.parametrize("places", [(0, 0), (0, 1), (1, 0), (1, 1)], ids=str)
def test_a_second_derivative_raises(f, places):
    with pytest.raises(NotImplementedError, match=f"{f.__name__}: has no derivative in"):
        backward(backward(f, places[0]), places[1])(torch.ones(2), torch.ones(2))

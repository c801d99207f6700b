import math

import mpmath as mp
import numpy as np
import pytest
import torch

from ops_multimodal_fusion.testing import gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_gammainc import contract, gammainc, gammaincc, gammainccinv, gammaincinv

INF, NAN = math.inf, math.nan


@pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
def function(request):
    return request.param


class TestValues(ElementwiseSuite):
    pass


@pytest.mark.parametrize(
    ("a", "x"), [(1e-6, 1.4), (0.3, 1e-20), (2.5, 1.5), (7, 41), (45, 44), (900, 60), (900, 1100)]
)
def test_the_exact_values_are_mpmaths(a, x):
    def upper(a):
        return mp.gammainc(a, x, mp.inf, regularized=True)

    def lower(a):
        return mp.gammainc(a, 0, x, regularized=True)

    with mp.workdps(40):
        a, x = mp.mpf(a), mp.mpf(x)
        slope = mp.diff(lower, a) if x < a else -mp.diff(upper, a)
        density = x ** (a - 1) * mp.exp(-x) / mp.gamma(a)
        for found, expected in [
            (contract.LOWER.exact(a, x), lower(a)),
            (contract.UPPER.exact(a, x), upper(a)),
            (contract.LOWER_DA.exact(a, x), slope),
            (contract.LOWER_DX.exact(a, x), density),
            (contract.SAMPLE_DA.exact(a, x), -slope / density),
            (contract.INVERSE.exact(a, lower(a)), x),
            (
                contract.UPPER_INVERSE.exact(
                    a, mp.fsub(1, lower(a), exact=True) if x < a else upper(a)
                ),
                x,
            ),
        ]:
            assert abs(found / expected - 1) < 1e-22


def test_the_fast_reference_is_exact_enough(function):
    points = [x.double().numpy() for x in function.inputs(60, torch.float32, hard=True)]
    with mp.workdps(20), np.errstate(all="ignore"):
        exact = [float(function.exact(*map(mp.mpf, at))) for at in zip(*points, strict=True)]
        np.testing.assert_allclose(function.reference(*points), exact, rtol=1e-8, atol=1e-60)


@pytest.mark.parametrize(
    ("dtype", "a", "x", "wrt", "expected", "ulp"),
    [
        pytest.param(torch.float64, 2.5, 1.5, 0, -0.25217540042362785, 153, id="ordinary shape"),
        pytest.param(torch.float32, 1e4, 1e4, 0, -0.003989456049453668, 418, id="transition zone"),
        pytest.param(torch.float64, 1, 0, 1, 1, 0, id="0 times log 0"),
    ],
)
def test_hard_gradients(dtype, a, x, wrt, expected, ulp, device):
    got = gradient(gammainc, wrt)(*(torch.tensor([v], dtype=dtype).to(device) for v in (a, x)))
    step = torch.finfo(dtype).eps * 2.0 ** math.floor(math.log2(abs(expected)))
    assert abs(got.item() - expected) <= ulp * step


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_limits(dtype, device):
    def check(f, rows):
        a, x, *expected = torch.tensor(rows, dtype=dtype).to(device).T
        for got, wanted in zip([f(a, x), *gradient(f)(a, x)], expected, strict=True):
            assert_same(got + 0.0, wanted)

    undefined = [[a, x, NAN, NAN, NAN] for a, x in [(-1, 0.5), (1, -1), (NAN, 0), (0, NAN)]]
    at_zero = [[0.5, 0, 0, 0, INF], [1, 0, 0, 0, 1], [2, 0, 0, 0, 0]]
    at_infinity = [[3, INF, 1, 0, 0], [INF, 3, 0, 0, 0], [0, INF, 1, 0, 0]]
    no_limit = [[0, 0, NAN, NAN, NAN], [INF, INF, NAN, NAN, NAN]]
    check(gammainc, undefined + at_zero + at_infinity + no_limit)
    ends = [[0.5, 0, 0, 0, 0], [1, 0, 0, 0, 1], [2, 0, 0, 0, INF], [2, 1, INF, INF, INF]]
    degenerate = [[0, 0.5, 0, 0, 0], [INF, 0.5, INF, 1, INF], [2, 1.5, NAN, NAN, NAN]]
    check(gammaincinv, undefined + ends + degenerate)
    mirrored = [[a, 1 - p, x, da, 0 - dp] for a, p, x, da, dp in ends + degenerate]
    check(gammainccinv, undefined + mirrored)


def test_probabilities_stay_between_0_and_1(device):
    inputs = contract.LOWER.inputs(20_000, torch.float32, device, hard=True)
    for tail in (gammainc(*inputs).cpu(), gammaincc(*inputs).cpu()):
        assert 0 <= tail.min() <= tail.max() <= 1


def test_a_tiny_shapes_lower_tail_rounds_to_1(device):
    x = torch.linspace(0.01, 3, 100).to(device)
    assert_same(gammainc(1e-10, x), torch.ones(100))


def test_the_upper_tail_has_the_opposite_slopes(device):
    inputs = contract.LOWER.inputs(2000, torch.float32, device, hard=True)
    for upper, lower in zip(gradient(gammaincc)(*inputs), gradient(gammainc)(*inputs), strict=True):
        assert_same(upper, -lower)


@pytest.mark.npu
def test_tile_boundaries():
    check_boundaries(contract.LOWER, torch.float32)

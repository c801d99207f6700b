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
from ops_multimodal_fusion_modified_bessel.contract import PAIRS

K0, K1 = "modified_bessel_k0", "modified_bessel_k1"
K0E, K1E = f"scaled_{K0}", f"scaled_{K1}"
TYPES = [torch.float32, torch.float64]


def by_name(function):
    return function.name


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=[function for pair in PAIRS.values() for function in pair], ids=by_name)
    def function(self, request):
        return request.param


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[value for value, _ in PAIRS.values()], ids=by_name)
    def function(self, request):
        return request.param


def by_mpmath(name, x, n):
    """The n-th derivative at x > 0 by DLMF 10.29.5 and Leibniz's rule, with digits to spare."""
    order, growth = int("1" in name), 1 if name.startswith("i") else -1
    with mp.workdps(30 + round(n * max(math.log10(x), 0))):
        x = mp.mpf(x)
        if growth == 1:
            row = [mp.besseli(v, x) for v in range(n + 2)]
        else:
            row = [mp.besselk(0, x), mp.besselk(1, x)]
            for v in range(1, n + 1):
                row.append(row[-2] + 2 * v / x * row[-1])
        plain = [
            sum(math.comb(m, k) * row[abs(order - m + 2 * k)] for k in range(m + 1))
            * (growth / 2) ** m
            for m in range(n + 1)
        ]
        if name not in ("i0e", "i1e", K0E, K1E):
            return plain[n]
        terms = (math.comb(n, m) * plain[m] * (-growth) ** (n - m) for m in range(n + 1))
        return sum(terms) * mp.exp(-growth * x)


@pytest.mark.parametrize("name", PAIRS)
def test_the_contracts_references_are_mpmaths(name):
    for n, function in enumerate(PAIRS[name]):
        for x in (1e-9, 2.5, 99.0, 101.0):
            with mp.workdps(30):
                assert abs(function.exact(mp.mpf(x)) / by_mpmath(name, x, n) - 1) < 1e-25


@pytest.mark.parametrize(
    ("name", "order", "dtype", "x"),
    [
        pytest.param("i0", 0, torch.float32, 90.5, id="exp overflows first"),
        pytest.param("i1", 0, torch.float64, 713.0, id="exp overflows first in float64"),
        pytest.param("i1", 1, torch.float32, -91.9, id="the slope nearly overflows"),
        pytest.param("i0e", 1, torch.float32, 1e4, id="i1e - i0e cancels"),
        pytest.param("i1e", 1, torch.float32, 1.5451272, id="the slope's zero"),
        pytest.param(K1E, 1, torch.float32, 2e4, id="the same for K"),
        pytest.param(K0, 0, torch.float32, 80.0, id="nearly underflows"),
        pytest.param(K0, 0, torch.float64, 730.0, id="subnormal result"),
        pytest.param(K1, 0, torch.float32, 4e-39, id="subnormal input, finite result"),
        pytest.param(K1, 1, torch.float32, 85.0, id="one term is subnormal"),
    ],
)
def test_hard_values(name, order, dtype, x, device):
    value, slope = PAIRS[name]
    function = replace(slope, ours=gradient(value.ours)) if order else value
    assert_within(function, torch.tensor([x], dtype=dtype).to(device), exact=True)


def test_zeros_give_exact_results(device):
    zeros = torch.tensor([0.0, -0.0]).to(device)
    for f in (omf.i0, omf.i0e):
        assert f(zeros).tolist() == [1, 1]
    for f in (omf.i1, omf.i1e):
        assert f(zeros).cpu().signbit().tolist() == [False, True]


@pytest.mark.parametrize("name", ["i0", "i1"])
def test_aliases(name, device):
    alias, x = getattr(omf, f"modified_bessel_{name}"), torch.linspace(-9, 9, 37).to(device)
    f = getattr(omf, name)
    for _ in range(3):
        assert_same(alias(x), f(x))
        alias, f = backward(alias), backward(f)


@pytest.mark.filterwarnings("ignore:.*derivatives from order")
@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("name", PAIRS)
def test_higher_derivatives_keep_their_digits(name, dtype, device):
    points = [2**-17, 0.125, 0.75, 0.875, 2, 3, 3.5, 6, 12, 80]
    points += [1e3, 1e6] if name in ("i0e", "i1e", K0E, K1E) else []
    x, f = torch.tensor(points, dtype=dtype), backward(PAIRS[name][0].ours)
    for n in (2, 3, 5):
        f = backward(f) if n < 5 else backward(backward(f))
        expected = torch.tensor([float(by_mpmath(name, p, n)) for p in points], dtype=dtype)
        got = f(x.to(device)).cpu()
        torch.testing.assert_close(got, expected, rtol=64 * torch.finfo(dtype).eps, atol=0)
        if name.startswith("i"):
            assert_same(f(-x.to(device)), got * (-1) ** (n + ("1" in name)))


@pytest.mark.filterwarnings("ignore:.*derivatives from order")
@pytest.mark.parametrize("name", PAIRS)
def test_higher_derivatives_at_the_ends(name, device):
    second = backward(backward(PAIRS[name][0].ours))
    x = torch.tensor([0.0, -0.0, math.inf, -math.inf, math.nan]).to(device)
    inf, nan = math.inf, math.nan
    expected = {
        "i0": ([0.5, inf, inf], [0, inf, -inf]),
        "i1": ([0, inf, -inf], [0.375, inf, inf]),
        "i0e": ([1.5, 0, 0], [0, 0, 0]),
        "i1e": ([0, 0, 0], [1.875, 0, 0]),
    }.get(name, ([inf, 0, nan], [-inf, 0, nan]))
    for f, (at_zero, *rest) in zip((second, backward(second)), expected, strict=True):
        wanted = torch.tensor([at_zero, at_zero, *rest, nan])
        torch.testing.assert_close(f(x).cpu(), wanted, equal_nan=True)


@pytest.mark.npu
@pytest.mark.parametrize("name", ["i0e", K1])
def test_tile_boundaries(name):
    check_boundaries(PAIRS[name][0], torch.float32)

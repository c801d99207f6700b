import dataclasses
import math
from functools import partial

import mpmath as mp
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ops_multimodal_fusion.testing import assert_within, exact_error
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same, private_kernel
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_polygamma import contract, digamma, polygamma, polygamma_any

INF, NAN = math.inf, math.nan
SINGLE, DOUBLE = torch.float32, torch.float64


@pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
def function(request):
    return request.param


class TestPolygamma(ElementwiseSuite):
    @pytest.mark.parametrize("dtype", FLOATS, ids=str)
    def test_edges(self, function, dtype, device):
        # mpmath has no -0, so adding 0 removes it here and test_poles_and_infinities covers it.
        unsigned_zero = dataclasses.replace(
            function,
            ours=lambda x: function.ours(x + 0),
            reference=lambda x: function.reference(x + 0),
        )
        super().test_edges(unsigned_zero, dtype, device)


@pytest.mark.parametrize(
    ("n", "dtype", "x", "expected", "ulp"),
    [
        (1, SINGLE, -1.0, "inf", 18),
        (1, DOUBLE, -1.0, "inf", 18),
        (2, SINGLE, INF, "0", 8),
        (1, DOUBLE, 1.0, "1.6449340668482264365", 6),
        (1, SINGLE, -5.989999771118164, "10002.678988854283805", 18),
        (1, SINGLE, -100000.296875, "15.298326212349428089", 18),
        (0, DOUBLE, -1931.99999994, "-16666645.878722053327", 16),
        (0, SINGLE, -1.9999998807907104, "-8388607.0772153197985", 16),
        (2, SINGLE, -8.5, "-0.012307845807709337531", 20),
        (0, SINGLE, 1.4616321325302124, "-1.2036052549106669488e-8", 4),
        (0, DOUBLE, 1.4616321449683622, "-9.2412655217294275168e-17", 4),
        (11, SINGLE, 3142.286865234375, "1.2325906639057054891e-32", 38),
        (30, SINGLE, 100.0, "-1.0236429687189538253e-29", 76),
        (2, DOUBLE, 1e120, "-1.0000000000000000400e-240", 8),
        (35, SINGLE, 10.0, "10682.874258399680486", 86),
        (171, DOUBLE, 100.0, "1.5158124172677881101e-35", 358),
    ],
)
def test_hard_values(n, dtype, x, expected, ulp, device):
    x = torch.tensor([x], dtype=dtype)
    stated = dataclasses.replace(
        contract.function(n), exact=lambda _: mp.mpf(expected), cancelling=None
    )
    assert exact_error(stated, x, polygamma_any(x, n)) <= ulp
    assert_within(contract.function(n), x.to(device), exact=True)


@pytest.mark.parametrize("n", range(204))
def test_every_order_of_the_kernel(n, device):
    """Orders above 200 exist only for derivatives."""
    kernel = partial(torch.ops.ops_multimodal_fusion._polygamma_derivative, n=n)
    function = dataclasses.replace(contract.function(n), ours=kernel)
    x = torch.cat([function.draw(500), function.draw_hard(500), -function.draw(50).round() - 0.5])
    assert_within(function, x.float().to(device))
    if device == "cpu":
        assert_within(function, x[[0, 500, 1000]])


@pytest.mark.parametrize("n", [0, 1, 2, 3, 4, 5, 6, 7, 12, 17])
@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
def test_results_at_the_ends_of_the_range(n, dtype, device):
    info = torch.finfo(dtype)
    overflow = float((mp.factorial(n) / info.max) ** (mp.mpf(1) / (n + 1)))
    points = [sign * overflow * c for sign in (1, -1) for c in (0.99, 1.01, 1.1, 1.5)]
    if n:
        for result in (info.tiny * 2, info.tiny / 3, info.tiny * info.eps * 40):
            points.append(float((mp.factorial(n - 1) / result) ** (mp.mpf(1) / n)))
    assert_within(contract.function(n), torch.tensor(points, dtype=dtype).to(device), exact=True)


@pytest.mark.parametrize("n", [0, 2, 6, 8, 30, 200])
@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
def test_even_orders_beside_half_integers(n, dtype, device):
    """The periodic term has a zero here, between poles that may each overflow."""
    x = -torch.tensor([0.5, 8.5, 100.5, 4000.5], dtype=dtype)
    x = torch.cat([x, x.nextafter(x + 1), x.nextafter(x - 1)])
    assert_within(contract.function(n), x.to(device))


@pytest.mark.parametrize("n", [0, 1, 2, 3, 6, 7, 8, 199, 200])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_poles_and_infinities(n, dtype, device):
    x = torch.tensor([0, -0.0, -1, -2, -torch.finfo(dtype).max, -INF, INF, NAN], dtype=dtype)
    if n == 0:
        expected = [-INF, INF, NAN, NAN, NAN, NAN, INF, NAN]
    else:
        pole = INF if n % 2 else -INF
        expected = [*[pole] * 5, NAN if n == 1 else pole, 0, NAN]
    assert_same(polygamma_any(x.to(device), n), torch.tensor(expected, dtype=dtype))


@pytest.mark.parametrize("n", [0, 2, 4])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_poles_without_a_limit_give_what_torch_gives(n, dtype):
    x = torch.tensor([0, -0.0, -1, -2, -501, -1001], dtype=dtype)
    assert_same(polygamma_any(x, n), torch.polygamma(n, x))


@given(st.integers(0, 200), st.floats(allow_nan=False).filter(bool))
def test_any_order_at_any_float64(n, x):
    assert_within(contract.function(n), torch.tensor([x], dtype=DOUBLE))


@pytest.mark.parametrize("n", range(1, 7))
def test_both_operators_agree(n, device):
    x = torch.linspace(-5, 20, 333).to(device)
    assert_same(polygamma(x, n), polygamma_any(x, n))


def test_digamma_is_order_zero(device):
    function = dataclasses.replace(contract.function(0), ours=digamma)
    assert_within(function, function.inputs(100, SINGLE, device))


@pytest.mark.parametrize("where", ["cpu", "meta"])
def test_other_orders_are_refused(where):
    x = torch.ones(2, device=where)
    for n in (-1, 0, 7):
        with pytest.raises(RuntimeError, match=f"polygamma: .* 1 to 6, got {n}; polygamma_any"):
            polygamma(x, n)
    for n in (-1, 201, 1 << 40):
        with pytest.raises(RuntimeError, match=f"polygamma_any: .* 0 to 200, got {n}"):
            polygamma_any(x, n)


def test_the_kernel_refuses_orders_past_its_table():
    with pytest.raises(RuntimeError, match="from 0 to 203, got 204"):
        private_kernel("_polygamma_derivative")(torch.ones(2), 204)


@pytest.mark.npu
@pytest.mark.parametrize(("n", "dtype"), [(0, torch.bfloat16), (2, SINGLE), (9, SINGLE)], ids=str)
def test_tile_boundaries(n, dtype):
    check_boundaries(contract.function(n), dtype)

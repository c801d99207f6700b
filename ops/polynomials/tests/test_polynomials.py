import math
from dataclasses import replace

import mpmath as mp
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing._engine import disown_the_cpu
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_polynomials import FAMILIES, MAX_DEGREE, contract

each_family = pytest.mark.parametrize("name", FAMILIES)
each_form = pytest.mark.parametrize("name", contract.FORMS)
LEGENDRE = contract.VALUES["legendre_polynomial_p"]


def grid(xs, ns, dtype, device):
    pairs = torch.cartesian_prod(*(torch.tensor(y, dtype=dtype) for y in (xs, ns)))
    return tuple(y.contiguous().to(device) for y in pairs.unbind(1))


class TestValues(ElementwiseSuite):
    """At one degree: the suite's values of every size would make each call climb to the limit."""

    @pytest.fixture
    def function(self):
        degrees = {dtype: torch.tensor(7, dtype=dtype) for dtype in FLOATS}  # a number allocates

        def ours(x, out=None):
            return LEGENDRE.ours(x, degrees.get(x.dtype, 7), out)

        return replace(contract.at_degree(LEGENDRE, 7), ours=ours)


class TestDerivatives(DerivativeSuite):
    @pytest.fixture
    def function(self):
        return contract.VALUES["shifted_chebyshev_polynomial_w"]


def jacobi(alpha, beta, at_one):
    return lambda n, x: at_one(n) * mp.jacobi(n, alpha, beta, x) / mp.jacobi(n, alpha, beta, 1)


BY_MPMATH = {
    "chebyshev_polynomial_t": mp.chebyt,
    "chebyshev_polynomial_u": mp.chebyu,
    "chebyshev_polynomial_v": jacobi(-0.5, 0.5, lambda n: 1),
    "chebyshev_polynomial_w": jacobi(0.5, -0.5, lambda n: 2 * n + 1),
    "hermite_polynomial_h": mp.hermite,
    "hermite_polynomial_he": lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n,
    "laguerre_polynomial_l": lambda n, x: mp.laguerre(n, 0, x),
    "legendre_polynomial_p": mp.legendre,
}


@each_family
def test_every_order_of_derivative_is_mpmaths(name):
    def theirs(x):
        return BY_MPMATH[name.removeprefix("shifted_")](11, 2 * x - 1 if "shifted" in name else x)

    x, derive = torch.tensor([-0.3, 0.8], dtype=torch.float64), lambda x: getattr(omf, name)(x, 11)
    with mp.workdps(30):
        rows = [[*mp.diffs(theirs, mp.mpf(point), 8)] for point in x.tolist()]
        for order in range(9):
            expected = [float(row[order]) for row in rows]
            assert derive(x).tolist() == pytest.approx(expected, rel=1e-12)
            exact = contract.function(name, order).exact
            assert [exact(mp.mpf(p), 11) for p in x.tolist()] == pytest.approx(expected, rel=1e-15)
            derive = backward(derive)
    with pytest.raises(NotImplementedError, match=f"{name}: has derivatives up to order 8, got 9"):
        derive(x)


@each_family
@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_bound_holds(name, order, device):
    function = contract.function(name, order)
    for dtype in FLOATS[:3] if name in contract.FORMS else [torch.float32]:
        for hard in (False, True):
            assert_within(function, function.inputs(1000, dtype, device, hard=hard))
    if device == "cpu":
        assert_within(function, function.inputs(20, hard=True))


@each_family
@pytest.mark.parametrize("order", [0, 1])
def test_edges(name, order, device):
    for dtype in [torch.float32] + [torch.float64] * (device == "cpu"):
        info = torch.finfo(dtype)
        sizes = [0, info.tiny, 0.5, 1, info.max ** (1 / 3) * 0.8, info.max**0.5, info.max / 3]
        sizes += [info.max, math.inf]
        xs = [*sizes, *(-size for size in sizes), math.nan]
        ns = [-math.inf, -1, -0.5, 0, 1, 1.9, 2, 3, 4, MAX_DEGREE + 1, math.inf, math.nan]
        assert_within(contract.function(name, order), grid(xs, ns, dtype, device))


@each_family
def test_high_degrees(name, device):
    function = contract.VALUES[name]
    x = torch.cat([function.inputs(60, torch.float32, hard=hard)[0] for hard in (False, True)])
    n = torch.randint(100, 1000 if device == "cpu" else 300, x.shape).float()
    assert_within(function, (x.to(device), n.to(device)))


@each_form
def test_neighbours_change_nothing(name, device):
    function = contract.VALUES[name]
    x, n = function.inputs(300, torch.float32, hard=True)
    together = function.ours(x.to(device), n.to(device)).cpu()
    for order in (x.argsort(), n.argsort(), torch.arange(7)):
        assert_same(function.ours(x[order].to(device), n[order].to(device)), together[order])


@pytest.mark.parametrize(
    ("name", "order", "x", "n", "expected"),
    [
        pytest.param("hermite_polynomial_h", 0, 0, 301, 0, id="a zero among overflows"),
        pytest.param("hermite_polynomial_h", 0, 0, 302, -math.inf, id="overflow keeps its sign"),
        pytest.param("hermite_polynomial_he", 0, 2**-100, 61, None, id="finite among overflows"),
        pytest.param("legendre_polynomial_p", 0, 1.4e19, 2, None, id="a term overflows"),
        pytest.param("legendre_polynomial_p", 1, 1, 7, 28, id="slope at 1"),
        pytest.param("chebyshev_polynomial_t", 1, -1, 9, 81, id="slope at -1"),
        pytest.param("chebyshev_polynomial_t", 0, 1e-30, 3, -3e-30, id="beside the centre"),
        pytest.param("shifted_chebyshev_polynomial_t", 0, 1e-8, 200, None, id="2x - 1 is -1"),
        pytest.param("laguerre_polynomial_l", 0, 1e-8, 200, None, id="1 - x is 1"),
    ],
)
def test_hard_values(name, order, x, n, expected, device):
    f, x = getattr(omf, name), torch.tensor([x], dtype=torch.float32)
    if expected is None:
        expected = float(contract.VALUES[name].exact(mp.mpf(x.item()), n))
    got = (gradient(lambda x: f(x, n)) if order else lambda x: f(x, n))(x.to(device))
    assert got.item() == pytest.approx(expected, rel=4 * (n + 1) * 2**-24, abs=0)


def test_the_limit(device):
    x, f = torch.tensor([-1.0, 0.5]).to(device), omf.chebyshev_polynomial_t
    assert f(x, MAX_DEGREE + 0.5).tolist() == [1, -0.5]  # cos(n pi / 3), and n is 4 modulo 6
    assert f(x, torch.tensor([MAX_DEGREE + 1, 2**62]).to(device)).isnan().all()
    assert f(x, math.nan).isnan().all()
    assert f(x, -(10**400)).tolist() == [0, 0]
    for n in (MAX_DEGREE + 1, 10**400, math.inf):
        with pytest.raises(RuntimeError, match=f"_t: the degree n must be at most 16384, got {n}"):
            f(x, n)


@pytest.mark.parametrize(("dtype", "odd"), [(torch.bfloat16, 257), (torch.float16, 2049)], ids=str)
def test_a_half_type_does_not_round_the_degree(dtype, odd, device):
    x, f = torch.tensor([-1], dtype=dtype).to(device), omf.chebyshev_polynomial_t
    for n in (odd, torch.tensor(odd + 0.5), torch.tensor([odd]).to(device)):
        assert_same(f(x, n), x)
        assert_same(f(x, n, out=torch.empty_like(x)), x)
    slope = gradient(lambda x: f(x / 2 + 0.5, odd))(x)  # at 0 it is n sin(n pi / 2)
    assert slope.item() == pytest.approx(odd / 2, rel=torch.finfo(dtype).eps)


def test_other_devices_keep_the_conventions(monkeypatch):
    inputs = grid([0.5, math.nan], [-math.inf, -0.5, 2.5, 1e18, math.nan], torch.float64, "cpu")
    expected = LEGENDRE.ours(*inputs)
    disown_the_cpu(monkeypatch.setattr)
    assert_same(LEGENDRE.ours(*inputs), expected)


@pytest.mark.npu
def test_tile_boundaries():
    check_boundaries(LEGENDRE, torch.float32)

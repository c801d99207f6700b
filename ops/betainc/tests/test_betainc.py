import math

import mpmath as mp
import numpy as np
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_betainc import betainc, contract

INF, NAN = math.inf, math.nan
each_function = pytest.mark.parametrize("function", contract.OF_BETAINC, ids=lambda f: f.name)
each_width = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


class TestValues(ElementwiseSuite):
    @pytest.fixture(params=contract.OF_BETAINC, ids=lambda function: function.name)
    def function(self, request):
        return request.param


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[contract.VALUE], ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(
    "point", [(1e-6, 3, 0.4), (0.3, 1e-5, 1e-20), (2, 3, 0.5), (40, 7, 0.9), (300, 200, 0.5)]
)
def test_the_exact_values_are_mpmaths(point):
    def cdf(a, b, x):
        return mp.betainc(a, b, 0, x, regularized=True)

    with mp.workdps(40):
        a, b, x = point = [mp.mpf(v) for v in point]
        slopes = [mp.diff(cdf, point, order) for order in [(1, 0, 0), (0, 1, 0), (0, 0, 1)]]
        expected = [cdf(*point), *slopes, -slopes[0] / slopes[2] / (1 - x)]
        found = [function.exact(*point) for function in (contract.VALUE, *contract.DERIVATIVES)]
        found.append(contract.DIRICHLET_GRAD.exact(x, a, a + b))
        assert max(abs(f / e - 1) for f, e in zip(found, expected, strict=True)) < 1e-20


@each_function
def test_the_fast_reference_is_exact_enough(function):
    points = [x.double().numpy() for x in function.inputs(60, torch.float32, hard=True)]
    with mp.workdps(40):
        exact = [float(function.exact(*map(mp.mpf, at))) for at in zip(*points, strict=True)]
    np.testing.assert_allclose(function.reference(*points), exact, rtol=1e-7, atol=1e-60)


@pytest.mark.parametrize(
    ("dtype", "point", "wrt", "expected", "ulp"),
    [
        pytest.param(torch.float64, (2, 3, 0.5), 0, -0.1952886866349624, 169, id="whole shapes"),
        pytest.param(torch.float64, (1, 3, 0), 2, 3, 0, id="finite density at an end"),
        pytest.param(
            torch.float32, (2**19, 0.5, 1 - 2**-18), None, 0.045500109426786166, 66, id="Student"
        ),
    ],
)
def test_hard_cases(dtype, point, wrt, expected, ulp, device):
    f = betainc if wrt is None else gradient(betainc, wrt)
    got = f(*(torch.tensor([v], dtype=dtype).to(device) for v in point))
    step = torch.finfo(dtype).eps * 2.0 ** math.floor(math.log2(abs(expected)))
    assert abs(got.item() - expected) <= ulp * step


@each_width
def test_limits(dtype, device):
    """Each row is a, b and x, then the value and the three slopes."""
    ends = [
        [0.5, 2, 0, 0, 0, 0, INF],
        [1, 3, 0, 0, 0, 0, 3],
        [2, 0.5, 0, 0, 0, 0, 0],
        [2, 0.5, 1, 1, 0, 0, INF],
        [3, 1, 1, 1, 0, 0, 3],
        [0.5, 2, 1, 1, 0, 0, 0],
    ]
    point_masses = [[INF, 2, 0.9, 0, 0, 0, 0], [2, INF, 0.1, 1, 0, 0, 0], [0, INF, 0.1, 1, 0, 0, 0]]
    outside = [(-1, 1, 0.5), (1, -1, 0), (1, 1, -0.1), (1, 1, 1.1), (0, 0, 0.5), (INF, INF, 0.5)]
    outside += [(NAN, 1, 0), (1, NAN, 1), (1, 1, NAN)]
    rows = ends + point_masses + [[*point, NAN, NAN, NAN, NAN] for point in outside]
    a, b, x, *expected = torch.tensor(rows, dtype=dtype).to(device).T
    for got, wanted in zip([betainc(a, b, x), *gradient(betainc)(a, b, x)], expected, strict=True):
        assert_same(got + 0.0, wanted)


@each_width
def test_a_density_near_one_in_a_narrow_distributions_tail(dtype, device):
    """The bound is least there, and yet the exponential is of about -14."""
    count = 200 if dtype is torch.float64 else 20_000
    a, b = 4 + 40 * torch.rand(count).double(), 2 ** (18 + 2 * torch.rand(count).double())
    x = a / b / 4
    for _ in range(6):  # Newton's method in log x
        x = x * (-torch.distributions.Beta(a, b).log_prob(x) / (a - 1 - b * x)).clamp(-2, 0.2).exp()
    if dtype is torch.float64 and device != "cpu":
        pytest.skip("float64 runs on the CPU")
    assert_within(contract.DERIVATIVES[2], tuple(v.to(dtype).to(device) for v in (a, b, x)))


def test_a_zero_shape_has_a_slope(device):
    """I_x(a, 1) is x^a, and I_x(1, b) is 1 - (1 - x)^b."""
    x = torch.tensor([1e-30, 0.01, 0.5, 0.99])
    zero, one, placed = (v.to(device) for v in (0 * x, 0 * x + 1, x))
    torch.testing.assert_close(gradient(betainc, 0)(zero, one, placed).cpu(), x.log())
    torch.testing.assert_close(gradient(betainc, 1)(one, zero, placed).cpu(), -(-x).log1p())


@each_width
def test_any_shapes_give_a_probability(dtype, device):
    info = torch.finfo(dtype)
    shapes = [
        info.tiny * info.eps,
        info.tiny,
        1e-30,
        1e-9,
        1,
        50,
        1e9,
        1e30,
        info.max / 3,
        info.max,
    ]
    shapes = torch.tensor(shapes, dtype=dtype)
    x = torch.tensor([info.tiny, 1e-30, 1e-9, 0.2, 0.5, 0.8, 1 - info.eps], dtype=dtype)
    inputs = [v.to(device) for v in (shapes[:, None, None], shapes[:, None], x)]
    p = betainc(*inputs).cpu()
    assert 0 <= p.min() <= p.max() <= 1
    assert p.diff().min() > -1e-5
    torch.testing.assert_close(p[..., 4].diagonal(), torch.full_like(shapes, 0.5))
    in_a, in_b, in_x = (s.cpu() for s in gradient(betainc)(*torch.broadcast_tensors(*inputs)))
    assert in_a.max() <= 0 <= min(in_b.min(), in_x.min())
    assert not (in_b + in_x).isnan().any()


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0, 1), (1, 2), (2, 2)])
def test_a_second_derivative_raises(first, second):
    message = f"betainc: has no derivative in {'abx'[first]}, then [abx]"
    with pytest.raises(NotImplementedError, match=message):
        backward(backward(betainc, first), second)(*contract.VALUE.inputs(1))


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_tile_boundaries(dtype):
    check_boundaries(contract.VALUE, dtype)

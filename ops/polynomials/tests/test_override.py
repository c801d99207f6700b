import math
from functools import partial

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety, routes
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import backward
from ops_multimodal_fusion_polynomials import FAMILIES, MAX_DEGREE

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")
POINTS = [-1, -0.3, 0.9, 2, math.nan]


def test_the_route(device):
    theirs, ours = torch.special.legendre_polynomial_p, omf.legendre_polynomial_p
    routes.check_elementwise_route(theirs, ours, device, inputs=2)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_overload_is_routed(name, device):
    theirs, ours = getattr(torch.special, name), getattr(omf, name)
    x, n = torch.tensor(POINTS).to(device), torch.arange(3, 8).to(device)
    with omf.override():
        for given in [(x, n), (x, 5), (x, 5.5), (0.3, n)]:
            assert_same(theirs(*given), ours(*given))
            assert_same(theirs(*given, out=torch.empty_like(x)), ours(*given))
        for degree in (n, 5):
            first, expected = (backward(partial(f, n=degree)) for f in (theirs, ours))
            assert_same(first(x), expected(x))
            assert_same(backward(first)(x), backward(expected)(x))


def test_transforms_get_our_derivative(device):
    theirs, ours = (partial(module.legendre_polynomial_p, n=7) for module in (torch.special, omf))
    routes.check_route_derivatives(theirs, ours, torch.tensor(POINTS).to(device))


def test_a_half_type_does_not_round_the_degree(device):
    x = torch.tensor([-1.0], dtype=torch.bfloat16).to(device)
    for n in (257, torch.tensor([257]).to(device)):
        assert_same(routes.routed(partial(torch.special.chebyshev_polynomial_t, x, n)), x)


@pytest.mark.parametrize("name", ["chebyshev_polynomial_u", "legendre_polynomial_p"])
def test_a_degree_past_the_limit_is_left_to_torch(name, device):
    x = torch.tensor([0.3, 0.4]).to(device)
    f = partial(getattr(torch.special, name), x)
    routes.assert_left_to_torch(partial(f, MAX_DEGREE + 1))
    n = torch.tensor([math.nan, MAX_DEGREE + 1]).to(device)
    if device == "cpu":
        routes.assert_left_to_torch(partial(f, n))
    else:
        with omf.override():
            assert f(n).cpu()[1].isnan()


def test_a_number_as_the_degree_of_one_half_value_is_not_rounded():
    with omf.override():
        assert torch.special.legendre_polynomial_p(torch.tensor(-1.0).bfloat16(), 301) == -1


def test_torchs_trigonometry_keeps_high_degrees_on_the_cpu():
    routes.assert_left_to_torch(partial(torch.special.chebyshev_polynomial_t, torch.rand(5), 1000))


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32, torch.float64])
def test_the_highest_degree_is_found_in_any_layout(dtype):
    f, x = torch.special.chebyshev_polynomial_t, torch.rand(2)
    n = torch.tensor([400, 401, 3, 0], dtype=dtype)
    assert_same(routes.routed(partial(f, x, n[::2])), omf.chebyshev_polynomial_t(x, n[::2]))
    routes.assert_left_to_torch(partial(f, x, n[1::2]))
    routes.assert_left_to_torch(partial(f, x, n[1].expand(2), out=torch.empty(2)))
    half = x.bfloat16()  # which torch refuses
    assert_same(routes.routed(partial(f, half, n[1])), omf.chebyshev_polynomial_t(half, n[1]))


@pytest.mark.slow
def test_compiled_code_is_routed():
    f = partial(torch.special.legendre_polynomial_p, n=7)
    route_safety.check_compiled([lambda x: f(x)], torch.tensor(POINTS))


@pytest.mark.npu
def test_no_cpu_fallback():
    calls = [f"torch.special.{name}(x, n)" for name in FAMILIES]
    routes.assert_no_cpu_fallback("for n in (3, x * 9): " + "; ".join(calls))

from dataclasses import replace
from functools import partial

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing import any_positive, assert_within
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion_lgamma import _reference, contract, lbeta, lgamma


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(params=[contract.LGAMMA, contract.LBETA], ids=lambda function: function.name)
    def function(self, request):
        return request.param


def derivative(f, *places):
    for place in places:
        f = backward(f, place)
    return f


def exact_lbeta_derivative(places, a, b):
    n = len(places) - 1
    if len(set(places)) == 2:
        return -mp.psi(n, a + b)
    return _reference.exact_lbeta_slope(n, *((b, a) if places[0] else (a, b)))


@pytest.mark.parametrize("places", [(1,), (0, 0), (1, 0), (1, 1, 1), (0, 0, 1), (0, 1, 1)], ids=str)
def test_no_derivative_of_lbeta_cancels(places, device):
    function = replace(
        contract.LBETA_DERIVATIVE,
        ours=derivative(lbeta, *places),
        exact=partial(exact_lbeta_derivative, places),
    )
    for dtype in [torch.float32, torch.float64][: 2 if device == "cpu" else 1]:
        assert_within(function, function.inputs(60, dtype, device, hard=True), exact=True)
        anywhere = [any_positive(dtype, 100).to(dtype) for _ in range(2)]
        anywhere[0][0] = anywhere[1][0] = torch.finfo(dtype).max  # their sum overflows
        assert_within(function, tuple(x.to(device) for x in anywhere), exact=True)


@pytest.mark.parametrize("n", [1, 2])
def test_higher_derivatives_of_lbeta_at_its_edges(n, device):
    function = replace(
        contract.LBETA_DERIVATIVE,
        ours=derivative(lbeta, *[0] * (n + 1)),
        exact=partial(_reference.exact_lbeta_slope, n),
    )
    sizes = {
        torch.float32: [1e-44, 1e-36, 1e-25, 1e-18, 1e-13, 1e30, 3e38],
        torch.float64: [1e-320, 1e-205, 1e-165, 1e-150, 1e-111, 1e-89, 1e308],
    }
    for dtype in [*sizes][: 2 if device == "cpu" else 1]:
        values = torch.tensor([-1, 0, 1, torch.inf, torch.nan, *sizes[dtype]], dtype=dtype)
        pairs = torch.cartesian_prod(values, values).to(device)
        assert_within(function, pairs.unbind(1), exact=True)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_higher_derivatives_of_lgamma_for_any_positive_x(n, device):
    function = replace(
        contract.LGAMMA_DERIVATIVE,
        ours=derivative(lgamma, *[0] * (n + 1)),
        exact=partial(mp.psi, n),
    )
    for dtype in [torch.float32, torch.float64][: 2 if device == "cpu" else 1]:
        assert_within(function, any_positive(dtype, 100).to(dtype).to(device), exact=True)


def test_the_fourth_derivative_of_lgamma(device):
    x = torch.tensor([-2.25, 0.125, 3, 50])
    expected = torch.tensor([float(mp.psi(3, point)) for point in x.tolist()])
    got = derivative(lgamma, 0, 0, 0, 0)(x.to(device))
    torch.testing.assert_close(got.cpu(), expected, rtol=2e-6, atol=0)


@pytest.mark.parametrize(
    ("f", "inputs", "places"), [(lgamma, 1, [0] * 5), (lbeta, 2, [0] * 4), (lbeta, 2, [0, 1, 0, 1])]
)
def test_a_higher_order_is_refused(f, inputs, places):
    message = f"{f.__name__}: has derivatives of orders 1 to {len(places) - 1}, got order"
    with pytest.raises(NotImplementedError, match=message):
        derivative(f, *places)(*(torch.ones(2, requires_grad=True) for _ in range(inputs)))

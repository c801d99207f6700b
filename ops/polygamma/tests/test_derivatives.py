from dataclasses import replace
from functools import partial

import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward, exact_derivative
from ops_multimodal_fusion_polygamma import contract, polygamma, polygamma_any


def of_order(n):
    return replace(contract.function(n), ours=partial(polygamma if n else polygamma_any, n=n))


@pytest.fixture(params=[of_order(0), of_order(6)], ids=lambda function: function.name)
def function(request):
    return request.param


class TestPolygamma(DerivativeSuite):
    pass


@pytest.mark.parametrize(("n", "dtype", "x"), [(1, torch.float32, "inf"), (0, torch.float64, "2")])
def test_the_gradient_is_the_next_order(n, dtype, x, device):
    function = replace(contract.function(n + 1), ours=gradient(partial(polygamma_any, n=n)))
    assert_within(function, torch.tensor([float(x)], dtype=dtype).to(device), exact=True)


def test_the_highest_order_has_three_derivatives():
    function, x = contract.function(200), torch.tensor([70.0], dtype=torch.float64)
    third = backward(backward(backward(function.ours)))
    torch.testing.assert_close(third(x), exact_derivative(function, x, 3), rtol=1e-12, atol=0)
    with pytest.raises(NotImplementedError, match="up to order 203, got 204"):
        backward(third)(x)

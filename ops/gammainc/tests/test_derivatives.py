import importlib
import math

import pytest
import torch

from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward, exact_derivative
from ops_multimodal_fusion_gammainc import contract, gammainc, gammaincc, gammainccinv, gammaincinv

HIGHER = [(1, 1), (1, 0), (1, 1, 1), (1, 0, 0), (1, 1, 0), (1, 0, 0, 0), (1, 0, 0, 1)]


class TestDerivatives(DerivativeSuite):
    @pytest.fixture(
        params=[contract.LOWER, contract.INVERSE, contract.UPPER_INVERSE],
        ids=lambda function: function.name,
    )
    def function(self, request):
        return request.param


@pytest.mark.parametrize("function", [contract.LOWER, contract.UPPER], ids=lambda f: f.name)
@pytest.mark.parametrize("places", HIGHER, ids=str)
def test_the_slope_in_x_has_every_derivative(function, places):
    inputs, derivative = function.inputs(3), function.ours
    for place in places:
        derivative = backward(derivative, place)
    expected = exact_derivative(function, inputs, (places.count(0), places.count(1)))
    torch.testing.assert_close(derivative(*inputs), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.parametrize("f", [gammainc, gammaincc])
@pytest.mark.parametrize("places", HIGHER, ids=str)
def test_no_derivative_visits_the_host(f, places):
    simulator, inputs = importlib.import_module("omf_sim"), contract.LOWER.inputs(9, torch.float32)
    for place in places:
        f = backward(f, place)
    placed = [x.npu() for x in inputs]
    before, waits = simulator.served_by_cpu(), simulator.host_waits()
    got = f(*placed)
    assert simulator.host_waits() == waits
    used = {name for name, n in simulator.served_by_cpu().items() if n > before.get(name, 0)}
    assert used <= simulator.native_operators()
    expected = f(*(x.double() for x in inputs))
    torch.testing.assert_close(got.cpu().double(), expected, rtol=1e-4, atol=1e-6)


def test_second_derivatives_at_the_ends_of_x(device):
    a = torch.tensor([0.5, 1, 1.5, 2, 3, 3]).to(device)
    x = torch.tensor([0, 0, 0, 0, 0, math.inf]).to(device)
    density = backward(gammainc, 1)
    assert backward(density, 1)(a, x).tolist() == [-math.inf, -1, math.inf, 1, 0, 0]
    assert backward(density, 0)(a, x).tolist() == [-math.inf, -math.inf, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("f", "place", "name"),
    [(gammainc, 0, "a"), (gammaincc, 0, "a"), (gammaincinv, 1, "p"), (gammainccinv, 1, "q")],
)
def test_a_derivative_that_is_not_offered_raises(f, place, name):
    message = f"{f.__name__}: has no derivative in {name}, then {name}"
    with pytest.raises(NotImplementedError, match=message):
        backward(backward(f, place), place)(torch.tensor([2.0]), torch.tensor([0.5]))

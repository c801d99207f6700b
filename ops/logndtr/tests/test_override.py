import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.derivatives import exact_derivative
from ops_multimodal_fusion.testing.forward_mode import forward_derivatives
from ops_multimodal_fusion.testing.routes import (
    assert_no_cpu_fallback,
    check_elementwise_route,
    check_route_derivatives,
    routed,
)
from ops_multimodal_fusion_logndtr import contract


def test_the_route(device):
    check_elementwise_route(torch.special.log_ndtr, omf.logndtr, device)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives(device):
    x = torch.tensor([-1e5, -1000, -3, 0.5, 4]).to(device)
    check_route_derivatives(torch.special.log_ndtr, omf.logndtr, x)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("way", ["compiled", "exported"])
def test_forward_mode_in_a_graph_beside_our_operator(way, device):
    def f(x):
        return torch.special.log_ndtr(x) + 2 * omf.logndtr(x) - x

    x = torch.tensor([-2.0, 0.0, 1.5])
    first, second = (exact_derivative(contract.VALUE, x, order).float() for order in (1, 2))
    with omf.override():
        found = forward_derivatives(f, x.to(device), torch.ones(3).to(device), way)
    for name, got in found.items():
        expected = 3 * second if name == "hessian" else 3 * first - 1
        torch.testing.assert_close(got, expected, rtol=1e-5, atol=0, msg=name)


def test_it_stays_differentiable():
    x = torch.linspace(0.1, 0.9, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradcheck(torch.special.log_ndtr, x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback("torch.special.log_ndtr(x.half()); torch.special.log_ndtr(x, out=x)")

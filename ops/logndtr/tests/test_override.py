import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.routes import (
    assert_no_cpu_fallback,
    check_elementwise_route,
    check_route_derivatives,
    routed,
)


def test_the_route(device):
    check_elementwise_route(torch.special.log_ndtr, omf.logndtr, device)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives(device):
    x = torch.tensor([-1e5, -1000, -3, 0.5, 4]).to(device)
    check_route_derivatives(torch.special.log_ndtr, omf.logndtr, x)


def test_it_stays_differentiable():
    x = torch.linspace(0.1, 0.9, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradcheck(torch.special.log_ndtr, x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback("torch.special.log_ndtr(x.half()); torch.special.log_ndtr(x, out=x)")

import mpmath as mp
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.routes import (
    assert_no_cpu_fallback,
    check_elementwise_route,
    routed,
)

SPELLINGS = [
    torch.lgamma,
    torch.special.gammaln,
    lambda x: x.lgamma(),
    lambda x: x.clone().lgamma_(),
]


def test_the_route(device):
    check_elementwise_route(torch.lgamma, omf.lgamma, device)


def test_every_spelling(device):
    x = (5 * torch.randn(50)).to(device)
    for spelling in [*SPELLINGS, lambda x: torch.special.gammaln(x, out=torch.empty_like(x))]:
        assert_same(routed(lambda spelling=spelling: spelling(x)), omf.lgamma(x))


def test_in_place_on_a_view(device):
    host = 5 * torch.randn(6, 8)
    base = host.clone().to(device)
    host[:, 1::3] = omf.lgamma(base[:, 1::3]).cpu()
    routed(base[:, 1::3].lgamma_)
    assert_same(base, host)


def test_what_torch_builds_on_it(device):
    x = torch.linspace(2, 9, 8, dtype=torch.float64)
    placed, expected = x.float().to(device), torch.mvlgamma(x, 3).float()
    torch.testing.assert_close(routed(lambda: torch.mvlgamma(placed, 3)).cpu(), expected)


def test_it_saves_and_lays_out_as_torch_does():
    route_safety.check_saved_tensors(torch.lgamma, torch.rand(5))
    route_safety.check_checkpoints(torch.lgamma, torch.rand(5, dtype=torch.float64))
    route_safety.check_strides(torch.lgamma)


@pytest.mark.slow
def test_compiled_code_is_routed():
    route_safety.check_compiled(SPELLINGS, 5 * torch.randn(300))


@pytest.mark.slow
def test_small_compiled_calls_are_fused_and_as_right():
    x = torch.tensor([1e-40, 1e-8, 0.99999994, 1.0000001, 2.0000002, 7.3, 1e30, -1e-8, -2.5, -40.1])
    route_safety.check_fused({torch.lgamma: lambda x: mp.loggamma(x).real}, x)


def test_it_stays_differentiable():
    x = torch.linspace(0.5, 3, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradgradcheck(lambda x: x.clone().lgamma_(), x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback(
        "x.half().lgamma(); torch.special.gammaln(x, out=x); x.lgamma_(); (x > 0).lgamma()"
    )

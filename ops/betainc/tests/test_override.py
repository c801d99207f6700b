import pytest
import torch
from torch.distributions import Beta

from ops_multimodal_fusion.testing import gradient, route_safety
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.routes import assert_no_cpu_fallback, routed
from ops_multimodal_fusion_betainc import betainc, contract


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_the_route(dtype, device):
    inputs = [v.view(5, 10).T for v in contract.DIRICHLET_GRAD.inputs(50, dtype, device)]
    got = routed(lambda: torch._dirichlet_grad(*inputs))
    assert_same(got, contract.DIRICHLET_GRAD.ours(*inputs))


def test_it_is_scaled_as_torchs_is():
    inputs = contract.DIRICHLET_GRAD.inputs(200)
    ratio = routed(lambda: torch._dirichlet_grad(*inputs)) / torch._dirichlet_grad(*inputs)
    assert (ratio - 1).abs().median() < 1e-3


def test_far_tails_and_ends(device):
    """With b = 1 the quantile is p^(1 / a), and at x = 1 the gradient is 1 / a."""
    a = torch.tensor([2.0**-20, 0.5, 30, 2.0**20])[:, None]
    x = torch.tensor([0, 1e-30, 1e-3, 0.5, 1 - 2.0**-24, 1])
    expected = torch.where(x == 1, 1, -torch.xlogy(x, x) / (1 - x)) / a
    inputs = [v.to(device) for v in torch.broadcast_tensors(x, a, a + 1)]
    got = routed(lambda: torch._dirichlet_grad(*inputs))
    torch.testing.assert_close(got.cpu(), expected, rtol=1e-5, atol=0)


def test_a_total_that_has_rounded_to_alpha(device):
    """As b vanishes, the gradient at x = 1 becomes trigamma(a)."""
    a = torch.tensor([1e-3, 1, 1e5])
    got = routed(lambda: torch._dirichlet_grad(*(v.to(device) for v in (a / a, a, a))))
    torch.testing.assert_close(got.cpu(), a.double().polygamma(1).float(), rtol=1e-5, atol=0)


def test_rsample_keeps_torchs_stream_and_holds_its_quantile():
    def draw(a, b):
        torch.manual_seed(0)
        return Beta(a, b).rsample()

    a = torch.logspace(0, 4, 50, dtype=torch.float64)
    b = a.flip(0)
    x = draw(a, b)
    found, slopes = routed(lambda: (draw(a, b), gradient(draw)(a, b)))
    assert_same(found, x)
    *in_shapes, density = gradient(betainc)(a, b, x)
    for slope, in_shape in zip(slopes, in_shapes, strict=True):
        torch.testing.assert_close(slope, -in_shape / density, rtol=1e-9, atol=0)


@pytest.mark.slow
def test_compiled_code_is_routed():
    route_safety.check_compiled([lambda x: torch._dirichlet_grad(x, x + 1, x + 3)], torch.rand(100))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback("torch._dirichlet_grad(x, x, x + 1)")

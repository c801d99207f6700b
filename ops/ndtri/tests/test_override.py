from statistics import NormalDist

import mpmath as mp
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety
from ops_multimodal_fusion.testing.routes import (
    assert_no_cpu_fallback,
    check_elementwise_route,
    check_half_derivatives,
    routed,
)

P = [0.6, 0.7, 0.8]
SLOPES = [1 / NormalDist().pdf(NormalDist().inv_cdf(p)) for p in P]


def test_the_route(device):
    check_elementwise_route(torch.special.ndtri, omf.ndtri, device)


def test_it_saves_what_torch_saves():
    route_safety.check_saved_tensors(torch.special.ndtri, torch.tensor(P))
    route_safety.check_checkpoints(torch.special.ndtri, torch.tensor(P))


def test_a_checkpoint_may_outlast_the_override():
    p = torch.tensor(P, requires_grad=True)
    with omf.override():
        y = checkpoint(torch.special.ndtri, p, use_reentrant=False)
    y.sum().backward()
    assert p.grad.tolist() == pytest.approx(SLOPES, rel=1e-6)


def test_the_input_may_change_before_backward():
    leaf = torch.tensor(P, requires_grad=True)
    with omf.override():
        y = torch.special.ndtri(p := leaf.clone())
        p.zero_()
        y.sum().backward()
    assert leaf.grad.tolist() == pytest.approx(SLOPES, rel=1e-6)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_slope_in_a_type_that_torch_refuses(dtype, device):
    p = torch.tensor([1e-30 if dtype is torch.bfloat16 else 1e-4, 1e-3, 0.02, 0.3, 0.5, 0.99])
    check_half_derivatives(
        torch.special.ndtri,
        lambda p: 1 / mp.npdf(mp.sqrt(2) * mp.erfinv(2 * p - 1)),
        p.to(dtype).to(device),
    )


@pytest.mark.slow
def test_compiled_code_is_routed():
    spellings = [torch.special.ndtri, torch.ops.aten.special_ndtri.default]
    route_safety.check_compiled(spellings, torch.rand(100))


def test_it_stays_differentiable():
    x = torch.linspace(0.1, 0.9, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradcheck(torch.special.ndtri, x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback("torch.special.ndtri(x.half()); torch.special.ndtri(x, out=x)")

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import gradient, route_safety
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.routes import (
    assert_no_cpu_fallback,
    check_elementwise_route,
    check_route_derivatives,
    routed,
)
from ops_multimodal_fusion_gammainc import contract

each_tail = pytest.mark.parametrize(
    ("theirs", "ours"), [(torch.igamma, omf.gammainc), (torch.igammac, omf.gammaincc)]
)


@each_tail
def test_the_route(theirs, ours, device):
    check_elementwise_route(theirs, ours, device, inputs=2)


@each_tail
def test_it_gains_the_shape_gradient(theirs, ours, device):
    inputs = contract.LOWER.inputs(50, torch.float32, device)
    found = routed(lambda: gradient(theirs)(*inputs))
    for got, expected in zip(found, gradient(ours)(*inputs), strict=True):
        assert_same(got, expected)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives_in_x(device):
    a, x = torch.tensor(1.0).to(device), torch.tensor([0, 0.5, 30]).to(device)
    check_route_derivatives(lambda x: torch.igamma(a, x), lambda x: omf.gammainc(a, x), x)


@each_tail
def test_what_torch_can_differentiate_twice_still_can_be(theirs, ours):
    a, x = (v.requires_grad_() for v in contract.LOWER.inputs(4))

    def slope(a, x):
        return torch.autograd.grad(theirs(a, x).sum(), x, create_graph=True)[0]

    assert routed(lambda: gradgradcheck(lambda x: theirs(a.detach(), x), x))
    assert routed(lambda: gradcheck(slope, (a, x)))


@each_tail
def test_it_saves_what_torch_saves(theirs, ours):
    a, x = contract.LOWER.inputs(5)
    route_safety.check_saved_tensors(lambda x: theirs(a, x), x)
    route_safety.check_checkpoints(lambda x: theirs(a, x), x)


def test_a_gamma_distributions_cdf_has_both_gradients():
    shape, rate = (torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in (2.5, 0.5))
    routed(lambda: torch.distributions.Gamma(shape, rate).cdf(torch.tensor(3.0)).backward())
    assert shape.grad.item() == pytest.approx(-0.25217540042362785, rel=1e-14)
    assert rate.grad.item() == pytest.approx(
        3 * float(contract.LOWER_DX.exact(2.5, 1.5)), rel=1e-14
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_the_sample_gradient_is_routed(dtype, device):
    inputs = [v.view(5, 10).T for v in contract.SAMPLE_DA.inputs(50, dtype, device)]
    got = routed(lambda: torch._standard_gamma_grad(*inputs))
    assert_same(got, contract.SAMPLE_DA.ours(*inputs))


def test_rsample_keeps_torchs_stream_and_gets_the_exact_gradient():
    def draw(a):
        torch.manual_seed(0)
        return torch.distributions.Gamma(a, 1.0).rsample()

    a = torch.logspace(-1, 4, 50, dtype=torch.float64)
    x = draw(a)
    with omf.override():
        assert_same(draw(a), x)
    expected = torch.from_numpy(contract.SAMPLE_DA.reference(a.numpy(), x.numpy()))
    torch.testing.assert_close(routed(lambda: gradient(draw)(a)), expected, rtol=1e-8, atol=0)


@pytest.mark.slow
def test_compiled_code_is_routed():
    spellings = [lambda x: torch.igamma(x + 1, x), lambda x: torch.special.gammaincc(x + 1, x)]
    route_safety.check_compiled(spellings, torch.rand(100))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback(
        "a = x.clone().requires_grad_(); torch._standard_gamma_grad(x, x); "
        "(torch.igamma(a, x) * torch.igammac(x, a)).sum().backward()"
    )

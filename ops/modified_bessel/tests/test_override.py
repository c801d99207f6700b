import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety, routes
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import backward
from ops_multimodal_fusion_modified_bessel.contract import PAIRS

DIFFERENTIABLE = ["i0", "i1", "i0e", "i1e"]
NOT_IN_TORCH = [
    f"{prefix}{order}"
    for prefix in ("modified_bessel_i", "modified_bessel_k", "scaled_modified_bessel_k")
    for order in (0, 1)
]
NAMES = DIFFERENTIABLE + NOT_IN_TORCH
POINTS = [0.25, 0.5, 2, 7, 30, 91]


@pytest.mark.parametrize("name", NAMES)
def test_the_route(name, device):
    routes.check_elementwise_route(getattr(torch.special, name), getattr(omf, name), device)


def test_every_spelling_of_i0(device):
    x = torch.tensor(POINTS).to(device)
    for call in (torch.i0, torch.Tensor.i0, torch.Tensor.i0_, lambda x: torch.i0(x, out=x)):
        assert_same(routes.routed(lambda call=call: call(x.clone())), omf.i0(x))
    with omf.override():
        assert_same(backward(lambda x: x.clone().i0_())(x), omf.i1(x))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", NAMES[1:])
def test_it_has_our_derivatives(name, device):
    x = torch.tensor(POINTS).to(device)
    routes.check_route_derivatives(getattr(torch.special, name), getattr(omf, name), x)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", ["modified_bessel_k0", "scaled_modified_bessel_k1"])
def test_the_slope_in_a_half_type(name, device):
    x = torch.tensor(POINTS[:-1]).bfloat16().to(device)
    routes.check_half_derivatives(getattr(torch.special, name), PAIRS[name][1].exact, x)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_it_saves_what_torch_saves(name):
    route_safety.check_saved_tensors(getattr(torch.special, name), torch.randn(5))


@pytest.mark.slow
def test_compiled_code_is_routed():
    slopes = [torch.special.i0e, torch.special.modified_bessel_k0]
    spellings = [torch.i0, *(torch.vmap(torch.func.grad(f)) for f in slopes)]
    route_safety.check_compiled(spellings, torch.tensor(POINTS))


@pytest.mark.npu
@pytest.mark.parametrize("name", NAMES)
def test_no_cpu_fallback(name):
    f = f"torch.special.{name}"
    routes.assert_no_cpu_fallback(
        f"{f}(x.half()); {f}(x, out=x); {f}(x.requires_grad_()).sum().backward()"
    )

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety, routes
from ops_multimodal_fusion_bessel.contract import PAIRS

POINTS = [0.25, 1.5, 3, 5.25, 30]
each_name = pytest.mark.parametrize("name", PAIRS)


@each_name
def test_the_route(name, device):
    routes.check_elementwise_route(getattr(torch.special, name), getattr(omf, name), device)


@each_name
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives(name, device):
    x = torch.tensor(POINTS).to(device)
    routes.check_route_derivatives(getattr(torch.special, name), getattr(omf, name), x)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_slope_in_a_type_that_torch_refuses(dtype, device):
    x = torch.tensor(POINTS).to(dtype).to(device)
    routes.check_half_derivatives(torch.special.bessel_y1, PAIRS["bessel_y1"][1].exact, x)


@pytest.mark.slow
def test_compiled_code_is_routed():
    spellings = [torch.special.airy_ai, torch.vmap(torch.func.grad(torch.special.bessel_j0))]
    route_safety.check_compiled(spellings, torch.tensor(POINTS))


@pytest.mark.npu
@each_name
def test_no_cpu_fallback(name):
    f = f"torch.special.{name}"
    routes.assert_no_cpu_fallback(
        f"{f}(x.half()); {f}(x, out=x); {f}(x.requires_grad_()).sum().backward()"
    )

import mpmath as mp
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import route_safety, routes

POINTS = [4096, 30, 2, 0.5, -3]


def test_the_route(device):
    routes.check_elementwise_route(torch.special.erfcx, omf.erfcx, device)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives(device):
    routes.check_route_derivatives(torch.special.erfcx, omf.erfcx, torch.tensor(POINTS).to(device))


def exact(x):
    return mp.exp(x * x) * mp.erfc(x)


def test_it_has_derivatives_of_every_order(device):
    dtype = torch.float64 if device == "cpu" else torch.float32
    x = torch.tensor([-5, -0.3, 0, 0.7, 0.72, 0.99, 1.01, 3, 30, 4096], dtype=dtype)
    routes.check_higher_orders(torch.special.erfcx, exact, x.to(device), range(4, 9))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_slope_in_a_type_that_torch_refuses(dtype, device):
    x = torch.tensor([-2, 0.5, 3, 30]).to(dtype).to(device)
    routes.check_half_derivatives(torch.special.erfcx, lambda x: mp.diff(exact, x), x)


def test_it_saves_what_torch_saves():
    route_safety.check_saved_tensors(torch.special.erfcx, torch.randn(5))
    route_safety.check_checkpoints(torch.special.erfcx, torch.randn(5, dtype=torch.float64))


@pytest.mark.slow
def test_compiled_code_is_routed():
    spellings = [torch.special.erfcx, torch.vmap(torch.func.grad(torch.special.erfcx))]
    route_safety.check_compiled(spellings, torch.tensor(POINTS))


def test_ndtr_is_left_to_torch(device):
    routes.assert_left_to_torch(lambda: torch.special.ndtr(torch.tensor(POINTS).to(device)))


@pytest.mark.npu
def test_no_cpu_fallback():
    routes.assert_no_cpu_fallback("torch.special.erfcx(x.half()); torch.special.erfcx(x, out=x)")

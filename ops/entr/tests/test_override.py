import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import gradient, route_safety, routes
from ops_multimodal_fusion.testing.checks import assert_same


def test_the_routes(device):
    routes.check_elementwise_route(torch.special.entr, omf.entr, device)
    routes.check_elementwise_route(torch.special.xlog1py, omf.xlog1py, device, inputs=2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int64], ids=str)
def test_a_number_on_either_side(dtype, device):
    x = torch.arange(6).to(dtype).to(device)
    for given in [(x, 0.5), (2.5, x), (x, 2), (3, x)]:
        expected = omf.xlog1py(*given)
        assert_same(routes.routed(lambda given=given: torch.special.xlog1py(*given)), expected)
        out = torch.empty_like(expected)
        routes.routed(lambda given=given, out=out: torch.special.xlog1py(*given, out=out))
        assert_same(out, expected)


def test_torchs_derivatives_stay(device):
    def f(x):
        return torch.special.entr(x) + torch.special.xlog1py(2, x) + torch.special.xlog1py(x, 1)

    x = torch.tensor([0.25, 1, 3])
    expected = -1 - x.log() + 2 / (1 + x) + torch.tensor(2).log()
    torch.testing.assert_close(routes.routed(lambda: gradient(f)(x.to(device))).cpu(), expected)


@pytest.mark.slow
def test_compiled_code_is_routed():
    spellings = [torch.special.entr, lambda x: torch.special.xlog1py(x, x)]
    route_safety.check_compiled(spellings, torch.rand(100))


@pytest.mark.npu
def test_no_cpu_fallback():
    routes.assert_no_cpu_fallback(
        "a = x.clone().requires_grad_(); f = torch.special.xlog1py; "
        "(torch.special.entr(a) + f(a, a) + f(a, 2) + f(0.5, a)).sum().backward()"
    )

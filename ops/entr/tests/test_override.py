import math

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


def test_derivatives_with_a_number_on_either_side(device):
    def f(x):
        return torch.special.entr(x) + torch.special.xlog1py(2, x) + torch.special.xlog1py(x, 1)

    x = torch.tensor([0.25, 1, 3])
    expected = -1 - x.log() + 2 / (1 + x) + torch.tensor(2).log()
    torch.testing.assert_close(routes.routed(lambda: gradient(f)(x.to(device))).cpu(), expected)


def test_the_derivatives_are_ours(device):
    """torch's slope in y is NaN at x = 0 and y = -1, as is that of an entropy term left out."""
    x, y = (torch.tensor(v, device=device, requires_grad=True) for v in ([0.0, 3], [-1.0, 1]))
    routes.routed(lambda: torch.special.xlog1py(x, y).sum().backward())
    torch.testing.assert_close(x.grad.cpu(), torch.tensor([0, math.log(2)]))
    torch.testing.assert_close(y.grad.cpu(), torch.tensor([0, 1.5]))
    slopes = routes.routed(lambda: gradient(lambda p: torch.special.entr(p)[1:])(x.detach()))
    torch.testing.assert_close(slopes.cpu(), torch.tensor([0, -1 - math.log(3)]))


def test_it_saves_what_torch_saves():
    p, other = torch.rand(5, dtype=torch.float64), torch.rand(2, 5, dtype=torch.float64)
    xlog1py = torch.special.xlog1py
    for theirs in [
        torch.special.entr,
        lambda x: xlog1py(x, other),
        lambda y: xlog1py(other, y),
        lambda x: xlog1py(x, x * other),
        lambda y: xlog1py(2, y),
    ]:
        route_safety.check_saved_tensors(theirs, p)
        route_safety.check_checkpoints(theirs, p)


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

from functools import partial

import mpmath as mp
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import gradient, route_safety, routes
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion_zeta import contract

each_side = pytest.mark.parametrize(
    "place", [lambda x: (x, 1), lambda x: (x, 0.75), lambda x: (2.5, x)], ids=["1", "q", "s"]
)


def test_the_route(device):
    routes.check_elementwise_route(torch.special.zeta, omf.zeta, device, inputs=2)


@each_side
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int64], ids=str)
def test_a_number_on_either_side(place, dtype, device):
    given = place(torch.arange(6).to(dtype).to(device))
    expected = omf.zeta(*given)
    assert_same(routes.routed(partial(torch.special.zeta, *given)), expected)
    out = torch.empty_like(expected)
    routes.routed(partial(torch.special.zeta, *given, out=out))
    assert_same(out, expected)


@each_side
def test_the_gradient_beside_a_number(place, device):
    x = torch.tensor([1.5, 2, 30]).to(device)
    got = routes.routed(lambda: gradient(lambda x: torch.special.zeta(*place(x)))(x))
    torch.testing.assert_close(got.cpu(), gradient(lambda x: omf.zeta(*place(x)))(x).cpu())


@each_side
def test_a_number_beside_what_torch_must_serve(place, device):
    x = torch.tensor([1.5, 3])
    routes.assert_left_to_torch(lambda: torch.special.zeta(*place(x.cfloat())))
    if device == "npu":
        routes.assert_left_to_torch(lambda: torch.special.zeta(*place(x.double().npu())), "npu")


def test_it_gains_the_gradient_in_s(device):
    inputs = contract.ZETA.inputs(50, torch.float32, device)
    found = routes.routed(lambda: gradient(torch.special.zeta)(*inputs))
    for got, expected in zip(found, gradient(omf.zeta)(*inputs), strict=True):
        assert_same(got, expected)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives_in_q(device):
    s, q = torch.tensor(1.1).to(device), torch.tensor([0.01, 0.5, 3e8]).to(device)
    routes.check_route_derivatives(partial(torch.special.zeta, s), partial(omf.zeta, s), q)


def test_it_keeps_every_order_in_q():
    s, q = torch.tensor(3.0).double(), torch.tensor([-1.25, 0.5, 4]).double()
    exact = partial(contract.ZETA.exact, mp.mpf(3))
    routes.check_higher_orders(partial(torch.special.zeta, s), exact, q, range(1, 5))


def test_it_saves_what_torch_saves():
    s, q = contract.ZETA.inputs(5)
    for theirs in partial(torch.special.zeta, s), partial(torch.special.zeta, 2.5):
        route_safety.check_saved_tensors(theirs, q)
        route_safety.check_checkpoints(theirs, q)


@pytest.mark.slow
def test_compiled_code_is_routed():
    f = torch.special.zeta
    spellings = [lambda x: f(x + 1, x), lambda x: f(30.5, x), lambda x: f(x + 1, 0.3)]
    route_safety.check_compiled(spellings, torch.rand(100))


@pytest.mark.slow
def test_compiled_code_has_the_gradient_in_s():
    compiled = torch.compile(lambda s: torch.special.zeta(s, 1), options={"cpp.vec_isa_ok": False})
    s = torch.rand(100) + 1.5
    with omf.override():
        assert_same(gradient(compiled)(s), gradient(lambda s: omf.zeta(s, 1))(s))


@pytest.mark.slow
def test_a_compiled_transform_has_the_gradient_in_s():
    s, q = torch.tensor([2.5, 3]), torch.tensor([1.5, 2])
    slope = torch.func.grad(lambda s: torch.special.zeta(s, q).sum())
    with omf.override():
        found = torch.compile(slope, backend="aot_eager", fullgraph=True)(s)
    expected = [float(mp.zeta(*point, 1)) for point in zip(s.tolist(), q.tolist(), strict=True)]
    torch.testing.assert_close(found, torch.tensor(expected))


@pytest.mark.npu
def test_no_cpu_fallback():
    routes.assert_no_cpu_fallback(
        "a = (x + 1).requires_grad_(); f = torch.special.zeta; "
        "(f(a, a) + f(a, 2) + f(2.5, a)).sum().backward()"
    )

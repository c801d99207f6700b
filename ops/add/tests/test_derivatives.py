from functools import partial

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jvp, vmap
from torch.testing import assert_close

import ascend_ops  # noqa: F401
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run, work_left_to_torch
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite
from ops_multimodal_fusion.testing.forward_mode import each_way_to_run, forward_derivatives
from ops_multimodal_fusion_add import add, contract

DOUBLE = torch.float64


@pytest.fixture
def function():
    return contract.VALUE


class TestAdd(DerivativeSuite):
    # Its gradient is the incoming one, so nothing runs on any device.
    test_the_npu_needs_nothing_from_the_host = None

    def test_the_gradient_is_a_kernel_and_a_product(self, function):
        inputs = [x.requires_grad_() for x in function.inputs(9)]
        y, ones = add(*inputs), torch.ones(9, dtype=DOUBLE)
        call = partial(torch.autograd.grad, y, inputs, ones, retain_graph=True)
        assert not kernels_run(call)
        assert not work_left_to_torch(call)


@pytest.mark.parametrize("f", [add, torch.ops.ascend_ops.add], ids=["add", "alias"])
@pytest.mark.parametrize("other", [DOUBLE, torch.complex128], ids=str)
@pytest.mark.parametrize("shapes", [((2, 3), (2, 3)), ((2, 1, 3), (4, 1)), ((), (3,))], ids=str)
def test_gradcheck(f, shapes, other):
    x = torch.randn(shapes[0], dtype=DOUBLE, requires_grad=True)
    y = torch.randn(shapes[1], dtype=other, requires_grad=True)
    assert gradcheck(f, (x, y), check_forward_ad=True)
    assert gradgradcheck(f, (x, y), check_fwd_over_rev=True)


def test_gradients_are_summed_and_cast(device):
    x = torch.ones(3, dtype=torch.float16).to(device).requires_grad_()
    y = torch.ones(5, 1).to(device).requires_grad_()
    scalar = torch.tensor(2.0, requires_grad=True)
    add(add(x, y).mul_(2), scalar).sum().backward()
    assert_same(x.grad, torch.full((3,), 10.0, dtype=torch.float16))
    assert_same(y.grad, torch.full((5, 1), 6.0))
    assert_same(scalar.grad, torch.tensor(15.0))


def test_a_lone_tangent_is_broadcast_and_cast():
    x, y = torch.randn(3), torch.randn(2, 1, dtype=DOUBLE)
    assert_same(jvp(lambda x: add(x, y), (x,), (x,))[1], x.double().expand(2, 3))


@pytest.mark.parametrize("dims", [(0, 0), (1, None), (None, 0), (1, 0)], ids=str)
@pytest.mark.parametrize("shape", [(3,), (3, 1, 1)], ids=str)
def test_vmap_broadcasts_and_promotes_as_a_loop_does(dims, shape):
    x, y = torch.randn(3, 3), torch.randn(shape, dtype=DOUBLE)

    def sample(tensor, dim, i):
        return tensor if dim is None else tensor.select(dim, i)

    loop = torch.stack([sample(x, dims[0], i) + sample(y, dims[1], i) for i in range(3)])
    assert_same(vmap(add, dims)(x, y), loop)


@pytest.mark.parametrize(
    "transform",
    [
        hessian,
        lambda f: jacfwd(jacfwd(f)),
        lambda f: vmap(grad(f)),
        lambda f: grad(lambda x: vmap(f)(x).sum()),
        lambda f: torch.compile(grad(f), fullgraph=True, dynamic=True, backend="aot_eager"),
    ],
)
def test_compositions(transform):
    x = torch.randn(2, 3)
    ours = transform(lambda x: add(x.sin(), x[..., :1] ** 2).square().sum())
    assert_close(ours(x), transform(lambda x: (x.sin() + x[..., :1] ** 2).square().sum())(x))


@each_way_to_run
def test_forward_mode(way, device):
    x, direction = torch.rand(2, 3), torch.rand(2, 3)
    found = forward_derivatives(
        lambda x: x * add(x, x * x), x.to(device), direction.to(device), way
    )
    for name, got in found.items():
        slope = 2 + 6 * x if name == "hessian" else 2 * x + 3 * x * x
        assert_close(got, slope * direction, msg=name)


@pytest.mark.slow
def test_opcheck():
    x, y = (
        torch.randn(3, 4, requires_grad=True),
        torch.randn(4, 1, dtype=DOUBLE, requires_grad=True),
    )
    torch.library.opcheck(torch.ops.ops_multimodal_fusion.add.default, (x.T, y))

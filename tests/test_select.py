"""`select=`, on every function that has it. The operators' own tests cover ties."""

import inspect

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, vmap
from torch.testing import assert_close

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.forward_mode import each_way_to_run, forward_derivatives
from ops_multimodal_fusion.testing.matrices import never_waiting

NAMES = [
    name
    for name in omf.__all__
    if name != "override" and "select" in inspect.signature(getattr(omf, name)).parameters
]
SLICES = [slice(1), slice(-1, None), slice(1, -1), slice(None), slice(-9, 2**70, 2), slice(2, 1)]
pytestmark = pytest.mark.parametrize("name", NAMES)


def shapes(name):
    return [(4, 4)] if name == "eigh" else [(4, 4), (5, 3), (3, 5)]


def separated(*shape, dtype=torch.float32):
    """Values near 1, 2, 3 and so on."""
    steps = torch.eye(*shape[-2:]) * torch.arange(1, shape[-1] + 1)
    return (steps + 0.1 * torch.randn(shape, dtype=torch.promote_types(dtype, steps.dtype))).to(
        dtype
    )


def sliced(name, a, select, home=omf):
    if name == "eigh":
        return [x[..., select] for x in home.eigh(a)]
    u, s, vh = home.svd(a, False)
    return [u[..., select], s[..., select], vh[..., select, :]]


def smooth(name, select, by_torch=False):
    """A function of `a` that uses every result, and none of the signs or phases."""

    def f(a):
        a = (a + a.mH) / 2 if name == "eigh" else a
        found = (
            sliced(name, a, select, torch.linalg)
            if by_torch
            else getattr(omf, name)(a, select=select)
        )
        left, values, right = (found[1], found[0], found[1].mH) if name == "eigh" else found
        return ((left * values.square().unsqueeze(-2)).unsqueeze(-1) * right.unsqueeze(-3)).sum(-2)

    return f


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.complex64], ids=str)
def test_results_are_slices_of_the_whole(name, dtype, device):
    f = getattr(omf, name)
    for shape in [*((2, *shape) for shape in shapes(name)), (0, 3, 3), (0, 0)]:
        a = separated(*shape, dtype=dtype).to(device)
        for select in SLICES:
            found, promised = f(a, select=select), f(a.to("meta"), select=select)
            assert type(found) is type(f(a))
            for x, meta, exact in zip(found, promised, sliced(name, a, select), strict=True):
                assert_same(x, exact)
                assert (x.shape, x.stride(), x.dtype) == (meta.shape, meta.stride(), meta.dtype)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_bad_selection(name, device):
    a = torch.eye(3, device=device)
    for select, rule in [
        (0, "be a slice, .* got 0"),
        ([0, 1], r"be a slice, .* got \[0, 1\]"),
        (slice(1.5), r"be a slice of integers, got slice\(None, 1.5, None\)"),
        (slice(torch.tensor(1.5)), "be a slice of integers, got"),
        (slice(None, None, -1), "have a positive step, got -1"),
        (slice(0, 2, 0), "have a positive step, got 0"),
    ]:
        with pytest.raises(RuntimeError, match=f"^{name}: select must {rule}"):
            getattr(omf, name)(a, select=select)
    with pytest.raises(RuntimeError, match=rf"^{name}: takes select as .* got \[1\]"):
        getattr(torch.ops.ops_multimodal_fusion, name)(a, select=[1])


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("select", [slice(1, 2), slice(None, None, 2), slice(-2, None)], ids=str)
def test_against_finite_differences(name, select, dtype):
    for shape in shapes(name):
        a = separated(2, *shape, dtype=dtype).requires_grad_()
        assert gradcheck(smooth(name, select), a, check_forward_ad=True, fast_mode=True)
        assert gradgradcheck(smooth(name, select), a, check_fwd_over_rev=True, fast_mode=True)


def test_an_empty_selection_has_no_slope(name, device):
    f, a = smooth(name, slice(0)), separated(2, 3, 3).to(device).requires_grad_()
    assert not torch.autograd.grad(f(a).sum(), a)[0].cpu().any()
    assert not grad(lambda a: f(a).sum())(a).cpu().any()
    assert not torch.func.jvp(f, (a,), (a,))[1].cpu().any()


@each_way_to_run
def test_forward_mode(name, way):
    a, direction = separated(2, 3, 3).double(), torch.randn(2, 3, 3).double()
    exact = forward_derivatives(smooth(name, slice(1), True), a, direction, "eager")
    for transform, found in forward_derivatives(smooth(name, slice(1)), a, direction, way).items():
        assert_close(found, exact[transform])


def test_vmap(name):
    ours, theirs = (
        lambda a, flag=flag: smooth(name, slice(1, 3), flag)(a).sum() for flag in (0, 1)
    )
    a = separated(3, 4, 4).double()
    assert_close(vmap(grad(ours))(a), grad(theirs)(a))
    assert_close(grad(lambda a: vmap(ours)(a).sum())(a), grad(theirs)(a))
    with torch.no_grad():
        assert_close(torch.func.jacrev(ours)(a), grad(theirs)(a))


@pytest.mark.slow
def test_compile_with_dynamic_shapes(name):
    torch.compiler.reset()
    ours, theirs = (smooth(name, slice(-2, None), flag) for flag in (False, True))
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for call, shape in enumerate([(2, 4, 4), (3, 5, 5), (2, 33, 33)]):
        a = separated(*shape).double().requires_grad_()
        with torch.compiler.set_stance("fail_on_recompile" if call else "default"):
            assert_close(
                torch.autograd.grad(compiled(a).sum(), a), torch.autograd.grad(theirs(a).sum(), a)
            )


@pytest.mark.parametrize("select", [None, slice(1)], ids=str)
@pytest.mark.slow
def test_compiled_autograd_has_one_graph(name, select):
    torch.compiler.reset()
    a = separated(2, 3, 3).double().requires_grad_()
    loss = smooth(name, select)(a).sum()
    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    with torch._dynamo.compiled_autograd._enable(compiler):
        loss.backward()
    assert_close(a.grad, grad(lambda a: smooth(name, select or slice(None), True)(a).sum())(a))


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_tracing_and_scripting(name):
    a, operator = separated(2, 3, 3), getattr(torch.ops.ops_multimodal_fusion, name)

    def scripted(a):
        return operator(a, select=[-2, 3])

    traced = torch.fx.symbolic_trace(lambda a: getattr(omf, name)(a, select=slice(-2, None)))
    for f in traced, torch.jit.script(scripted):
        assert_close(list(f(a)), sliced(name, a, slice(-2, None)), rtol=0, atol=0)
    torch.library.opcheck(operator.default, (a.requires_grad_(),), {"select": [0, 3, 2]})


@pytest.mark.npu
@pytest.mark.simulator
def test_nothing_waits_for_the_device(name):
    f, a = smooth(name, slice(1)), separated(2, 3, 3).npu().requires_grad_()
    with never_waiting():
        (first,) = torch.autograd.grad(f(a).sum(), a, create_graph=True)
        torch.autograd.grad(first.square().sum(), a)

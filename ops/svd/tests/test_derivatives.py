"""Derivatives against finite differences and torch's in float64, and under each transform."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from ops_multimodal_fusion.testing.forward_mode import each_way_to_run, forward_derivatives
from ops_multimodal_fusion_svd import nearest_rotation, svd, svdvals

OPS = torch.ops.ops_multimodal_fusion


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=str)


def separated(*shape, dtype=torch.float64):
    """Random matrices with singular values k, ..., 2, 1."""
    generator = torch.Generator().manual_seed(0)
    wide = torch.promote_types(dtype, torch.float64)
    u, s, vh = torch.linalg.svd(torch.randn(shape, dtype=wide, generator=generator), False)
    return (u * torch.arange(s.shape[-1], 0, -1) @ vh).to(dtype)


def invariants(factors):
    """What does not depend on the choice of signs, phases or a basis for the further columns."""
    u, s, vh = factors
    k = s.shape[-1]
    pairs = u[..., :k] * torch.arange(1, k + 1, device=s.device).to(s.dtype) @ vh[..., :k, :]
    return pairs, s, u[..., k:] @ u[..., k:].mH, vh[..., k:, :].mH @ vh[..., k:, :]


def rotation_by_torch(a):
    u, _, vh = torch.linalg.svd(a)
    sign = torch.linalg.det(u @ vh).detach().sign()[..., None, None]
    return torch.cat([u[..., :-1], u[..., -1:] * sign], -1) @ vh


# Each of our functions, and the same from torch.
PAIRS = {
    "svd": (lambda a: invariants(svd(a))[0], lambda a: invariants(torch.linalg.svd(a))[0]),
    "svdvals": (svdvals, torch.linalg.svdvals),
    "nearest_rotation": (nearest_rotation, rotation_by_torch),
}
each_function = each("name", PAIRS)


def losses(name):
    return [lambda a, f=f: (f(a) + 0.5).sin().sum() for f in PAIRS[name]]


def check_two_orders(f, a):
    a = a.requires_grad_()
    assert gradcheck(f, a, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(f, a, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True)


@each("dtype", [torch.float64, torch.complex128])
@each("full_matrices", [False, True])
@each("shape", [(2, 3, 3), (5, 3), (2, 2, 4), (1, 1), (3, 1)])
def test_svd_against_finite_differences(shape, full_matrices, dtype):
    def f(a):
        return torch.cat([x.flatten() for x in invariants(svd(a, full_matrices))])

    check_two_orders(f, separated(*shape, dtype=dtype))


@each("factor", [0, 1, 2])
@each("shape", [(3, 3), (4, 3), (2, 3)])
def test_each_real_factor_alone_with_its_null_vector(shape, factor):
    check_two_orders(lambda a: svd(a)[factor], separated(*shape))


@each("dtype", [torch.float64, torch.complex128])
@each("shape", [(2, 3, 3), (5, 3), (2, 4)])
def test_svdvals_against_finite_differences(shape, dtype):
    check_two_orders(svdvals, separated(*shape, dtype=dtype))


@each("n", [1, 2, 3, 5, 25])
def test_nearest_rotation_against_finite_differences(n):
    a = separated(n, n)
    mirrored = torch.cat([-a[:1], a[1:]])
    check_two_orders(nearest_rotation, torch.stack([a, mirrored, rotation_by_torch(a), a.mT @ a]))
    check_two_orders(nearest_rotation, torch.eye(n, dtype=torch.float64))


def test_a_loss_that_depends_on_the_phase_is_refused():
    a = separated(3, 3, dtype=torch.complex128).requires_grad_()
    with pytest.raises(RuntimeError, match=r"svd: .* phase"):
        svd(a).U.real.sum().backward()


def both_modes(f, a, direction):
    value, tangent = jvp(f, (a,), (direction,))
    weights = torch.arange(value.numel()).cos().view(value.shape).bfloat16().to(value)
    return tangent, torch.func.vjp(f, a)[1](weights)[0]


def assert_matches_float64(name, a, device, tolerance):
    ours, theirs = PAIRS[name]
    direction = torch.randn(a.shape, dtype=a.dtype)
    wide = torch.promote_types(a.dtype, torch.float64)
    # torch's complex tangent is wrong at large scales even in complex128, so it works near 1.
    size = a.abs().max().item()
    unit = size if name == "svdvals" else 1
    expected = both_modes(lambda a: theirs(a / size) * unit, a.to(wide), direction.to(wide))
    for x, exact in zip(
        both_modes(ours, a.to(device), direction.to(device)), expected, strict=True
    ):
        assert x.real.dtype == a.real.dtype
        assert (x.cpu() - exact).abs().max() <= tolerance * exact.abs().max()


@each("scale", [1e-25, 1, 1e20])
@pytest.mark.parametrize(
    ("name", "shape"),
    [*((name, (3, 3)) for name in PAIRS), ("svd", (5, 3)), ("svd", (2, 4)), ("svdvals", (2, 4))],
    ids=str,
)
def test_any_scale(name, shape, scale, device):
    assert_matches_float64(name, separated(4, *shape).mul(scale).float(), device, 2e-5)


@each("scale", [1e-25, 1e20])
def test_any_scale_in_complex64(scale):
    assert_matches_float64("svd", separated(4, 5, 3, dtype=torch.complex64) * scale, "cpu", 2e-5)


@each("dtype", [torch.float16, torch.bfloat16])
@each_function
def test_half_types(name, dtype, device):
    a = separated(4, 3, 3, dtype=dtype)
    assert_matches_float64(name, a, device, 4 * torch.finfo(dtype).eps)


def test_values_that_round_to_the_same_half_keep_their_gap(device):
    a = torch.tensor([[1, 2**-10], [2**-10, 1]], dtype=torch.bfloat16)
    assert svdvals(a.to(device)).tolist() == [1, 1]
    found = grad(lambda a: svd(a).U[0, 0] ** 2)(a.to(device))
    exact = grad(lambda a: torch.linalg.svd(a).U[0, 0] ** 2)(a.double())
    assert_close(found.cpu().double(), exact, rtol=0.02, atol=1)


@each_function
def test_empty_input(name):
    for shape in [(0, 3, 3), (2, 0, 0)]:
        assert grad(losses(name)[0])(torch.ones(shape)).shape == shape


COMPOSITIONS = {
    "grad(vmap)": lambda f: grad(lambda a: vmap(f)(a).sum()),
    "vmap(grad)": lambda f: vmap(grad(f)),
    "vmap(hessian)": lambda f: vmap(hessian(f)),
    "jacfwd(jacfwd)": lambda f: jacfwd(jacfwd(f)),
    "jacrev(jacfwd)": lambda f: jacrev(jacfwd(f)),
    "jacrev(jacrev(vmap))": lambda f: jacrev(jacrev(vmap(f))),
}


@each("composition", COMPOSITIONS)
@each_function
def test_compositions(name, composition):
    ours, theirs = map(COMPOSITIONS[composition], losses(name))
    a = separated(2, 3, 3)
    assert_close(ours(a), theirs(a))


@each_way_to_run
@each_function
def test_forward_mode(name, way, device):
    """Of f(a) * a, which still has a tangent if f loses its own."""

    def unsigned(u, s, vh):
        return ((u * u * s.unsqueeze(-2)).unsqueeze(-1) * (vh * vh).unsqueeze(-3)).sum(-2)

    pair = PAIRS[name]
    if name == "svd":  # `invariants` calls arange, which torch cannot export inside jvp
        pair = lambda a: unsigned(*svd(a)), lambda a: unsigned(*torch.linalg.svd(a))
    ours, theirs = (lambda a, f=f: f(a).reshape(*a.shape[:-1], -1) * a for f in pair)
    a, direction = separated(2, 3, 3), torch.randn(2, 3, 3).double()
    first = jvp(theirs, (a,), (direction,))[1]
    second = jvp(grad(lambda a: theirs(a).sum()), (a,), (direction,))[1]
    dtype, tolerance = (torch.float64, 1e-11) if device == "cpu" else (torch.float32, 1e-4)
    found = forward_derivatives(ours, a.to(dtype).to(device), direction.to(dtype).to(device), way)
    for transform, got in found.items():
        exact = second if transform == "hessian" else first
        assert (got - exact).abs().max() <= tolerance * exact.abs().max(), transform


def test_forward_mode_over_the_backward_of_a_gradient(device):
    def penalty(svd):
        slope = grad(lambda a: svd(a)[0].pow(4).sum())
        return grad(lambda a: slope(a).square().sum())

    a, direction = separated(2, 3, 3), torch.randn(2, 3, 3).double()
    exact = jvp(penalty(torch.linalg.svd), (a,), (direction,))[1]
    got = jvp(penalty(svd), (a.float().to(device),), (direction.float().to(device),))[1].cpu()
    assert (got - exact).abs().max() <= 1e-4 * exact.abs().max()


def test_complex_hessians_under_vmap():
    def loss(f):
        return lambda x: (f(torch.complex(x[0], x[1])) + 0.5).sin().sum().real

    ours, theirs = map(loss, PAIRS["svd"])
    a = separated(2, 2, 3, dtype=torch.complex128)
    x = torch.stack([a.real, a.imag], 1)
    expected = torch.stack([torch.autograd.functional.hessian(theirs, one) for one in x])
    assert_close(vmap(hessian(ours))(x), expected)


@each_function
@pytest.mark.slow
def test_compile_with_dynamic_shapes(name):
    torch.compiler.reset()
    ours, theirs = losses(name)
    compiled = torch.compile(ours, fullgraph=True, dynamic=True, backend="aot_eager")
    for call, shape in enumerate([(2, 3, 3), (5, 4, 4)]):
        a = separated(*shape).requires_grad_()
        with torch.compiler.set_stance("fail_on_recompile" if call else "default"):
            assert_close(torch.autograd.grad(compiled(a), a)[0], grad(theirs)(a))
    compiled = torch.compile(grad(ours), fullgraph=True, backend="aot_eager")
    assert_close(compiled(a.detach()), grad(theirs)(a))


@each_function
@pytest.mark.slow
def test_backward_after_export_and_vmap(name):
    ours, theirs = losses(name)

    class Model(torch.nn.Module):
        def forward(self, a):
            return ours(a)

    shapes = [{0: torch.export.Dim("batch")}]
    exported = torch.export.export(Model(), (separated(2, 3, 3),), dynamic_shapes=shapes).module()
    for f in (exported, vmap(ours)):
        a = separated(5, 3, 3).requires_grad_()
        f(a).sum().backward()
        assert_close(a.grad, grad(theirs)(a))


@each("f", ["svd", "svdvals", "nearest_rotation"])
def test_autocast_and_inference_mode(f):
    def first(a):
        result = getattr(OPS, f)(a)
        return result[0] if f == "svd" else result

    a = separated(2, 3, 3, dtype=torch.bfloat16).float()
    expected = first(a), grad(lambda a: first(a).sum())(a)
    with torch.autocast("cpu"):
        assert_close((first(a.bfloat16()), grad(lambda a: first(a).sum())(a)), expected)
    with torch.inference_mode():
        assert_close(first(a.clone()), expected[0])


@pytest.mark.parametrize(
    ("name", "shapes", "dtype", "rest"),
    [
        ("svd", [(2, 4, 3)], torch.float32, ()),
        ("svd", [(2, 3)], torch.bfloat16, (False,)),
        ("svdvals", [(2, 3, 4)], torch.complex64, ()),
        ("nearest_rotation", [(2, 3, 3)], torch.float32, ()),
        ("_nearest_rotation_tangent", [(3, 3), (2, 3, 3)], torch.float64, ()),
    ],
    ids=str,
)
@pytest.mark.slow
def test_opcheck(name, shapes, dtype, rest):
    tensors = [separated(*shape, dtype=dtype).requires_grad_() for shape in shapes]
    torch.library.opcheck(getattr(OPS, name).default, (*tensors, *rest))


@pytest.mark.slow
def test_opcheck_of_the_phase_check():
    x = separated(2, 3, 3, dtype=torch.complex128)
    torch.library.opcheck(OPS._svd_phase_checked.default, (x.mH.clone().requires_grad_(), x))


@pytest.mark.npu
@pytest.mark.simulator
@each("dtype", [torch.float32, torch.float16])
def test_the_npu_needs_only_native_operators_and_never_waits(dtype):
    import omf_sim

    types = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
            result = operator(*args, **(kwargs or {}))
            types.add(getattr(result, "dtype", None))
            return result

    jobs = [(svd, (2, 5, 3)), (svd, (2, 3, 5)), (svdvals, (2, 5, 3)), (nearest_rotation, (2, 4, 4))]
    jobs = [(f, separated(*shape, dtype=dtype).npu().requires_grad_()) for f, shape in jobs]
    served, waits = omf_sim.served_by_cpu(), omf_sim.host_waits()
    for f, a in jobs:
        with Watch():
            results = f(a)
            ones = [torch.ones_like(x) for x in results] if f is svd else torch.ones_like(results)
            (first,) = torch.autograd.grad(results, a, ones, create_graph=True)
            torch.autograd.grad(first, a, torch.ones_like(a))
        jvp(f, (a,), (torch.ones_like(a),))
    assert omf_sim.host_waits() == waits
    used = {name for name, count in omf_sim.served_by_cpu().items() if count > served.get(name, 0)}
    assert used
    assert used - omf_sim.native_operators() == set()
    assert not any("svd" in name for name in used)
    assert torch.float64 not in types

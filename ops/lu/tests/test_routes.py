from functools import partial

import pytest
import torch
from torch import linalg
from torch._dynamo import compiled_autograd
from torch._subclasses import FakeTensorMode
from torch.autograd.functional import hessian
from torch.fx.experimental.proxy_tensor import make_fx

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import route_safety
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run, python_functions_run
from ops_multimodal_fusion.testing.matrices import check_route, never_waiting
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed


def shuffled(*shape):
    """Each column has one entry far above the others, so that the pivots are beyond doubt."""
    m, n = shape[-2:]
    rows = torch.rand(*shape[:-1]).argsort(-1)
    return torch.randn(shape) / 4 + 4 * torch.eye(m, n)[rows]


def with_factors(aten, *names):
    """torch's private operator, taking `out` as the public ones do."""

    def call(*inputs, out=None, **keywords):
        return aten(*inputs, **keywords, **dict(zip(names, out or (), strict=bool(out))))

    return call


DET = with_factors(torch.ops.aten._linalg_det, "result", "LU", "pivots")
SLOGDET = with_factors(torch.ops.aten._linalg_slogdet, "sign", "logabsdet", "LU", "pivots")
SOLVE = with_factors(torch.ops.aten._linalg_solve_ex, "result", "LU", "pivots", "info")


def factored_as_given(a):
    """Laid out so that solve and inv factor A: torch 2.10 factors Aᵀ if A is contiguous."""
    lower = torch.tensor([[1, 0], [0.5, 1]])
    return a.mT.contiguous().mT if SOLVE(lower, lower)[1][0, 1] else a


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 3, 5, 5), (3, 16, 16), (2, 32, 32)], ids=str)
@pytest.mark.parametrize("function", [DET, SLOGDET, linalg.inv_ex, linalg.lu_factor_ex])
def test_results_factors_and_pivots_are_torchs(function, shape, device):
    a = shuffled(*shape)
    check_route(function, a, device=device)
    check_route(function, a.mT, device=device)


@pytest.mark.parametrize("shape", [(4, 1), (1, 4), (2, 32, 3), (2, 3, 32), (2, 19, 27)], ids=str)
def test_factors_of_matrices_that_are_not_square(shape, device):
    check_route(linalg.lu_factor_ex, shuffled(*shape), device=device)


SYSTEMS = [((3, 3), (3, 2)), ((4, 3, 3), (3, 1)), ((3, 3), (4, 3, 3)), ((2, 1, 9, 9), (3, 9, 16))]
MANY_SIDES = [((2, 3, 3), (3, 40)), ((3, 3), (2, 3, 17)), ((2, 5, 5), (2, 5, 531))]


@pytest.mark.parametrize("left", [True, False])
def test_solve_and_lu_solve(left, device):
    for of_a, of_b in [*SYSTEMS, *MANY_SIDES, ((2, 32, 32), (32, 32))]:
        a, b = shuffled(*of_a), torch.randn(of_b)
        b = b if left else b.mT
        check_route(partial(SOLVE, left=left), a, b, device=device)
        for adjoint in False, True:
            function = partial(linalg.lu_solve, left=left, adjoint=adjoint)
            check_route(function, *linalg.lu_factor(a), b, device=device)


@pytest.mark.parametrize("of_b", [(3,), (20, 3)], ids=str)
def test_vectors(of_b, device):
    check_route(SOLVE, shuffled(20, 3, 3), torch.randn(of_b), device=device)


def test_pivots_may_point_upwards(device):
    pivots = torch.tensor([3, 1, 2], dtype=torch.int32)
    for adjoint in False, True:
        function = partial(linalg.lu_solve, adjoint=adjoint)
        check_route(function, torch.eye(3) + 0.25, pivots, torch.randn(3, 2), device=device)


@pytest.mark.parametrize("scale", [2.0**124, 2.0**-124, 2.0**50])
def test_factors_at_the_ends_of_the_range(scale, device):
    plain, b = shuffled(5, 6, 6).mul(4).round() / 4, torch.randn(5, 6, 1).mul(4).round() / 4
    plain = factored_as_given(plain)
    x, lu, pivots, _ = SOLVE(plain, b)
    a, b = (plain * scale).to(device), (b * scale).to(device)
    found = routed(lambda: SOLVE(a, b))
    again = routed(lambda: linalg.lu_solve(*found[1:3], b)).cpu()
    ours = found[1].cpu()
    torch.testing.assert_close(
        [found[0].cpu(), again, ours.tril(-1) + ours.triu() / scale], [x, x, lu]
    )
    assert_same(found[2], pivots)


@pytest.mark.parametrize("adjoint", [False, True])
def test_lu_solve_with_columns_of_any_size(adjoint, device):
    plain, b = shuffled(5, 4, 4), torch.randn(5, 4, 2)
    sizes = torch.tensor([115.0, -115, 0, -60]).exp2()
    exact = linalg.solve(plain.double().mT if adjoint else plain.double(), b.double())
    of_b, of_x = (sizes[:, None], 1) if adjoint else (1, sizes[:, None])
    given = [x.to(device) for x in (*linalg.lu_factor(plain * sizes), b * of_b)]
    x = routed(lambda: linalg.lu_solve(*given, adjoint=adjoint))
    torch.testing.assert_close(x.cpu() * of_x, exact.float())


@pytest.mark.npu
@pytest.mark.parametrize("left", [True, False])
def test_many_right_hand_sides_with_rows_of_any_size(left):
    plain, b = shuffled(4, 4), torch.randn(4, 20)
    sizes = torch.tensor([[115.0], [-115], [0], [-60]]).exp2()
    given = [(x * sizes if left else (x * sizes).mT).npu() for x in (plain, b)]
    x = routed(lambda: linalg.solve(*given, left=left)).cpu()
    torch.testing.assert_close(x if left else x.mT, linalg.solve(plain, b))


def singular_at_each_step(n):
    """Matrix k has a zero column k, counting from 1. Matrix 0 is sound."""
    a = shuffled(n + 1, n, n)
    for k in range(n):
        a[k + 1, :, k] = 0
    return factored_as_given(a)


CHECKED = [linalg.inv_ex, linalg.lu_factor_ex, lambda a, **check: linalg.solve_ex(a, a, **check)]


@pytest.mark.parametrize("n", [1, 3, 16])
def test_info(n, device):
    a = singular_at_each_step(n)
    for function in CHECKED:
        assert routed(partial(function, a.to(device)))[-1].tolist() == [*range(n + 1)]
    lu, pivots, _ = (x.cpu() for x in routed(lambda: linalg.lu_factor_ex(a.to(device))))
    permutation, lower, upper = torch.lu_unpack(lu, pivots)
    torch.testing.assert_close(permutation @ lower @ upper, a)


def test_info_at_the_largest_order():
    test_info(32, "cpu")


def test_errors_are_torchs(device):
    calls = [partial(function, check_errors=True) for function in CHECKED]
    calls += [linalg.lu_factor, lambda a: linalg.solve(a, a), linalg.inv]
    for call in calls:
        for a in singular_at_each_step(3), singular_at_each_step(3)[2]:
            with pytest.raises(RuntimeError) as theirs:
                call(a)
            with omf.override(), pytest.raises(theirs.type) as ours:
                call(a.to(device))
            assert str(theirs.value) in str(ours.value)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_matrix_that_is_not_finite_gives_what_torch_gives(value, device):
    a = torch.tensor([2, value]).diag()
    for function in linalg.det, linalg.slogdet, lambda a: linalg.inv_ex(a).info:
        torch.testing.assert_close(
            routed(partial(function, a.to(device))), function(a), equal_nan=True, check_device=False
        )


def test_nan_is_no_pivot(device):
    a = torch.tensor([[[0, 1, 0], [torch.nan, 1, 0], [last, 0, 1]] for last in (0, 2)])
    _, pivots, info = routed(lambda: linalg.lu_factor_ex(a.to(device)))
    assert pivots[:, 0].tolist() == [1, 3]
    assert info.tolist() == [1, 0]


def test_what_the_kernel_lacks_or_torch_refuses_is_left_to_torch():
    a = shuffled(2, 3, 3)
    lu, pivots = linalg.lu_factor(a)
    for call in [
        lambda: linalg.lu_factor_ex(a, pivot=False),
        lambda: linalg.solve(a, torch.ones(3), left=False),
        lambda: linalg.solve(a, torch.ones(4, 2)),
        lambda: linalg.solve(a, torch.ones(5, 3, 2)),
        lambda: linalg.solve(a, torch.ones(())),
        lambda: linalg.solve(a, a.double()),
        lambda: linalg.solve(a, a.int()),
        lambda: linalg.lu_solve(lu, pivots * 0, a),
        lambda: linalg.lu_solve(lu, pivots + 3, a),
        lambda: linalg.lu_solve(lu, pivots.long(), a),
        lambda: linalg.lu_solve(lu, pivots[:1], a),
        lambda: linalg.lu_solve(lu, pivots, torch.ones(3)),
    ]:
        assert_left_to_torch(call)


def test_an_output_may_be_the_input():
    a, b = shuffled(20, 3, 3).mT, torch.randn(20, 2, 3).mT
    x, inverse = linalg.solve(a, b), linalg.inv(a)
    torch.testing.assert_close(routed(lambda: linalg.solve(a, b, out=b)), x)
    torch.testing.assert_close(routed(lambda: linalg.inv(a, out=a)), inverse)


def test_lazily_negated_input_is_read_with_its_sign():
    a = shuffled(2, 3, 3)
    for function in linalg.det, linalg.inv, lambda b: linalg.lu_solve(*linalg.lu_factor(a), b):
        torch.testing.assert_close(routed(partial(function, torch._neg_view(a))), function(-a))


def test_which_factors_torch_expects_is_found_under_fake_tensors_too():
    probes = [route.cpp.scalars for route in registry.loaded["lu"].plugin.routes]
    with FakeTensorMode():
        found = [probe.__wrapped__() for probe in probes]  # past the cache
    assert found == [probe() for probe in probes]
    assert sum(map(len, found)) == 3


@pytest.mark.slow
def test_autograd_and_compiled_code():
    a = shuffled(20, 3, 3)
    route_safety.check_saved_tensors(linalg.det, a)
    route_safety.check_compiled([linalg.det, linalg.inv], a)


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.parametrize("sides", [1, 40])
def test_the_routes_never_wait(sides):
    a, b = singular_at_each_step(4).npu(), torch.ones(4, sides).npu()
    with omf.override(), never_waiting():
        linalg.det(a), a.det(), linalg.slogdet(a), linalg.inv_ex(a), linalg.solve_ex(a, b)
        linalg.lu_solve(*linalg.lu_factor_ex(a)[:2], b)


@pytest.mark.parametrize("n", [3, 40])
def test_a_call_runs_no_python_whether_it_is_taken_or_declined(n):
    a, out = shuffled(2, n, n), torch.empty(2, n, n).mT
    calls = [partial(f, a) for f in (linalg.inv, linalg.slogdet, linalg.lu_factor)]
    calls += [
        partial(linalg.solve, a, a),
        partial(linalg.inv_ex, a, out=(out, torch.empty(2).int())),
    ]
    if registry.loaded["lu"].plugin.native.has_unboxed_routes:
        calls.append(partial(linalg.det, a))
    with omf.override():
        assert not any(map(python_functions_run, calls))
    assert not any(map(python_functions_run, calls))


with_gates = pytest.mark.skipif(
    not registry.loaded["lu"].plugin.native.has_unboxed_routes,
    reason="the wheel was built against another torch",
)


@with_gates
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("n", [3, 9])
def test_det_writes_no_factors_unless_a_derivative_is_wanted(mode, n):
    a = shuffled(4, n, n)
    with omf.override():
        recorded = linalg.det(a.clone().requires_grad_())
        assert kernels_run(lambda: linalg.det(a.clone().requires_grad_())) == ["_linalg_det"]
        with mode():
            for function in (linalg.det, torch.det, torch.Tensor.det):
                assert kernels_run(partial(function, a)) == ["det"]
                assert_same(function(a), recorded.detach())
            assert_same(linalg.det(a.mT.contiguous().mT), recorded.detach())
    assert not kernels_run(partial(linalg.det, a))


@pytest.mark.parametrize("shape", [(2, 33, 33), (2, 3, 4), (3,), (0, 3, 3), (2, 0, 0)], ids=str)
def test_det_leaves_other_shapes_to_torch(shape):
    a = torch.ones(shape)
    assert_left_to_torch(lambda: linalg.det(a))
    assert_left_to_torch(lambda: linalg.det(a.clone().requires_grad_()))


@with_gates
@pytest.mark.parametrize("function", [linalg.det, torch.ops.ops_multimodal_fusion.det.default.op])
def test_the_gradient_of_det_runs_no_python_and_is_the_cofactors(function):
    a = torch.tensor([[[1.0, 2.0], [2.0, 4.0]], [[1.0, 2.0], [4.0, 3.0]]], requires_grad=True)
    weights = torch.tensor([2.0, -0.5])
    cofactors = torch.tensor([[[4.0, -2.0], [-2.0, 1.0]], [[3.0, -4.0], [-2.0, 1.0]]])
    with omf.override():
        assert not python_functions_run(partial(function, a))
        (found,) = torch.autograd.grad(function(a), a, weights, create_graph=True)
    torch.testing.assert_close(found, weights[:, None, None] * cofactors)
    (second,) = torch.autograd.grad(found[:, 0, 0].sum(), a)
    torch.testing.assert_close(second, weights[:, None, None] * torch.tensor([[0, 0], [0, 1.0]]))


@pytest.mark.slow
def test_det_compiles_and_traces_in_inference_mode():
    a = shuffled(4, 3, 3)
    with omf.override(), torch.inference_mode():
        expected = linalg.det(a)
        assert_same(routed(partial(torch.compile(lambda a: linalg.det(a)), a)), expected)
        graph = make_fx(lambda a: linalg.det(a), tracing_mode="fake")(a)
    assert "omf" not in graph.code
    torch.testing.assert_close(graph(a), expected)


@pytest.mark.slow
def test_compiled_autograd_takes_an_eager_det():
    a = torch.tensor([[1.0, 2.0], [2.0, 4.0]], requires_grad=True)
    with omf.override(), compiled_autograd._enable(torch.compile(backend="aot_eager")):
        linalg.det(a).backward()
    torch.testing.assert_close(a.grad, torch.tensor([[4.0, -2.0], [-2.0, 1.0]]))


@pytest.mark.parametrize("outer", ["reverse-mode", "forward-mode"])
def test_a_vectorized_hessian_of_det(outer):
    singular = torch.tensor([[1.0, 2.0], [2.0, 4.0]])
    with omf.override():
        found = hessian(linalg.det, singular, vectorize=True, outer_jacobian_strategy=outer)
    expected = torch.diag(torch.tensor([1.0, -1.0, -1.0, 1.0])).flip(0)
    torch.testing.assert_close(found.view(4, 4), expected)

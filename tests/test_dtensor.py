"""DTensor rules, in two gloo processes on loopback. This file is also the program that they run."""

import math
import os
import subprocess
import sys
from datetime import timedelta
from functools import partial

import pytest
import torch


@pytest.mark.slow
def test_sharded_operators_do_not_communicate(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(
            [sys.executable, __file__, str(rank), str(tmp_path / "store")],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        outputs = [rank.communicate(timeout=180)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0], "\n".join(outputs)


def leaves(found):
    return list(found) if isinstance(found, tuple) else [found]


def evaluate(function, inputs):
    """The results, those in inference mode, and the gradients."""
    with torch.inference_mode():
        inferred = leaves(function(*inputs))
    found = leaves(function(*inputs))
    if not inputs[0].requires_grad:
        return [*found, *inferred], []
    return [*found, *inferred], torch.autograd.grad(
        found, inputs, [y.detach().cos() for y in found]
    )


def placements(dim):
    from torch.distributed.tensor import Replicate, Shard

    return (Replicate() if dim is None else Shard(dim),)


def shared_out(mesh, x, dim):
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(x, mesh, placements(dim), src_data_rank=None)


def check(mesh, function, operands, result_dim, communicates=False):
    """Each operand is a tensor and its sharded dimension. None stands for replicated."""
    from torch.distributed.tensor.debug import CommDebugMode

    sharded = [shared_out(mesh, x, dim) for x, dim in operands]
    with CommDebugMode() as traffic:
        results, gradients = evaluate(function, sharded)
    case = (function, [(x.shape, dim) for x, dim in operands], traffic.get_comm_counts())
    assert bool(traffic.get_total_counts()) == communicates, case
    assert {y.placements for y in results} == {placements(result_dim)}, case
    actual = [*results, *gradients]
    expected = [y for part in evaluate(function, [x for x, _ in operands]) for y in part]
    assert [y.shape for y in actual] == [y.shape for y in expected], case
    torch.testing.assert_close([y.full_tensor() for y in actual], expected, equal_nan=True)


# Two operands' shapes and sharded dimensions, then the result's, and whether data must move.
BROADCASTS = [
    (((5, 3), 0), ((5, 3), 0), 0, False),
    (((5, 3), None), ((5, 3), 1), 1, False),
    (((5, 3), 0), ((3,), None), 0, False),
    (((3,), 0), ((5, 3), 1), 1, False),
    (((5, 1), None), ((3,), 0), 1, False),
    (((), None), ((1, 3), 0), 0, False),
    (((5, 3), 0), ((1, 3), 0), 0, True),
]


def has_gradient(function):
    from ops_multimodal_fusion.testing.derivatives import missing_derivative

    return all(missing_derivative(function, place) is None for place in range(function.arity))


def check_elementwise(mesh, function):
    differentiable = has_gradient(function)

    def operands(*forms):
        drawn = zip(function.inputs(20), forms, strict=False)
        return [
            (x[: math.prod(shape)].view(shape).clone().requires_grad_(differentiable), dim)
            for x, (shape, dim) in drawn
        ]

    for dim in (0, 1, 2, None):  # uneven, even, and an empty shard
        check(mesh, function.ours, operands(*[((5, 4, 1), dim)] * 4), dim)
    for first, second, dim, communicates in BROADCASTS if function.arity > 1 else ():
        check(mesh, function.ours, operands(first, second, first, first), dim, communicates)


def check_route(mesh, function):
    """In the tails, where torch's own values and derivatives differ from ours."""
    from ops_multimodal_fusion import override

    def value_and_slopes(inputs):
        y = function.torch(*inputs)
        return [y, *torch.autograd.grad(y, inputs, torch.ones_like(y))]

    whole = [x.requires_grad_() for x in function.inputs(51, torch.float32, hard=True)]
    sharded = [shared_out(mesh, x, 0) for x in whole]
    try:
        function.torch(*sharded)
    except NotImplementedError:  # torch 2.10 cannot shard its log_ndtr, and a route adds no rule
        with override("cpu"), pytest.raises(NotImplementedError, match="sharding strategy"):
            function.torch(*sharded)
        return
    if has_gradient(function) and function.torch(*whole).requires_grad:
        try:
            with override("cpu"):
                expected, actual = value_and_slopes(whole), value_and_slopes(sharded)
        except NotImplementedError:  # nor its i1, which its own derivative of i0 calls
            with pytest.raises(NotImplementedError, match=r"special_i1\..* sharding strategy"):
                value_and_slopes(sharded)
            return
        actual = [y.full_tensor() for y in actual]
        torch.testing.assert_close(actual, expected, equal_nan=True)


def check_operator(mesh, operator, compiles):
    """From its schema alone. Matrices are positive definite, which suits every solver."""
    parameters = torch._C.parse_schema(operator.schema).arguments
    count = sum(str(p.type) == "Tensor" for p in parameters)
    scalars = [1 for p in parameters[count:] if not p.has_default_value()]

    def function(*inputs):
        return operator.function(*inputs, *scalars)

    def operands(batch, dim):
        x = torch.rand(count, *batch, *[3] * operator.core_dims, dtype=torch.float64) * 0.6 + 0.3
        x = x @ x.mT + torch.eye(3) if operator.core_dims == 2 else x
        return [(part.clone().requires_grad_(), dim) for part in x]

    for dim in (0, 1, 2, None):
        check(mesh, function, operands((5, 4, 1), dim), dim)
    if operator.core_dims:
        check(mesh, function, operands((3,), 1), None, communicates=True)
    if compiles:
        compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=False)
        whole = [x for x, _ in operands((3,), 0)]
        sharded = [shared_out(mesh, x, 0) for x in whole]
        actual, expected = leaves(compiled(*sharded)), leaves(function(*whole))
        assert {y.placements for y in actual} == {placements(0)}
        gradients = torch.autograd.grad(actual, sharded, [y.detach().cos() for y in actual])
        exact = torch.autograd.grad(expected, whole, [y.detach().cos() for y in expected])
        torch.testing.assert_close([y.full_tensor() for y in gradients], list(exact))
    if operator.core_dims == 2 and [str(p.type) for p in parameters[:2]] == ["Tensor", "bool"]:
        check_a_flag_is_in_the_cache_key(mesh, operator)
    if parameters[-1].name == "select":
        for select in slice(1), slice(-2, None), slice(0):
            check(mesh, partial(operator.function, select=select), operands((5, 4), 0), 0)


def check_own_rule(mesh, case):
    """Only the operator knows where its results lie, so this checks their values."""
    whole = case.draw(5)
    expected = leaves(case.ours(*whole))
    for dim in (*range(min(x.dim() for x in whole)), None):
        actual = leaves(case.ours(*(shared_out(mesh, x, dim) for x in whole)))
        torch.testing.assert_close([y.full_tensor() for y in actual], expected, equal_nan=True)


def check_a_flag_is_in_the_cache_key(mesh, operator):
    op, tall = getattr(torch.ops.ops_multimodal_fusion, operator.name), torch.ones(3, 4, 2)
    try:
        expected = [[y.shape for y in leaves(op(tall, flag))] for flag in (False, True, False)]
    except RuntimeError:  # it takes square matrices, whose results have one shape
        return
    sharded = shared_out(mesh, tall, 0)
    for flag, shapes in zip((False, True, False), expected, strict=True):
        assert [y.shape for y in leaves(op(sharded, flag))] == shapes


def check_installed_operators(mesh):
    from ops_multimodal_fusion._host import registry
    from ops_multimodal_fusion.testing import contract_of

    compiled = set()  # one of each kind, because it is slow
    for name, entry in registry.loaded.items():
        for function in contract_of(name).FUNCTIONS:
            check_elementwise(mesh, function)
            if entry.plugin.routes and function.torch:
                check_route(mesh, function)
        for operator in entry.plugin.operators:
            if operator.core_dims is None:
                if operator.sharding_rule:
                    check_own_rule(mesh, contract_of(name).BENCHMARKS[0])
            elif operator.function:
                check_operator(mesh, operator, compiles=operator.core_dims not in compiled)
                compiled.add(operator.core_dims)


def check_a_function_that_is_passed_in(mesh):
    import ops_multimodal_fusion as omf

    if hasattr(omf, "matrix_function"):
        a = torch.eye(3).repeat(5, 1, 1).requires_grad_()
        check(mesh, partial(omf.matrix_function, f=torch.tanh), [(a, 0)], 0)


def check_plugins_rules(mesh):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    from ops_multimodal_fusion._host import registration
    from ops_multimodal_fusion.plugin import Operator

    def define(schema, function, **fields):
        operator = Operator(schema=schema, compute=function, fake=function, **fields)
        registration.register([operator])
        return getattr(torch.ops.ops_multimodal_fusion, operator.name)

    def assert_gives(actual, expected, placement):
        assert actual.placements == (placement,)
        assert actual.shape == expected.shape
        torch.testing.assert_close(actual.full_tensor(), expected)

    whole = torch.randn(5, 5, 6)
    x = distribute_tensor(whole, mesh, [Shard(1)], src_data_rank=None)
    bare = define("bare(Tensor x, int dim) -> Tensor", torch.logsumexp)
    with pytest.raises(NotImplementedError, match=r"bare.* sharding strategy"):
        bare(x, 1)

    def rule(x, keep, *, dim):
        shards = [([Shard(d - (d > dim and not keep))], [Shard(d)]) for d in range(3) if d != dim]
        return [([Replicate()], [Replicate()]), *shards]

    ruled = define(
        "ruled(Tensor x, bool keep, *, int dim) -> Tensor",
        lambda x, keep, *, dim: x.logsumexp(dim, keep),
        sharding_rule=rule,
    )
    for keep, dim, sharded in [(False, 0, 0), (True, 0, 1), (False, 2, 1)]:
        assert_gives(ruled(x, keep, dim=dim), whole.logsumexp(dim, keep), Shard(sharded))
    torch.testing.assert_close(ruled(x, False, dim=1).full_tensor(), whole.logsumexp(1))

    # Each argument here changes the results, so each must be in the key of DTensor's cache.
    def sums(count, xs, bias, *, dtype=None):
        return [(sum(xs) + (n if bias is None else bias)).to(dtype) for n in range(count)]

    schema = "sums(int count, Tensor[] xs, Tensor? bias, *, ScalarType? dtype=None) -> Tensor[]"
    listed = define(schema, sums, core_dims=0)
    row = distribute_tensor(whole[0], mesh, [Replicate()], src_data_rank=None)
    for count, bias, dtype in [
        (1, None, None),
        (2, None, None),
        (2, None, torch.half),
        (2, row, None),
    ]:
        expected = sums(count, [whole[0], whole], bias if bias is None else whole[0], dtype=dtype)
        for actual, exact in zip(listed(count, [row, x], bias, dtype=dtype), expected, strict=True):
            assert actual.dtype == exact.dtype
            assert_gives(actual, exact, Shard(1))


def check_what_a_backward_rule_is_given(mesh):
    from ops_multimodal_fusion._host import registration
    from ops_multimodal_fusion.plugin import Derivative, Operator

    seen = []

    def backward(saved, gradient):
        seen.append(gradient.shape[0])
        return gradient * saved[1], gradient * saved[0]

    for by_shard, batch in [(False, 4), (True, 2)]:
        rules = Derivative(save=lambda x, _: x, backward=backward, forward=None, by_shard=by_shard)
        schema = f"product_of_{batch}(Tensor a, Tensor b) -> Tensor"
        operator = Operator(
            schema=schema, compute=torch.mul, fake=torch.mul, derivative=rules, core_dims=2
        )
        registration.register([operator])
        a, b = (shared_out(mesh, torch.randn(4, 3, 3).requires_grad_(), 0) for _ in range(2))
        y = getattr(torch.ops.ops_multimodal_fusion, operator.name)(a, b)
        (slope,) = torch.autograd.grad(y, a, torch.ones_like(y))
        torch.testing.assert_close(slope.full_tensor(), b.full_tensor())
        assert seen.pop() == batch


def main(rank, store):
    # One process imports DTensor before this package, and the other after it.
    if rank == 0:
        __import__("torch.distributed.tensor")
    import ops_multimodal_fusion as omf

    assert ("torch.distributed.tensor" in sys.modules) == (rank == 0)
    assert omf.__all__, "no operator is installed"
    from torch.distributed.tensor import init_device_mesh

    torch.manual_seed(0)
    torch.distributed.init_process_group(
        "gloo", f"file://{store}", timedelta(seconds=60), world_size=2, rank=rank
    )
    mesh = init_device_mesh("cpu", (2,))
    check_installed_operators(mesh)
    check_a_function_that_is_passed_in(mesh)
    check_plugins_rules(mesh)
    check_what_a_backward_rule_is_given(mesh)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])

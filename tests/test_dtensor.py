"""DTensor rules, in two gloo processes on loopback. This file is also the program that they run."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
import torch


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


def evaluate(function, inputs):
    """The results, those in inference mode, and the gradients."""

    def results():
        found = function(*inputs)
        return list(found) if isinstance(found, tuple) else [found]

    with torch.inference_mode():
        inferred = results()
    found = results()
    gradients = torch.autograd.grad(found, inputs, [y.detach().exp() for y in found])
    return [*found, *inferred, *gradients]


def check(mesh, function, operands, result_dim, communicates=False):
    """Each operand is a shape and its sharded dimension. None stands for replicated."""
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor
    from torch.distributed.tensor.debug import CommDebugMode

    def placements(dim):
        return (Replicate() if dim is None else Shard(dim),)

    whole = [torch.rand(shape, dtype=torch.float64).mul(0.6).add(0.3) for shape, _ in operands]
    sharded = [
        distribute_tensor(x, mesh, placements(dim), src_data_rank=None).requires_grad_()
        for x, (_, dim) in zip(whole, operands, strict=True)
    ]
    with CommDebugMode() as traffic:
        actual = evaluate(function, sharded)
    case = (function, operands, traffic.get_comm_counts())
    assert bool(traffic.get_total_counts()) == communicates, case
    assert {y.placements for y in actual[: -len(operands)]} == {placements(result_dim)}, case
    expected = evaluate(function, [x.clone().requires_grad_() for x in whole])
    assert [y.shape for y in actual] == [y.shape for y in expected], case
    torch.testing.assert_close([y.full_tensor() for y in actual], expected)


def check_installed_operators(mesh, omf):
    elementwise = {
        "logndtr": lambda x: omf.logndtr(x),
        "ndtri": lambda x: omf.ndtri(x),
        "polygamma": lambda x: omf.polygamma(x, 1) / 10,
        "polygamma_any": lambda x: omf.polygamma_any(x, 0),
    }
    for name in sorted(elementwise.keys() & omf.__all__):
        for dim in (0, 1, 2, None):  # uneven, even, and an empty shard
            check(mesh, elementwise[name], [((5, 4, 1), dim)], dim)
    if "logndtr" in omf.__all__:
        from torch.distributed.tensor import Shard, full

        x = full((5,), -1e5, device_mesh=mesh, placements=[Shard(0)], requires_grad=True)
        with omf.override("cpu"):  # the slope is -x - 1/x + ..., and torch's formula gives 0.4
            torch.special.log_ndtr(x).backward(torch.ones_like(x))
        torch.testing.assert_close(x.grad.full_tensor(), torch.full((5,), 1e5))
    if "add" in omf.__all__:
        for x, y, dim in [
            (((5, 3), 0), ((5, 3), 0), 0),
            (((5, 3), None), ((5, 3), 1), 1),
            (((5, 3), 0), ((3,), None), 0),
            (((3,), 0), ((5, 3), 1), 1),
            (((5, 1), None), ((3,), 0), 1),
            (((), None), ((1, 3), 0), 0),
        ]:
            check(mesh, omf.add, [x, y], dim)
        check(mesh, omf.add, [((5, 3), 0), ((1, 3), 0)], 0, communicates=True)
    matrix = {
        "svd": lambda a: omf.svd(a, False),
        "svdvals": lambda a: omf.svdvals(a),
        "nearest_rotation": lambda a: omf.nearest_rotation(a),
    }
    for name in sorted(matrix.keys() & omf.__all__):
        for dim in (0, 1, 2):
            check(mesh, matrix[name], [((3, 5, 1, 3, 3), dim)], dim)
        check(mesh, matrix[name], [((3, 4, 4), 1)], None, communicates=True)
    if "svd" in omf.__all__:
        from torch.distributed.tensor import Shard, ones

        a = ones(3, 4, 2, device_mesh=mesh, placements=[Shard(0)])
        op = torch.ops.ops_multimodal_fusion.svd
        assert [op(a, full)[0].shape[-1] for full in (False, True, False)] == [2, 4, 2]
        compiled = torch.compile(omf.svdvals, backend="aot_eager", fullgraph=True)
        values = compiled(a.requires_grad_())
        assert values.placements == (Shard(0),)
        values.backward(values.detach())  # half the squared norm of a, whose gradient is a
        torch.testing.assert_close(a.grad.full_tensor(), torch.ones(3, 4, 2))


def check_plugins_rules(mesh):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    from ops_multimodal_fusion import _dispatch
    from ops_multimodal_fusion.plugin import Operator

    def define(schema, function, **fields):
        operator = Operator(schema=schema, compute=function, fake=function, **fields)
        _dispatch.register([operator])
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
    check_installed_operators(mesh, omf)
    check_plugins_rules(mesh)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])

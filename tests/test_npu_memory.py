"""How long a launch keeps its memory, and operands whose memory is blocked or not torch_npu's."""

import os
import subprocess
import sys

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing._engine import declared_kernels
from ops_multimodal_fusion.testing.checks import assert_same

pytestmark = pytest.mark.npu
NZ = 29
PUBLIC = [op for x in registry.loaded.values() for op in x.plugin.operators if op.function]
DECLARED = {n: k.declared for name in registry.loaded for n, k in declared_kernels(name).items()}
OPERATORS = {op.name: op for op in PUBLIC if op.core_dims == 2 or op.name in DECLARED}
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.mT,
    "later matrices": lambda x: x[1:],
    "corner": lambda x: x[:, 15:, 15:],
    "expanded": lambda x: x[1:2].expand(2, -1, -1),
    "one element": lambda x: x[1:2, 17:, 17:].expand(2, 1, 1),
}


@pytest.fixture(params=OPERATORS)
def call(request):
    """An operator, with one tensor for each of its inputs."""
    overload = getattr(torch.ops.ops_multimodal_fusion, request.param).default
    wanted = [p for p in overload._schema.arguments if not p.has_default_value()]
    return lambda x: tree_leaves(overload(*(x if str(p.type) == "Tensor" else 1 for p in wanted)))


def matrices(dtype=torch.float32):
    """Positive definite, with entries in (0, 1). Both sides are longer than a block of NZ."""
    return (torch.rand(3, 18, 18) * 0.02 + 0.01 + torch.eye(18) * 0.8).to(dtype).npu()


@pytest.fixture
def blocked():
    import torch_npu

    def cast(x):
        result = torch_npu.npu_format_cast(x, NZ)
        assert "NZ" in str(torch_npu.get_npu_format(result))
        return result

    if "Ascend950" in torch.npu.get_device_name():  # which refuses the option, and needs none
        yield cast
        return
    torch.npu.config.allow_internal_format = True
    yield cast
    torch.npu.config.allow_internal_format = False


def assert_all_same(found, expected):
    for pair in zip(found, expected, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_blocked_operand_gives_what_a_plain_one_does(call, blocked, dtype):
    x = matrices(dtype)
    nz = blocked(x)
    for view in VIEWS.values():
        assert_all_same(call(view(nz)), call(view(x)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_gradients_of_a_blocked_operand(call, blocked, dtype):
    def gradient(x):
        y = call(x.requires_grad_())[-1]
        return torch.autograd.grad(y, x, torch.ones(y.shape, dtype=dtype).to(x.device))

    x = matrices(dtype)[:, :4, :4].contiguous()
    try:
        gradient(x.cpu())
    except NotImplementedError as refusal:
        if "has no derivative" not in str(refusal):
            raise
        pytest.skip(str(refusal))
    assert_all_same(gradient(blocked(x)), gradient(x.clone()))


@pytest.mark.skipif("add" not in registry.loaded, reason="needs add")
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_a_blocked_operand_may_be_cast_broadcast_or_handed_over(blocked, dtype):
    x, y = matrices(torch.float16), torch.rand(2, 1, 3, 3).to(dtype).npu()
    expected = x.cpu()[:, 15:, 15:] + y.cpu()
    assert_same(omf.add(blocked(x)[:, 15:, 15:], y), expected)
    assert_same(omf.add(blocked(x)[:, 15:, 15:], y, out=y.new_empty(0)), expected)


@pytest.mark.parametrize("aten", ["special_ndtri", "linalg_inv", "linalg_eigvalsh"])
def test_routes_take_blocked_operands(blocked, aten):
    f, x = getattr(torch.ops.aten, aten), matrices()
    view = VIEWS["corner"]
    with omf.override():
        found = f(view(blocked(x)))
    torch.testing.assert_close(found.cpu(), f(view(x.cpu())))


@pytest.mark.skipif("inv" not in OPERATORS, reason="needs inv")
def test_a_traced_backward_holds_no_question_about_formats():
    def gradient(a):
        return torch.autograd.grad(omf.inv(a).sum(), a)

    assert "get_npu_format" not in make_fx(gradient)(matrices()[0, :3, :3].requires_grad_()).code


def test_an_operand_over_foreign_memory(call):
    """torch's own DLPack uses `at::from_blob`, as an extension with its own allocator would."""

    x = matrices()[:, :4, :4].contiguous()
    for view in (x, x.mT, x[1:, :3, :3], VIEWS["expanded"](x)):
        foreign = torch._C._from_dlpack(torch._C._to_dlpack(view))
        assert not foreign.untyped_storage().resizable()
        assert_all_same(call(foreign), call(view))


@pytest.mark.parametrize("name", ["ndtr", "inv"])
def test_a_chain_of_calls_needs_two_tensors(name):
    if name not in OPERATORS:
        pytest.skip(f"needs {name}")
    f, x = getattr(omf, name), (torch.rand(64, 2, 2) + 3 * torch.eye(2)).npu()
    torch.npu.reset_peak_memory_stats()
    before, y = torch.npu.memory_allocated(), x
    for _ in range(500):
        y = f(y)
    torch.npu.synchronize()
    assert torch.npu.max_memory_allocated() - before < 4 * x.nbytes  # a block has some padding


# Each tensor is dropped while its launch is queued.
DROPPED_EARLY = """
import torch, ops_multimodal_fusion as omf
x = torch.arange(3000.0).npu()
for step in range(40):
    x = omf.add(omf.add(x, 1), x.clone())
    x = omf.add(x, x, -0.5)
    if step % 8 == 0:
        torch.npu.empty_cache()
assert torch.equal(x.cpu(), torch.arange(3000.0) + 20)
"""


@pytest.mark.skipif("add" not in registry.loaded, reason="needs add")
@pytest.mark.parametrize("uncached", "01")
@pytest.mark.slow
def test_memory_that_is_dropped_early_outlasts_its_launch(uncached):
    environment = os.environ | {"PYTORCH_NO_NPU_MEMORY_CACHING": uncached}
    command = [sys.executable, "-c", DROPPED_EARLY]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr

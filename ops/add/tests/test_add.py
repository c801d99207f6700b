import itertools
import struct

import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import ascend_ops  # noqa: F401
from ops_multimodal_fusion.testing import bit_sweep
from ops_multimodal_fusion.testing.checks import (
    FLOATS,
    LAYOUTS,
    assert_same,
    boundary_sizes,
    bytes_allocated,
    count_npu_launches,
    kernels_run,
    operators_called,
)
from ops_multimodal_fusion.testing.suite import ElementwiseSuite
from ops_multimodal_fusion_add import add, contract

KERNEL_TYPES = [*FLOATS, torch.int32, torch.int64]
OTHER_TYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.complex64]


@pytest.fixture
def function():
    return contract.VALUE


class TestAdd(ElementwiseSuite):
    # It keeps integers, takes complex types and leaves float64 to torch_npu: see the tests below.
    test_integers_promote = test_other_input_is_refused = None
    test_float64_goes_to_the_cpu_with_one_warning = None


@pytest.mark.parametrize("dtype", KERNEL_TYPES, ids=str)
def test_bit_equal_to_torch(dtype, device):
    x = bit_sweep(dtype, 1 << 16).repeat(3)
    count = len(x) // 3
    y = torch.cat([x[:count], x[:count].roll(777), x[torch.randperm(count)]])
    got, expected = add(x.to(device), y.to(device)).cpu(), x + y
    assert_same(got, expected)
    assert torch.equal(got.signbit()[got == 0], expected.signbit()[got == 0])


@pytest.mark.parametrize("dtype", KERNEL_TYPES, ids=str)
def test_alpha(dtype, device):
    """On small whole numbers, for which every type is exact."""
    x, y = torch.randint(-20, 20, (2, 99))
    got = add(x.to(dtype).to(device), y.to(dtype).to(device), alpha=-3)
    assert_same(got, (x - 3 * y).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_any_nan_as_alpha_gives_nan(dtype, device):
    (all_ones,) = struct.unpack("d", b"\xff" * 8)
    x = torch.ones(99, dtype=dtype).to(device)
    assert add(x, x, alpha=all_ones).cpu().isnan().all()


@given(shapes=mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=4))
def test_broadcasting(shapes, device):
    x, y = map(torch.randn, shapes.input_shapes)
    assert_same(add(x.to(device), y.to(device)), x + y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(layout, device):
    x, y = (LAYOUTS[layout](torch.randn(4, 5, 6, 7).to(device)) for _ in range(2))
    clean = torch.randn(x.shape).to(device)
    for a, b in [(x, y), (x, clean), (clean, y)]:
        assert_same(add(a, b), a.cpu() + b.cpu())


def test_every_tail_and_thread_count(set_threads):
    for threads, count in itertools.product([1, 3], [*range(70), 100_003]):
        set_threads(threads)
        x, y = torch.randn(2, count).bfloat16()
        assert_same(add(x, y), x + y)


@pytest.mark.parametrize("dtype", KERNEL_TYPES + OTHER_TYPES, ids=str)
def test_who_does_the_work(dtype):
    x = torch.ones(4, 8, 16, 16, dtype=dtype).contiguous(memory_format=torch.channels_last)
    ours = dtype in KERNEL_TYPES
    assert kernels_run(lambda: add(x, x)) == ["add"] * ours
    assert ("aten::add" in operators_called(lambda: add(x, x))) != ours
    assert bytes_allocated(lambda: add(x, x)) == x.nbytes
    assert add(x, x).stride() == x.stride()


def test_errors_name_the_rule():
    with pytest.raises(RuntimeError, match=r"add: takes shapes that broadcast, got \(2,\) and \(3"):
        add(torch.ones(2), torch.ones(3))
    with pytest.raises(RuntimeError, match=r"add: takes tensors on one device.*cpu and meta"):
        add(torch.ones(2), torch.ones(2, device="meta"))
    with pytest.raises(RuntimeError, match="add: takes strided tensors"):
        add(torch.ones(2), torch.ones(2).to_sparse())


def test_alias(device):
    x, y = torch.randn(2, 9)
    assert_same(torch.ops.ascend_ops.add(x.to(device), y.to(device)), x + y)


@pytest.mark.large
def test_more_than_2_to_the_31_elements(set_threads):
    set_threads(1)  # so that one span holds them all
    x = add(torch.ones(1, dtype=torch.float16).expand(2**31 + 37), 0)
    x[-40:] = torch.arange(40)
    got = add(x, x, out=x)  # fresh pages take most of the time
    assert_same(got[-40:], torch.arange(0, 80, 2).half())
    assert (got[: -40 : 1 << 12] == 2).all()


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int32], ids=str)
def test_tile_boundaries(dtype):
    x, y = (torch.randn(2, max(boundary_sizes())) * 1000).to(dtype)
    for size in boundary_sizes():
        assert_same(add(x[:size].npu(), y[:size].npu()), x[:size] + y[:size])


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [*KERNEL_TYPES, torch.int8], ids=str)
def test_who_does_the_work_on_the_npu(dtype):
    x = torch.arange(9).to(dtype)
    ours = dtype in (torch.float16, torch.bfloat16, torch.float32, torch.int32)
    assert count_npu_launches(lambda: assert_same(add(x.npu(), x.npu()), x + x)) == ours


@pytest.mark.npu
def test_only_a_0_d_operand_may_stay_on_the_cpu():
    x, scalar = torch.randn(3, 5).half().T, torch.tensor(0.1)
    assert_same(add(x.npu(), scalar), x + scalar)
    assert_same(add(scalar, x.npu()), scalar + x)
    with pytest.raises(RuntimeError, match=r"add: takes tensors on one device.*npu:0 and cpu"):
        add(x.npu(), x)

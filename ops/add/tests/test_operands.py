"""Any strides, Python numbers and alpha. torch's exact sums make add the engine's best witness."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ops_multimodal_fusion.testing.checks import FLOATS, assert_same, bytes_allocated
from ops_multimodal_fusion_add import add

TYPES = [*FLOATS, torch.int32, torch.int64]
shapes = st.lists(st.sampled_from([1, 2, 3, 5, 17, 67, 1031]), max_size=5).filter(
    lambda shape: torch.Size(shape).numel() < 100_000
)


@st.composite
def views(draw, shape, dtype, device, may_broadcast=True):
    """A view of that shape, or one that broadcasts to it, with any order, steps and offset."""
    if may_broadcast:
        shape = shape[draw(st.integers(0, 2 * len(shape)).map(lambda n: max(n - len(shape), 0))) :]
    stored = [draw(st.sampled_from([size] * 3 + [1] * may_broadcast)) for size in shape]
    strides, length = [0] * len(shape), 1
    for dim in draw(st.permutations(range(len(shape)))):
        strides[dim] = length * draw(st.sampled_from([1, 1, 1, 2, 3]))
        length = strides[dim] * stored[dim] + draw(st.sampled_from([0, 0, 1]))
    offset = draw(st.integers(0, 3))
    storage = (torch.randn(length + offset) * 100).to(dtype).to(device)
    view = storage.as_strided(stored, strides, offset)
    return view.expand(shape) if draw(st.booleans()) else view


@given(data=st.data(), shape=shapes, dtype=st.sampled_from(TYPES), threads=st.sampled_from([1, 3]))
@settings(max_examples=300)
def test_any_strides_are_read_and_written_in_place(data, shape, dtype, threads, set_threads):
    set_threads(threads)
    x, y = (data.draw(views(shape, dtype, "cpu")) for _ in range(2))
    got = add(x, y)
    assert_same(got, x + y)
    meta = (torch.empty_strided(t.shape, t.stride(), dtype=dtype, device="meta") for t in (x, y))
    strides = zip(got.shape, got.stride(), add(*meta).stride(), strict=True)
    assert all(size == 1 or ours == promised for size, ours, promised in strides)

    out = data.draw(views(list(got.shape), dtype, "cpu", may_broadcast=False))
    storage = torch.empty(0, dtype=dtype).set_(out.untyped_storage())
    expected = storage.clone()
    expected.as_strided(out.shape, out.stride(), out.storage_offset()).copy_(got)
    add(x, y, out=out)
    assert_same(storage, expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("threads", [1, 3])
def test_long_rows_of_any_step(dtype, threads, set_threads):
    set_threads(threads)
    x, y = torch.randn(2, 3, 5, 3 * 4099).to(dtype)
    one, two, three = (x[:, 1:, ::step][..., :4099] for step in (1, 2, 3))
    for a, b in itertools.combinations([one, two, three, y[0, 0, :4099], y[:, 1:, :1], 2], 2):
        assert_same(add(a, b), a + b)
    expected = y.clone()
    expected[:, 1:, ::3] = one + two
    add(one, two, out=y[:, 1:, ::3])
    assert_same(y, expected)


@pytest.mark.npu
@given(data=st.data(), shape=shapes, dtype=st.sampled_from([*FLOATS[:3], torch.int32]))
def test_any_strides_on_the_npu(data, shape, dtype):
    x, y = (data.draw(views(shape, dtype, "npu")) for _ in range(2))
    expected = x.cpu() + y.cpu()
    assert_same(add(x, y), expected)
    out = data.draw(views(list(expected.shape), dtype, "npu", may_broadcast=False))
    assert_same(add(x, y, out=out), expected)


def test_strided_and_broadcast_calls_allocate_only_their_output():
    x = torch.rand(300, 400)
    for a, b in [(x[:, ::2], x[:, 1::2]), (x, x[0]), (x.T, x[0, :, None]), (x[:, :1], x[0])]:
        assert bytes_allocated(lambda a=a, b=b: add(a, b)) == (a + b).nbytes


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [*FLOATS[:3], torch.int32], ids=str)
def test_a_one_element_operand_is_never_expanded_on_the_npu(dtype):
    x, one = (torch.randn(1 << 16) * 100).to(dtype), torch.tensor([3], dtype=dtype)
    placed = x.npu()
    for y in (3, one[0], one.npu(), one.npu()[0], one.npu().expand(len(x))):
        torch.npu.reset_accumulated_memory_stats()
        assert_same(add(placed, y), x + 3)
        allocated = torch.npu.memory_stats()["allocated_bytes.all.allocated"]
        assert x.nbytes <= allocated < 1.1 * x.nbytes


def assert_as_torch(x, y):
    try:
        expected = x + y
    except NotImplementedError:  # torch 2.14 has a complex bfloat16, but cannot add it
        with pytest.raises(NotImplementedError, match="BComplex32"):
            add(x, y)
    else:
        assert_same(add(x, y), expected)


@pytest.mark.parametrize("shapes", [((40,), (40,)), ((40,), ()), ((), (40,)), ((), ())], ids=str)
@pytest.mark.filterwarnings("ignore:ComplexHalf", "ignore:BComplex32")
def test_types_promote_as_in_torch(shapes):
    others = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.complex64]
    for types in itertools.product(TYPES + others, repeat=2):
        x, y = ((torch.rand(s) * 100).to(t) for s, t in zip(shapes, types, strict=True))
        assert_as_torch(x, y)
        assert add(x.to("meta"), y.to("meta")).dtype == torch.result_type(x, y)


@pytest.mark.parametrize("number", [True, 3, -(2**40), 0.375, 1e300, 2j], ids=str)
@pytest.mark.filterwarnings("ignore:ComplexHalf", "ignore:BComplex32")
def test_numbers_promote_and_wrap_as_in_torch(number):
    for dtype, shape in itertools.product([*TYPES, torch.bool, torch.uint8], [(), (9,)]):
        x = (torch.rand(shape) * 100).to(dtype)
        assert_as_torch(x, number)
        assert_as_torch(number, x)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.filterwarnings("ignore:add")
def test_alpha(dtype, device):
    x, y = torch.randint(-20, 20, (2, 999)).to(dtype)  # small, so that every sum is exact
    for alpha in (0, -3, *[0.5] * dtype.is_floating_point):
        expected = (x.double() + alpha * y.double()).to(dtype)
        assert_same(add(x.to(device), y.to(device), alpha=alpha), expected)


def test_an_integer_alpha_keeps_all_its_bits():
    assert add(torch.tensor([1]), torch.tensor([1]), alpha=2**62 + 1).item() == 2**62 + 2


def test_alpha_never_changes_the_type():
    with pytest.raises(RuntimeError, match=r"add: alpha must be an integer for torch.int64.*0.5"):
        add(torch.tensor([1]), 1, alpha=0.5)
    with pytest.raises(RuntimeError, match=r"add: alpha must be real for torch.float32.*1j"):
        add(torch.ones(1), 1, alpha=1j)


def test_alpha_scales_the_derivative_in_y():
    inputs = [torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 3), 3]]
    assert torch.autograd.gradcheck(lambda x, y: add(x, y, -2.5), inputs, check_forward_ad=True)

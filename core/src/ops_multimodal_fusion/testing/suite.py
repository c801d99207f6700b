"""The tests that every elementwise function must pass, whatever its number of inputs."""

import inspect
from collections.abc import Callable
from functools import partial

import pytest
import torch
from torch import Tensor

from ._contract import Function
from ._engine import declared_kernel, disown_the_cpu, forget_warnings
from ._samples import Sample, edges, joined, mixed, moved, picked, spread
from ._ulp import arrays, assert_within
from .checks import (
    FLOATS,
    LAYOUTS,
    assert_same,
    boundary_sizes,
    bytes_allocated,
    count_npu_launches,
    kernels_run,
    memory_limited,
    work_left_to_torch,
)

_each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)

# Each stores the same values in another way.
_RESTRIDED: list[Callable[[Tensor], Tensor]] = [
    lambda x: torch.stack([x, x], -1)[..., 1],
    lambda x: x.transpose(0, -1).contiguous().transpose(0, -1),
    lambda x: x.contiguous(),
]
# Input i takes shape i, in each rotation of a row.
_BROADCASTS = [
    [(3, 5, 70), (70,), (5, 1), (3, 1, 1)],
    [(3, 5, 70), (), (1,), (1, 1, 1)],
    [(3, 1, 70), (5, 1), (1, 5, 70), (3, 5, 1)],
]


def _on_clean(function: Function, inputs: Sample) -> Tensor:
    """Our result on flat copies of the inputs, in the shape that they broadcast to."""
    device = inputs[0].device
    whole = torch.broadcast_tensors(*(x.cpu().resolve_neg() for x in inputs))
    return function.ours(*(x.flatten().contiguous().to(device) for x in whole)).view(whole[0].shape)


def _with_one_warning(call: Callable[[], Tensor], match: str) -> Tensor:
    forget_warnings()
    with pytest.warns(RuntimeWarning, match=match) as caught:
        results = [call() for _ in range(2)]
    assert len([warning for warning in caught if warning.category is RuntimeWarning]) == 1
    return results[0]


def _takes_out(f: Callable[..., Tensor]) -> bool:
    try:
        return "out" in inspect.signature(f).parameters
    except ValueError:  # a builtin
        return False


class ElementwiseSuite:
    """Subclass as `Test...`, beside a fixture `function` that gives each `Function`."""

    @pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
    def test_bit_patterns(self, function: Function, dtype: torch.dtype, device: str) -> None:
        assert_within(function, moved(spread(function, dtype, 1 << 18), device))

    def test_drawn_float32(self, function: Function, device: str) -> None:
        draw = partial(function.inputs, 1 << 16, torch.float32)
        assert_within(function, moved(joined(draw(), draw(hard=True)), device))

    def test_float64(self, function: Function) -> None:
        drawn = function.inputs(150), function.inputs(150, hard=True)
        assert_within(function, joined(*drawn, spread(function, torch.float64, 150)))

    @_each_float
    def test_edges(self, function: Function, dtype: torch.dtype, device: str) -> None:
        limit = 400 if dtype is torch.float64 else 8000  # mpmath is slow
        assert_within(function, moved(edges(function, dtype, limit), device))

    @pytest.mark.parametrize("layout", LAYOUTS)
    @pytest.mark.per_form
    def test_layout(self, function: Function, layout: str, device: str) -> None:
        """Of all the inputs, and of each beside others that are laid out otherwise."""
        for dtype in (torch.float16, torch.float32):
            sample = mixed(function, 840, dtype)
            alike = tuple(LAYOUTS[layout](x.view(4, 5, 6, 7).to(device)) for x in sample)
            cases, expected = [alike], _on_clean(function, alike)
            for kept in range(len(alike)) if len(alike) > 1 else ():
                others = iter(_RESTRIDED)
                cases.append(tuple(x if x is alike[kept] else next(others)(x) for x in alike))
            for inputs in cases:
                got = function.ours(*inputs)
                assert_same(got, expected)
                meta = partial(torch.empty_strided, dtype=dtype, device="meta")
                promised = function.ours(*(meta(x.shape, x.stride()) for x in inputs))
                assert got.numel() == 0 or got.stride() == promised.stride()

    @pytest.mark.per_form
    def test_broadcast_layouts(self, function: Function, device: str) -> None:
        sample = mixed(function, 1050, torch.float32)
        for shapes in (row[turn:] + row[:turn] for row in _BROADCASTS for turn in range(4)):
            inputs = tuple(
                x[: torch.Size(shape).numel()].view(shape).to(device)
                for x, shape in zip(sample, shapes, strict=False)
            )
            expected = _on_clean(function, inputs)
            assert_same(function.ours(*inputs), expected)
            expanded = function.ours(*(x.expand(2, 3, 5, 70) for x in inputs))
            assert_same(expanded, expected.expand(2, 3, 5, 70))
        if len(sample) > 1:
            with pytest.raises(RuntimeError, match="takes shapes that broadcast"):
                function.ours(*(x[: 2 + i].to(device) for i, x in enumerate(sample)))

    @pytest.mark.per_form
    def test_out_in_any_layout(self, function: Function, device: str) -> None:
        if not _takes_out(function.ours):
            pytest.skip("takes no out")
        for dtype in (torch.float16, torch.float32):
            inputs = moved(mixed(function, 300, dtype), device)
            expected = function.ours(*inputs).cpu()
            buffer = torch.full((300, 2), 7, dtype=dtype).to(device)
            out = buffer[:, 0]
            assert function.ours(*inputs, out=out) is out
            assert_same(buffer, torch.stack([expected, torch.full_like(expected, 7)], 1))
            for place in range(len(inputs)):
                copies = [x.clone() for x in inputs]
                call = partial(function.ours, *copies, out=copies[place])
                assert bytes_allocated(call) == 0 or device != "cpu"
                assert_same(copies[place], expected)

    @_each_float
    def test_neighbours_change_nothing(
        self, function: Function, dtype: torch.dtype, device: str
    ) -> None:
        sample = mixed(function, 2000, dtype)
        placed = moved(sample, device)
        together = function.ours(*placed).cpu()
        for x in sample:
            order = x.float().argsort()  # so that whole vectors fall in one range
            assert_same(function.ours(*moved(picked(sample, order), device)), together[order])
        for count in range(1, 70, 3):
            part = slice(count, 2 * count)
            assert_same(function.ours(*picked(placed, part)), together[part])

    @pytest.mark.per_form
    def test_threads_change_nothing(
        self, function: Function, set_threads: Callable[[int], None]
    ) -> None:
        inputs = mixed(function, 50_001, torch.float32)
        set_threads(1)
        alone = function.ours(*inputs)
        set_threads(3)
        assert_same(function.ours(*inputs), alone)

    @pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.int64], ids=str)
    @pytest.mark.per_form
    def test_integers_promote(self, function: Function, dtype: torch.dtype, device: str) -> None:
        inputs = tuple(torch.arange(5).roll(i).to(dtype) for i in range(function.arity))
        expected = function.ours(*(x.float().to(device) for x in inputs))
        assert_same(function.ours(*moved(inputs, device)), expected)

    @pytest.mark.per_form
    def test_mixed_types_promote(self, function: Function, device: str) -> None:
        """As in torch: to the widest float, in which a 0-d tensor has no say."""
        half, single = torch.float16, torch.float32
        sample = function.inputs(9)
        for place, x in enumerate(sample):
            for odd, rest, result in [
                (x.float(), half, single),
                (x.bfloat16(), half, single),
                (x.ceil().int(), half, half),
                (x[0].float(), half, half),
            ]:
                inputs = [odd if i == place else y.to(rest) for i, y in enumerate(sample)]
                if len(inputs) == 1:
                    result = odd.dtype if odd.is_floating_point() else single
                expected = function.ours(*(y.to(result).to(device) for y in inputs))
                assert expected.dtype is result
                assert_same(function.ours(*(y.to(device) for y in inputs)), expected)

    @pytest.mark.per_form
    def test_other_input_is_refused(self, function: Function) -> None:
        def call_with(odd: Tensor, place: int) -> None:
            usual = torch.ones(2, device=odd.device)
            function.ours(*(odd if i == place else usual for i in range(function.arity)))

        for place in range(function.arity):
            for where in ("cpu", "meta"):
                with pytest.raises(RuntimeError, match=r"takes float16.*got torch.complex64"):
                    call_with(torch.ones(2, dtype=torch.complex64, device=where), place)
            with pytest.raises(RuntimeError, match=r"takes strided tensors, got torch.sparse_coo"):
                call_with(torch.ones(2).to_sparse(), place)

    @_each_float
    @pytest.mark.per_form
    def test_our_kernel_runs_alone(self, function: Function, dtype: torch.dtype) -> None:
        first, *rest = (x.view(128, -1).T for x in function.inputs(1 << 14, dtype))
        calls = [partial(function.ours, first, *rest)]
        if declared_kernel(calls[0]):  # these read any strides in place
            calls.append(partial(function.ours, _RESTRIDED[0](first), *(x[0] for x in rest)))
        for call in calls:
            assert kernels_run(call)
            assert not work_left_to_torch(call)
            assert bytes_allocated(call) == first.nbytes

    @pytest.mark.per_form
    def test_too_little_memory(self, function: Function) -> None:
        inputs = [torch.empty(1 << 29)] * function.arity  # never touched
        refused = pytest.raises(RuntimeError, match=r"out of memory.* 2147483648 bytes")
        with refused, memory_limited(1 << 30):
            function.ours(*inputs)

    def test_other_devices_get_torch(
        self, function: Function, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        """Or else our CPU kernel, if the plugin has no portable form of it."""
        inputs = function.inputs(100, torch.float16)
        call = partial(function.ours, *inputs)
        kernel, usual = declared_kernel(call), call()
        disown_the_cpu(monkeypatch.setattr)
        if kernel and not kernel._portable:
            assert_same(_with_one_warning(call, "so this call runs on our CPU kernel"), usual)
            return
        if function.torch:
            expected = function.torch(*(x.double() for x in inputs))
        else:
            expected = torch.from_numpy(function.reference(*arrays(inputs)))
        torch.testing.assert_close(call(), expected.half())
        assert not kernels_run(call)

    @pytest.mark.npu
    @pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
    def test_our_npu_kernel_runs(self, function: Function, dtype: torch.dtype) -> None:
        assert count_npu_launches(partial(function.ours, *function.inputs(100, dtype, "npu"))) >= 1

    @pytest.mark.npu
    @pytest.mark.per_form
    def test_float64_goes_to_the_cpu_with_one_warning(self, function: Function) -> None:
        inputs = tuple(x.view(6, 10).T for x in function.inputs(60))
        call = partial(function.ours, *moved(inputs, "npu"))
        result = _with_one_warning(call, "float64, so this call runs on our CPU")
        assert result.device.type == "npu"
        assert_same(result, function.ours(*inputs))


def check_boundaries(function: Function, dtype: torch.dtype) -> None:
    """On the NPU, each length gives the first results of a longer call, and those are accurate."""
    sizes = boundary_sizes()
    inputs = function.inputs(max(sizes) + 300, dtype)
    assert_within(function, moved(inputs, "npu"))
    whole = function.ours(*moved(inputs, "npu")).cpu()
    for size in sizes:
        assert_same(function.ours(*moved(picked(inputs, slice(size)), "npu")), whole[:size])

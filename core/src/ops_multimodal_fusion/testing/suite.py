"""The tests that every elementwise function must pass."""

import math
from collections.abc import Callable

import pytest
import torch

from .. import _registry
from ._contract import Function
from ._ulp import assert_within, bit_sweep
from .checks import (
    FLOATS,
    LAYOUTS,
    assert_same,
    boundary_sizes,
    bytes_allocated,
    count_npu_launches,
    memory_limited,
    operators_called,
)

_each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def _mixed(function: Function, count: int, dtype: torch.dtype) -> torch.Tensor:
    """Ordinary, hard and special inputs, shuffled."""
    special = torch.tensor([0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan])
    pool = [function.draw(count), function.draw_hard(count // 8), special]
    values = torch.cat([part.to(dtype) for part in [*pool, bit_sweep(dtype, count // 8)]])
    return values[torch.randperm(len(values))[:count]]


class ElementwiseSuite:
    """Subclass as `Test...`, beside a fixture `function` that gives each `Function`."""

    @pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
    def test_bit_patterns(self, function: Function, dtype: torch.dtype, device: str) -> None:
        assert_within(function, bit_sweep(dtype, 1 << 18).to(device))

    def test_drawn_float32(self, function: Function, device: str) -> None:
        x = torch.cat([function.draw(1 << 16), function.draw_hard(1 << 16)])
        assert_within(function, x.float().to(device))

    def test_float64(self, function: Function) -> None:
        x = torch.cat([function.draw(150), function.draw_hard(150), bit_sweep(torch.float64, 150)])
        assert_within(function, x)

    @_each_float
    def test_edges(self, function: Function, dtype: torch.dtype, device: str) -> None:
        info = torch.finfo(dtype)
        sizes = [
            0,
            info.tiny * info.eps,
            info.tiny,
            0.5,
            1 - info.eps / 2,
            1,
            2,
            info.max,
            math.inf,
        ]
        x = torch.tensor([*sizes, math.nan], dtype=dtype)
        assert_within(function, torch.cat([x, -x]).to(device))

    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_layout(self, function: Function, layout: str, device: str) -> None:
        for dtype in (torch.float16, torch.float32):
            x = LAYOUTS[layout](_mixed(function, 840, dtype).view(4, 5, 6, 7).to(device))
            clean = x.cpu().resolve_neg().flatten().contiguous().to(device)
            got = function.ours(x)
            assert_same(got, function.ours(clean).view(x.shape))
            meta = torch.empty_strided(x.shape, x.stride(), dtype=dtype, device="meta")
            assert got.numel() == 0 or got.stride() == function.ours(meta).stride()

    @_each_float
    def test_neighbours_change_nothing(
        self, function: Function, dtype: torch.dtype, device: str
    ) -> None:
        x = _mixed(function, 2000, dtype)
        together = function.ours(x.to(device)).cpu()
        order = x.float().argsort()  # so that whole vectors fall in one range
        assert_same(function.ours(x[order].to(device)), together[order])
        for count in range(1, 70, 3):
            assert_same(function.ours(x.to(device)[count : 2 * count]), together[count : 2 * count])

    def test_threads_change_nothing(
        self, function: Function, set_threads: Callable[[int], None]
    ) -> None:
        x = _mixed(function, 50_001, torch.float32)
        set_threads(1)
        alone = function.ours(x)
        set_threads(3)
        assert_same(function.ours(x), alone)

    @pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.int64], ids=str)
    def test_integers_promote(self, function: Function, dtype: torch.dtype, device: str) -> None:
        x = torch.arange(5).to(dtype)
        assert_same(function.ours(x.to(device)), function.ours(x.float().to(device)))

    def test_other_input_is_refused(self, function: Function) -> None:
        for where in ("cpu", "meta"):
            with pytest.raises(RuntimeError, match=r"takes float16.*got torch.complex64"):
                function.ours(torch.ones(2, dtype=torch.complex64, device=where))
        with pytest.raises(RuntimeError, match=r"takes strided tensors, got torch.sparse_coo"):
            function.ours(torch.ones(2).to_sparse())

    @_each_float
    def test_our_kernel_runs_alone(self, function: Function, dtype: torch.dtype) -> None:
        x = function.draw(1 << 14).to(dtype).view(128, -1).T
        called = operators_called(lambda: function.ours(x))
        assert any(name.startswith("_omf::") for name in called)
        assert not {name for name in called if name.startswith("aten::") and "empty" not in name}
        assert bytes_allocated(lambda: function.ours(x)) == x.nbytes

    def test_too_little_memory(self, function: Function) -> None:
        x = torch.empty(1 << 29)  # never touched
        refused = pytest.raises(RuntimeError, match=r"out of memory.* 2147483648 bytes")
        with refused, memory_limited(1 << 30):
            function.ours(x)

    def test_other_devices_get_torch(
        self, function: Function, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setattr("ops_multimodal_fusion.plugin.Native.serves", lambda *_: False)
        x = function.draw(100).half()
        torch.testing.assert_close(function.ours(x), function.torch(x.double()).half())
        assert not any("_omf::" in name for name in operators_called(lambda: function.ours(x)))

    @pytest.mark.npu
    @pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
    def test_our_npu_kernel_runs(self, function: Function, dtype: torch.dtype) -> None:
        x = function.draw(100).to(dtype).to("npu")
        assert count_npu_launches(lambda: function.ours(x)) >= 1

    @pytest.mark.npu
    def test_float64_goes_to_the_cpu_with_one_warning(self, function: Function) -> None:
        for entry in _registry.loaded.values():
            entry.plugin.native._warned.clear()
        x = function.draw(60).view(6, 10).T
        with pytest.warns(RuntimeWarning, match="float64, so this call runs on our CPU") as caught:
            results = [function.ours(x.to("npu")) for _ in range(2)]
        assert len([warning for warning in caught if warning.category is RuntimeWarning]) == 1
        assert results[0].device.type == "npu"
        assert_same(results[0], function.ours(x))


def check_boundaries(function: Function, dtype: torch.dtype) -> None:
    """On the NPU, each length gives the first results of a longer call, and those are accurate."""
    sizes = boundary_sizes()
    x = function.draw(max(sizes) + 300).to(dtype)
    assert_within(function, x.to("npu"))
    whole = function.ours(x.to("npu")).cpu()
    for size in sizes:
        assert_same(function.ours(x[:size].to("npu")), whole[:size])

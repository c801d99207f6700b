"""On the simulator: which kernel of a solver ran, what it cost and what it gave."""

import ctypes
import json
import os
from collections.abc import Callable, Sequence

import pytest
import torch
from torch import Tensor

from ._residuals import backward_error

IS_TRACED = os.environ.get("OMF_SIM_ARCH") == "dav-3510"
on_the_simulator = [pytest.mark.npu, pytest.mark.simulator]
where_traced = pytest.mark.skipif(not IS_TRACED, reason="only dav-3510 has traced solvers")
each_order = pytest.mark.parametrize("n", [2, 3, 4])
each_order_and_its_neighbours = pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
Call = Callable[..., Tensor]


def last_launch() -> tuple[bool, dict[str, int]]:
    """Whether it was a traced solver's, and its counters."""
    read = ctypes.CDLL("libomf_sim_model.so").omf_sim_last_launch
    read.restype = ctypes.c_char_p
    torch.get_device_module("npu").synchronize()
    ((kernel, counters),) = json.loads(read()).items()
    return "traced_kernel" in kernel, counters


def definite(n: int) -> Tensor:
    a = torch.randn(300, n, n)
    return a @ a.mT + torch.eye(n)


def check_orders_2_to_4_are_traced(ours: Call, torchs: Call, inputs: Sequence[Tensor]) -> None:
    found = ours(*(x.to("npu") for x in inputs)).cpu()
    assert last_launch()[0] == (IS_TRACED and 2 <= inputs[0].shape[-1] <= 4)
    exact = torchs(*(x.double() for x in inputs))
    torch.testing.assert_close(found.double(), exact, rtol=1e-4, atol=1e-5)


def _check_last_launch() -> None:
    is_traced, counters = last_launch()
    assert is_traced == IS_TRACED
    assert counters["peak_spilled_bytes"] == 0
    assert counters["peak_chain"] <= 64


def check_rare_steps_give_the_bits_of_tiles(solve: Call, a: Tensor) -> None:
    """Five right sides are solved on tiles. One core takes all of `a`, in several groups."""
    npu, n = torch.get_device_module("npu"), a.shape[-1]
    b, rare = torch.randn(len(a), n, 5), [0, 63, 64, 700, 1029, -1]
    a[rare, 0] *= 2.0**-110
    b[rare, 0] *= 2.0**-110
    on_tiles = solve(a.to("npu"), b.to("npu")).cpu()
    assert not last_launch()[0]
    inputs, stream = (a.to("npu"), b.to("npu")[..., :2]), npu.Stream()
    npu.set_stream_limit(stream, vector_num=1)
    with npu.stream(stream):
        found = solve(*inputs).cpu()
    npu.reset_stream_limit(stream)
    _check_last_launch()
    assert torch.equal(found, on_tiles[..., :2])
    assert backward_error(a, found, b[..., :2]).max() <= 10 * n * 2.0**-23


def check_any_group_keeps_to_registers(decompose: Callable[[Tensor], object], n: int) -> None:
    a = torch.randn(300, n, n)
    a = a + a.mT
    a[1, 0] *= 1e-9
    a[1, :, 0] *= 1e-9
    a[2, 0] = a[2, :, 0] = 0
    decompose(a.to("npu"))
    _check_last_launch()


def cycles_over_floor(call: Callable[[Tensor], object], a: Tensor) -> float:
    call(a.to("npu"))
    _, counters = last_launch()
    return counters["estimated_cycles"] / counters["memory_floor_cycles"]

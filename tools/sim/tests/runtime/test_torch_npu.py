"""torch_npu's own paths: copies, streams and faults."""

import ctypes
import json
import threading

import pytest
import torch
import torch_npu

import omf_sim

TYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.half, torch.bfloat16, torch.float]


def assert_same(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0, equal_nan=True)


def test_poses_as_cann_9_1():
    assert torch_npu.npu.utils.get_cann_version() == "9.1.0"
    assert torch_npu.utils.collect_env.get_cann_version() == "9.1.0"


@pytest.mark.parametrize("source", TYPES)
@pytest.mark.parametrize("target", [*TYPES, torch.cfloat])
def test_copy_strides_casts_and_broadcasts(source, target):
    x = (torch.arange(24).reshape(4, 6) * 2.7).to(source)
    expected = torch.ones(2, 3, 9, dtype=target)
    actual = expected.npu()
    for to, start in [(expected, x), (actual, x.npu())]:
        to[:, :, 1::2].copy_(start[:, ::2].t())
    assert_same(actual, expected)
    assert_same(x.npu().to(target), x.to(target))


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_casts_round_as_torch_does(dtype):
    every = torch.arange(-(2**15), 2**15).short().view(dtype)
    assert_same(every.npu().float(), every.float())
    ties = torch.cat([every.float()[1:] / 2 + every.float()[:-1] / 2, torch.tensor([65520.0])])
    x = torch.cat([every.float(), ties, ties.nextafter(ties * 2), ties.nextafter(ties * 0)])
    assert_same(x.npu().to(dtype), x.to(dtype))


def test_conjugates_and_other_devices():
    x = torch.tensor([1 + 2j, 3 - 4j])
    assert_same(x.npu().conj().resolve_conj(), x.conj().resolve_conj())
    assert torch.npu.device_count() == 8
    assert_same(x.npu().to("npu:7"), x)


def test_work_is_deferred_and_waits_are_counted():
    x = torch.rand(3, 4)
    on_device = x.npu()
    torch.npu.synchronize()
    waits, served = omf_sim.host_waits(), omf_sim.served_by_cpu()
    y = on_device.t().contiguous()
    assert (omf_sim.pending_work(), omf_sim.host_waits()) == (1, waits)
    assert_same(y, x.t())
    assert omf_sim.pending_work() == 0
    assert omf_sim.host_waits() > waits
    assert omf_sim.served_by_cpu() == served


def test_a_missing_wait_between_streams_gives_stale_data():
    x, y, side = torch.ones(4).npu(), torch.zeros(4).npu(), torch.npu.Stream()
    with torch.npu.stream(side):
        y.copy_(x)
    assert y.cpu().tolist() == [0] * 4
    torch.npu.current_stream().wait_stream(side)
    assert y.cpu().tolist() == [1] * 4


def test_polling_ends_and_pinned_copies_are_deferred():
    x, host = torch.ones(4).npu(), torch.zeros(4).pin_memory()
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    host.copy_(x, non_blocking=True)
    end.record()
    assert omf_sim.pending_work() == 1
    assert host.tolist() == [0] * 4
    assert [end.query(), end.query()] == [False, True]
    assert host.tolist() == [1] * 4
    assert start.elapsed_time(end) > 0


@pytest.mark.parametrize(
    "wait", [torch.Tensor.cpu, torch.Tensor.item, torch.sin, lambda _: torch.npu.synchronize()]
)
def test_a_fault_raises_with_its_message_once(probe, wait):
    x = torch.ones(1).npu()
    ctypes.CDLL(probe).launch_faulty_kernel(ctypes.c_void_p(torch.npu.current_stream().npu_stream))
    with pytest.raises(RuntimeError, match="faulty_kernel went wrong"):
        wait(x)
    assert (x + 1).item() == 2


def test_threads():
    totals = {}

    def work(number):
        with torch.npu.device(number % 2), torch.npu.stream(torch.npu.Stream()):
            x = torch.zeros(3, 3, device="npu")
            for _ in range(30):
                x = x.t().contiguous() + number
            totals[number] = x.sum().item()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {number: 270 * number for number in range(4)}


def test_without_the_cache_on_the_other_chip(simulate, probe, tmp_path):
    code = f"""
import ctypes, pytest, torch_npu, torch
probe = ctypes.CDLL({probe!r})
x = torch.empty(1001, device="npu")
assert 4004 <= probe.block_size(ctypes.c_void_p(x.data_ptr())) <= 4004 + 32
assert x.cpu().isnan().all()
for wait in (x.cpu, torch.npu.synchronize):
    probe.launch_faulty_kernel(ctypes.c_void_p(torch.npu.current_stream().npu_stream))
    torch.empty(1, device="npu")  # freeing it waits, and torch_npu ignores the result
    with pytest.raises(RuntimeError, match="faulty_kernel went wrong"):
        wait()
    assert torch.equal((torch.ones(2, 3).npu().t() * 2).cpu(), torch.full((3, 2), 2.0))
torch.special.ndtri(x)
print(torch.npu.get_device_name(), torch.npu.device_count())
"""
    report = tmp_path / "report.json"
    result = simulate(
        *("--arch", "dav-2201", "--report", report, "--", "python", "-c", code),
        PYTORCH_NO_NPU_MEMORY_CACHING="1",
        ASCEND_RT_VISIBLE_DEVICES="7",
    )
    assert (result.returncode, result.stdout) == (0, "Ascend910B1 1\n"), result.stderr
    assert "'aten::special_ndtri.out' is not currently supported" in result.stderr
    assert json.loads(report.read_text())["served_by_cpu"] == {"aten::mul.Tensor": 2}

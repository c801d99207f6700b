"""How each operator's torch binding deals with refused launches, core limits and the driver."""

import ctypes
import importlib
import subprocess
import sys

import pytest
import torch

from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._engine import callable_plugins
from ops_multimodal_fusion.testing.checks import assert_same, count_npu_launches

pytestmark = pytest.mark.npu


@pytest.fixture(params=callable_plugins())
def run(request):
    """An operator, on enough input to occupy a dozen cores."""
    if registry.loaded[request.param].plugin.native._is_for_another_chip:
        pytest.skip("it is written for another chip")
    case = contract_of(request.param).BENCHMARKS[0]
    inputs = [(x[:12288] if x.dim() == 1 else x[:96]).npu() for x in case.inputs(torch.float32)]

    def run():
        result = case.ours(*inputs)
        return result[1] if isinstance(result, tuple) else result

    torch.npu.synchronize()
    return run


@pytest.fixture
def omf_sim():
    return importlib.import_module("omf_sim")


@pytest.fixture
def limited_stream():
    stream = torch.npu.Stream()
    yield stream
    torch.npu.reset_stream_limit(stream)


def test_a_core_limit_changes_no_result(run, limited_stream):
    torch.npu.set_stream_limit(limited_stream, vector_num=2)
    with torch.npu.stream(limited_stream):
        result = run().cpu()
    assert_same(run(), result)


@pytest.mark.simulator
def test_it_takes_the_cores_that_its_stream_or_device_allows(run, limited_stream, omf_sim):
    def blocks(stream=None):
        with torch.npu.stream(stream):
            before = omf_sim.launched_blocks()
            run().cpu()
            return omf_sim.launched_blocks() - before

    unlimited = blocks()  # how many is for the operator's tiling to say
    assert unlimited > 3
    torch.npu.set_stream_limit(limited_stream, vector_num=3)
    assert (blocks(limited_stream), blocks()) == (3, unlimited)
    acl = ctypes.CDLL("libascendcl.so")
    acl.aclrtSetDeviceResLimit(0, 1, 2)  # as torch.npu.set_device_limit does, but only once
    try:
        assert (blocks(limited_stream), blocks()) == (3, 2)
    finally:
        acl.aclrtResetDeviceResLimit(0)
    torch.npu.set_stream_limit(limited_stream, vector_num=0)
    with pytest.raises(RuntimeError, match="the core limit must be at least 1 vector core, got 0"):
        blocks(limited_stream)


@pytest.mark.simulator
def test_only_the_first_call_asks_about_the_chip(run, omf_sim):
    run().cpu()
    before = omf_sim.chip_queries()
    run().cpu()
    assert omf_sim.chip_queries() == before


@pytest.mark.simulator
def test_a_refused_launch_raises_and_is_not_counted(run, omf_sim):
    def refused():
        omf_sim.refuse_launch()
        with pytest.raises(RuntimeError, match="refuse_launch asked"):
            run()

    with torch.npu.stream(torch.npu.SyncLaunchStream()):  # which bypasses the task queue
        expected = run().cpu()
        assert count_npu_launches(refused) == 0
        assert_same(run(), expected)


@pytest.mark.simulator
def test_an_earlier_calls_error_is_not_taken_for_ours(run):
    with torch.npu.stream(torch.npu.SyncLaunchStream()):
        assert ctypes.CDLL("libascendcl.so").aclrtSetDevice(99) != 0
        assert count_npu_launches(lambda: run().cpu()) == 1


@pytest.mark.simulator
def test_a_launch_refused_in_the_task_queue_raises_at_the_next_wait():
    """In a process of its own, because torch_npu's queue takes no more work after a failure."""
    code = f"""
import omf_sim, torch
from ops_multimodal_fusion.testing import contract_of
case = contract_of({min(callable_plugins())!r}).BENCHMARKS[0]
inputs = [x.float().npu() for x in case.draw(8)]
omf_sim.refuse_launch()
try:
    case.ours(*inputs)
    torch.npu.synchronize()
except RuntimeError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert "as omf_sim.refuse_launch asked" in done.stdout, done.stderr

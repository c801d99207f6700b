"""How each elementwise operator behaves towards torch_npu's queue, streams and devices."""

import importlib

import pytest
import torch

from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._engine import callable_plugins
from ops_multimodal_fusion.testing.checks import assert_same

pytestmark = pytest.mark.npu


@pytest.fixture(params=callable_plugins())
def job(request):
    """An operator, and small input for it on the CPU."""
    if registry.loaded[request.param].plugin.native._is_for_another_chip:
        pytest.skip("it is written for another chip")
    case = contract_of(request.param).BENCHMARKS[0]

    def run(*inputs):
        result = case.ours(*inputs)
        return result[1] if isinstance(result, tuple) else result

    return run, [x[:3000] if x.dim() == 1 else x[:50] for x in case.inputs(torch.float32)]


def test_it_waits_its_turn_and_keeps_its_tensors_alive(job):
    run, inputs = job
    sources = [x.npu() for x in inputs]
    expected = run(*sources).cpu()
    results = []
    for _ in range(20):
        # The copies are still queued at the call, and their memory is reused straight after it.
        results.append(run(*(torch.empty_like(x).copy_(x) for x in sources)))
        for x in sources:
            torch.empty_like(x).copy_(x[:1].expand_as(x))
    for result in results:
        assert_same(result, expected)


def test_another_device(job):
    if torch.npu.device_count() < 2:
        pytest.skip("this machine has a single chip")
    run, inputs = job
    result = run(*(x.to("npu:1") for x in inputs))
    assert (result.device.index, torch.npu.current_device()) == (1, 0)
    assert_same(result, run(*(x.npu() for x in inputs)))


@pytest.mark.simulator
def test_work_goes_on_the_current_stream(job):
    run, inputs = job
    inputs = [x.npu() for x in inputs]
    expected = run(*inputs).cpu()
    stream = torch.npu.Stream()
    with torch.npu.stream(stream):
        result = run(*inputs)
    torch.npu.default_stream().synchronize()
    assert importlib.import_module("omf_sim").pending_work() > 0
    stream.synchronize()
    assert_same(result, expected)


@pytest.mark.simulator
def test_the_host_never_waits(job):
    host_waits = importlib.import_module("omf_sim").host_waits
    run, inputs = job
    inputs = [x.npu() for x in inputs]
    run(*inputs).cpu()
    before = host_waits()
    run(*inputs)
    run(*(x[::2] for x in inputs))
    run(*(x.half() for x in inputs))
    assert host_waits() == before

import ctypes
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ops_multimodal_fusion

INCLUDE = Path(ops_multimodal_fusion.__file__).parent / "include"
DEVICES = [(48, 188_416), (40, 188_416), (64, 253_952), (56, 253_952), (1, 65_536)]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    library = tmp_path_factory.mktemp("tiling") / "probe.so"
    source = Path(__file__).with_name("tiling_probe.cpp")
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{INCLUDE}"]
    subprocess.run(["c++", *flags, source, "-o", library], check=True)
    function = ctypes.CDLL(str(library)).plan_elementwise

    def call(*arguments):
        out = (ctypes.c_int64 * 2)()
        function((ctypes.c_int64 * 6)(*arguments), out)
        return tuple(out)

    return call


@settings(max_examples=500)
@given(
    count=st.integers(1, 1 << 40) | st.integers(1, 1 << 21),
    element_bytes=st.sampled_from([2, 4]),
    inputs=st.integers(1, 5),  # four, and a factor
    live=st.integers(1, 32),
    device=st.sampled_from(DEVICES),
)
def test_tiles_fit_and_every_core_has_work(plan, count, element_bytes, inputs, live, device):
    tile, cores = plan(count, element_bytes, inputs, live, *device)
    queues, masks = 2 * (inputs + 1) * element_bytes, 10 / 8
    assert tile > 0
    assert tile % 256 == 0
    assert tile * (queues + 4 * live + masks) <= device[1]
    assert cores == min(device[0], -(-count // tile))


def test_work_is_spread_evenly(plan):
    assert plan(1 << 20, 4, 1, 8, 64, 253_952) == (4096, 64)  # four tiles each, where 5,120 fit
    assert plan(3000, 4, 1, 8, 64, 253_952) == (1024, 3)


def test_nothing_is_planned_for_no_work_or_no_room(plan):
    assert plan(0, 4, 1, 8, 64, 253_952) == (0, 0)
    assert plan(100, 4, 1, 8, 64, 1000) == (0, 0)

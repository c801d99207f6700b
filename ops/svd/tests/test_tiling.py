import ctypes
import itertools
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ops_multimodal_fusion
from _omf_cli.generate import generate

INCLUDE = Path(ops_multimodal_fusion.__file__).parent / "include"
DEVICES = [(48, 188_416), (40, 188_416), (64, 253_952), (56, 253_952)]
FACTORS = NONE, REDUCED, FULL = range(3)

Plan = namedtuple("Plan", "cores per_core lanes bytes")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    library = tmp_path_factory.mktemp("tiling") / "probe.so"
    source = Path(__file__).with_name("tiling_probe.cpp")
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    generate("svd", source.parents[1], library.parent)
    folders = [f"-I{folder}" for folder in (INCLUDE, source.parents[1], library.parent)]
    subprocess.run(["c++", *flags, *folders, source, "-o", library], check=True)
    function = ctypes.CDLL(str(library)).make_plan

    def call(count, m, n, element_bytes, factors, device):
        out = (ctypes.c_int64 * 4)()
        function((ctypes.c_int64 * 7)(count, m, n, element_bytes, factors, *device), out)
        return Plan(*out)

    return call


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_every_shape_fits(plan, device):
    sides = range(1, 33)
    for m, n, element_bytes, factors in itertools.product(sides, sides, [2, 4], FACTORS):
        found = plan(1 << 30, m, n, element_bytes, factors, device)
        largest = max(m, n) ** 2 if factors == FULL else m * n
        assert found.lanes >= 8
        assert found.lanes % 8 == 0
        assert found.lanes * largest * element_bytes < found.bytes <= device[1]
        assert found.lanes * largest <= 255 * 64  # what one Gather takes


@pytest.mark.parametrize("device", DEVICES, ids=str)
def test_every_long_shape_fits(plan, device):
    for case in itertools.product(range(33, 2049), range(1, 17), [2, 4], [NONE, REDUCED]):
        found = plan(1 << 30, *case, device)
        assert found.lanes >= 8
        assert case[0] * case[1] * 4 < found.bytes <= device[1]


@settings(max_examples=300)
@given(st.integers(1, 1 << 40) | st.integers(1, 5000), st.integers(1, 32), st.sampled_from(DEVICES))
def test_the_batch_is_shared_out_evenly(plan, count, side, device):
    found = plan(count, side, side, 4, REDUCED, device)
    assert (found.cores - 1) * found.per_core < count <= found.cores * found.per_core
    assert found.cores <= device[0]
    assert found.lanes <= found.per_core < count / device[0] + 8


def test_small_matrices_fill_whole_instructions(plan):
    assert plan(1_000_000, 3, 3, 4, FULL, DEVICES[0]).lanes >= 512
    assert plan(1_000_000, 60, 3, 4, REDUCED, DEVICES[0]).lanes >= 48


def test_no_lanes_are_planned_without_room(plan):
    assert plan(100, 32, 32, 4, FULL, (48, 65_536)).lanes == 0

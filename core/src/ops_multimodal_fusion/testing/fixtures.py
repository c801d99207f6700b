"""A pytest plugin: `-p ops_multimodal_fusion.testing.fixtures`."""

import gc
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings

from ._forms import repeats

_LARGE_BYTES = 10 * 10**9
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seed() -> None:
    torch.manual_seed(0)


def _available_bytes() -> int:
    (kilobytes,) = re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    return min([1024 * int(kilobytes), *(int(limit) for limit in limits if limit != "max")])


@pytest.fixture(autouse=True)
def _room_for_a_large_test(request: pytest.FixtureRequest) -> Iterator[None]:
    """Large tests take turns, across processes too."""
    if not request.node.get_closest_marker("large"):
        yield
        return
    with FileLock(Path(tempfile.gettempdir(), f"omf-large-test-{os.getuid()}.lock")):
        if (available := _available_bytes()) < _LARGE_BYTES:
            reason = f"needs {_LARGE_BYTES / 1e9:.0f} GB of memory, and has {available / 1e9:.1f}"
            # pytest shows a skip's reason only on request.
            warnings.warn(f"{request.node.name} is skipped: it {reason}", stacklevel=1)
            pytest.skip(reason)
        yield


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "run each `per_form` test only for the first selected function of each form"
    parser.addini("once_per_form", about, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    gc.set_threshold(50_000)  # or Python goes over torch's million objects again and again
    config.addinivalue_line("markers", "large: needs about 10 GB of memory, or is skipped")
    config.addinivalue_line("markers", "npu: needs an NPU, real or simulated")
    config.addinivalue_line("markers", "simulator: needs the simulated NPU")
    config.addinivalue_line("markers", "per_form: tests core, whatever the function's formula")
    config.addinivalue_line("markers", "slow: traces, compiles or starts a process")


@pytest.hookimpl(trylast=True)  # after -k and -m
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getini("once_per_form"):
        left_out = set(repeats(items))
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("npu") and not (hasattr(torch, "npu") and torch.npu.is_available()):
        pytest.skip("no NPU")


@pytest.fixture(params=["cpu", pytest.param("npu", marks=pytest.mark.npu)])
def device(request: pytest.FixtureRequest) -> str:
    """Each device that has our kernels. Select with `-m npu` or `-m "not npu"`."""
    return str(request.param)


@pytest.fixture
def set_threads() -> Iterator[Callable[[int], None]]:
    """`torch.set_num_threads`, undone after the test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)

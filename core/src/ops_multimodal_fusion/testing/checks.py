"""Layouts to try and observations to make, for any operator's tests."""

import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from .. import _torch
from .._host import libraries, registry

_KERNELS = libraries._KERNELS.ns
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

# Each takes a contiguous 4-d tensor.
LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "contiguous": lambda x: x,
    "strided": lambda x: x[..., ::2],
    "transposed": lambda x: x.mT,
    "permuted": lambda x: x.permute(2, 0, 3, 1),
    "permuted and sliced": lambda x: x.permute(3, 1, 0, 2)[1:, :, :, 1:],
    "expanded": lambda x: x[:, :1].expand(x.shape),
    "channels_last": lambda x: x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2),
    "offset": lambda x: x[1:],
    "lazily negated": lambda x: _torch.negated_view(-x),
    "0-d": lambda x: x[1, 1, 1, 1],
    "empty": lambda x: x[:, :0],
}


def assert_same(actual: Tensor, expected: Tensor) -> None:
    """Equal in shape, type and every value, NaN included."""
    torch.testing.assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=0, equal_nan=True)


def _events(call: Callable[[], object]) -> list[str]:
    with profile(activities=[ProfilerActivity.CPU]) as record:
        call()
    return [event.name for event in record.events()]


def operators_called(call: Callable[[], object]) -> set[str]:
    """The dispatcher's names of all that `call` runs."""
    return set(_events(call))


def kernels_run(call: Callable[[], object]) -> list[str]:
    """The name of each kernel of ours that `call` runs, on any device, once for each run."""
    names = (name.partition("::") for name in _events(call))
    return [name for namespace, _, name in names if namespace == _KERNELS]


def work_left_to_torch(call: Callable[[], object]) -> set[str]:
    """torch's operators that `call` runs, other than to allocate."""
    return {name for name in _events(call) if name.startswith("aten::") and "empty" not in name}


def python_functions_run(call: Callable[[], object]) -> list[str]:
    """Give it a `partial`, since a lambda would count."""
    names: list[str] = []

    def note(frame: Any, event: str, _: Any) -> None:
        if event == "call":
            names.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(None)
    return names


def private_kernel(name: str) -> Any:
    """A kernel without the Python that checks its arguments, for tests of its own guards."""
    return getattr(getattr(torch.ops, _KERNELS), name)


def npu_launches() -> dict[str, int]:
    """How many NPU kernels each plugin has launched in this process."""
    torch.get_device_module("npu").synchronize()
    return {name: entry.plugin.native._npu_launches() for name, entry in registry.loaded.items()}


def count_npu_launches(call: Callable[[], object]) -> int:
    before = sum(npu_launches().values())
    call()
    return sum(npu_launches().values()) - before


def boundary_sizes() -> list[int]:
    """Lengths beside every size that a block, a tile or all cores' tiles together can have."""
    edges = [8, 16, 64, *range(256, 8193, 256)]
    edges += [cores * tile for cores in (48, 64) for tile in (1024, 1280, 2048, 4096, 6144)]
    return [1, *(edge + step for edge in edges for step in (-1, 0, 1))]


def bytes_allocated(call: Callable[[], object]) -> int:
    """How much host memory torch allocates during `call`, freed or not."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
        call()
    return sum(max(event.self_cpu_memory_usage, 0) for event in record.events())


@contextmanager
def memory_limited(spare_bytes: int) -> Iterator[None]:
    """Lets the process's address space grow by no more than this."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)

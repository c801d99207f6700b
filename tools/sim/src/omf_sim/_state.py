"""The simulator's counters. Every Python process under omf-sim imports this, so it stays light."""

import collections
import functools
import os
import sys

served: collections.Counter[str] = collections.Counter()
native: set[str] = set()


@functools.cache
def runtime():  # type: ignore[no-untyped-def]
    import ctypes

    if "OMF_SIM_ARCH" not in os.environ:
        raise RuntimeError("omf_sim: this process is not simulated; run it as `omf-sim -- COMMAND`")
    library = ctypes.CDLL("libomf_sim_runtime.so")
    library.omf_sim_pending_work.restype = ctypes.c_uint64
    library.omf_sim_host_waits.restype = ctypes.c_uint64
    library.omf_sim_launched_blocks.restype = ctypes.c_uint64
    library.omf_sim_count_waits.restype = ctypes.c_bool
    return library


def _flush_task_queue() -> None:
    """Has torch_npu hand the current stream's calls to the runtime, which does not run them."""
    torch_npu = sys.modules.get("torch_npu")
    if torch_npu and torch_npu.npu.is_initialized():
        _ = torch_npu.npu.current_stream().npu_stream


def pending_work() -> int:
    """How many kernels and copies, on all streams, are queued and have not run."""
    _flush_task_queue()
    return runtime().omf_sim_pending_work()


def host_waits() -> int:
    """How often this process has waited for a stream, an event, a device or a blocking copy.

    Operators served by the CPU count only where they would wait on a chip too, as `nonzero` does.
    """
    _flush_task_queue()
    return runtime().omf_sim_host_waits()


def launched_blocks() -> int:
    """The blocks of every launch that the runtime has accepted so far, added up."""
    _flush_task_queue()
    return runtime().omf_sim_launched_blocks()


def refuse_launch(after: int = 0) -> None:
    """Has the runtime refuse one launch, on whichever thread, once it has accepted `after` more."""
    _flush_task_queue()
    runtime().omf_sim_refuse_launch(after)


def chip_queries() -> int:
    """How often this process has asked the runtime for the chip's name or one of its attributes."""
    import ctypes

    runtime()
    _flush_task_queue()
    return ctypes.CDLL("libascendcl.so").omf_sim_chip_queries()


def served_by_cpu() -> dict[str, int]:
    """Calls so far of each operator that the CPU stood in for, such as `aten::mul.Tensor`."""
    return dict(served)


def native_operators() -> frozenset[str]:
    """The aten operators, such as `aten::mul.Tensor`, that have a kernel of torch_npu's own.

    On a chip any other one is composed of these, or falls back to the CPU with a warning.
    """
    runtime()
    import torch_npu  # noqa: F401

    return frozenset(native)

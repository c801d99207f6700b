"""Times one point. This runs in a child process that is confined to the point's cores."""

import ctypes
import importlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark

from ..timing import time_in_turns
from . import mkl, plan

Call = Callable[[], Any]


def _inputs(case: Benchmark, point: plan.Point, device: str) -> list[Tensor]:
    torch.manual_seed(0)
    drawn = case.hard.get(point.input, case.draw)(point.size)
    inputs = [x.to(getattr(torch, point.dtype)) for x in drawn]
    if point.strided:
        return [x.repeat_interleave(2, -1).to(device)[..., ::2] for x in inputs]
    return [x.to(device) for x in inputs]


@cache
def _jax() -> Any:
    jax = importlib.import_module("jax")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def _peer(name: str, case: Benchmark, inputs: list[Tensor], dtype: str) -> Call | None:
    """The peer's call, with its arguments converted and its code compiled."""
    if name == "torch":
        case.torch(*(x[:1] for x in inputs))  # raises for a type that torch lacks
        return partial(case.torch, *inputs)
    if name == "compile":
        torch.compiler.reset()  # or cases that share code would reach the limit on recompiling
        compiled = partial(torch.compile(case.torch, dynamic=False), *inputs)
        compiled()
        return compiled
    if name == "scipy" and case.scipy:
        return partial(case.scipy, *(x.numpy() for x in inputs))
    if name == "mkl" and case.mkl:
        return mkl.prepared(case.mkl, *inputs)
    if name == "jax" and case.jax:
        jax = _jax()
        arrays = [jax.numpy.asarray(x.double().numpy().astype(dtype)) for x in inputs]
        jitted = jax.jit(partial(case.jax, jax))
        jitted.lower(*arrays).compile()
        return lambda: jax.block_until_ready(jitted(*arrays))
    return None


def _copy(inputs: list[Tensor], result: Any) -> Call:
    """A copy that moves as many bytes as the job reads and writes."""
    tensors = [*inputs, *(result if isinstance(result, tuple) else [result])]
    source = torch.ones(sum(x.nbytes for x in tensors) // 8).to(inputs[0].device)
    return partial(torch.empty_like(source).copy_, source)


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _peak_bytes(call: Call, device: str) -> int:
    """The most memory that one call adds, its result included."""
    if device == "npu":
        npu = torch.get_device_module(device)
        npu.reset_peak_memory_stats()
        before = npu.memory_allocated()
        call()
        return npu.max_memory_allocated() - before
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse pages that are already counted
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_peak()
    _held = call()
    return max(_resident_peak() - before, 0)


def _synchronised(call: Call) -> Call:
    wait = torch.get_device_module("npu").synchronize
    return lambda: (call(), wait())


def _check_confinement(threads: int) -> None:
    """JAX has no setting for its thread count, so the cores that it may use are what hold it."""
    cores: set[int] = set()
    for task in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            cores |= os.sched_getaffinity(int(task.name))
    if len(cores) != threads or torch.get_num_threads() != threads:
        raise RuntimeError(
            f"wanted {threads} threads; torch has {torch.get_num_threads()}, on cores {cores}"
        )


def ours_alone(plugin: str, name: str, point: plan.Point, options: plan.Options) -> float:
    """One turn in a contest between processes."""
    case = plan.cases(plugin, options.quick)[name]
    call = partial(case.ours, *_inputs(case, point, options.device))
    return time_in_turns([call], options.share / 4, options.least_calls)[0].best


def measure(
    plugin: str, name: str, point: plan.Point, options: plan.Options, left_out: dict[str, str]
) -> dict[str, Any]:
    torch.set_num_threads(point.threads)
    case = plan.cases(plugin, options.quick)[name]
    inputs = _inputs(case, point, options.device)
    calls: dict[str, Call] = {"ours": partial(case.ours, *inputs)}
    calls["copy"] = _copy(inputs, calls["ours"]())
    if case.torch is Benchmark.torch:  # the default
        left_out = dict.fromkeys(["torch", "compile"], "functions that it lacks") | left_out
    for peer in plan.PEERS:
        try:
            if peer not in left_out and (call := _peer(peer, case, inputs, point.dtype)):
                calls[peer] = call
        except (RuntimeError, TypeError) as error:  # one peer's failure should not cost the run
            refused = point.dtype in plan.HALVES
            failure = f"failed on {name}: {str(error).splitlines()[0]}"
            left_out[peer] = "half types that it refuses" if refused else failure
    # What a target compares with is timed in the same turns.
    if point.dtype in plan.HALVES:
        calls["float32"] = partial(case.ours, *(x.float() for x in inputs))
    if point.strided:
        calls["dense"] = partial(case.ours, *(x.contiguous() for x in inputs))
    if case.call_cost and inputs[0].numel() == 8:
        calls["yardstick"] = partial(case.call_cost[0], torch.rand(8).to(options.device))
    if options.device == "npu":
        calls = {who: _synchronised(call) for who, call in calls.items()}
        calls["copy"]()  # drains the work that made the inputs

    timed = time_in_turns(list(calls.values()), options.share, options.least_calls)
    weighed = ["ours", "torch"] if point.axis == plan.CENTRE else ["ours"]
    peaks = {who: _peak_bytes(calls[who], options.device) for who in weighed if who in calls}
    if options.device == "cpu":
        _check_confinement(point.threads)
    return {
        "seconds": {who: timing.best for who, timing in zip(calls, timed, strict=True)},
        "calls": {who: timing.calls for who, timing in zip(calls, timed, strict=True)},
        "peak_bytes": peaks,
        "left_out": left_out,
    }

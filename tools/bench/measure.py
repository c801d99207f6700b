"""Makes the contestants' calls and times them. This runs in the child processes."""

import ctypes
import importlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Routed, gradient
from ops_multimodal_fusion.testing.checks import kernels_run

from ..timing import time_in_turns
from . import mkl
from .cases import subjects, through_torch_ops
from .plan import COMPILED, FRESH_PAGES, Entry, Point

Call = Callable[[], Any]


@dataclass(frozen=True)
class Key:
    """Tells a child which case is meant, since a case itself cannot be pickled."""

    plugin: str
    name: str
    quick: bool
    device: str

    @property
    def case(self) -> Benchmark | Routed:
        return subjects(self.plugin, self.quick)[self.name].declared


@lru_cache(8)
def _drawn(key: Key, kind: str, size: int) -> tuple[Tensor, ...]:
    """Past the case's own size its input is repeated, since drawing can take seconds."""
    case = key.case
    if size > case.size and all(len(x) == case.size for x in _drawn(key, kind, case.size)):
        return _drawn(key, kind, case.size)
    torch.manual_seed(0)
    return (case.hard.get(kind, case.draw) if isinstance(case, Benchmark) else case.draw)(size)


def _repeated(x: Tensor, size: int) -> Tensor:
    result = x.new_empty_strided((size, *x.shape[1:]), x.stride())
    for part in result.split(len(x)):
        part.copy_(x[: len(part)])
    return result


@cache
def _inputs(key: Key, point: Point) -> list[Tensor]:
    inputs = [x.to(getattr(torch, point.dtype)) for x in _drawn(key, point.input, point.size)]
    if point.size > key.case.size and all(len(x) == key.case.size for x in inputs):
        inputs = [_repeated(x, point.size) for x in inputs]
    if point.strided:
        return [torch.stack([x, x], -1).to(key.device)[..., 0] for x in inputs]
    return [x.to(key.device) for x in inputs]


@cache
def _jax() -> Any:
    jax = importlib.import_module("jax")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


@lru_cache(2)
def _jitted(key: Key, backward: bool) -> Any:
    """Kept, so that points whose slices have one shape share their compiled code."""
    jax, case = _jax(), key.case
    assert isinstance(case, Benchmark)
    assert case.jax
    forward = partial(case.jax, jax)

    def both(*arrays: Any) -> Any:
        y, pull_back = jax.vjp(forward, *arrays)
        slopes = pull_back(jax.tree.map(jax.numpy.ones_like, y))
        return y, slopes if case.wrt is None else slopes[case.wrt]

    return jax.jit(both if backward else forward)


def _by_jax(key: Key, point: Point) -> Call:
    jax, inputs = _jax(), _inputs(key, point)
    arrays = [jax.numpy.asarray(x.double().numpy().astype(point.dtype)) for x in inputs]
    compiled = _jitted(key, point.backward).lower(*arrays).compile()
    return lambda: jax.block_until_ready(compiled(*arrays))


@lru_cache(1)
def _compiled_functions(key: Key, *changes: str) -> dict[str, Callable[..., Any]]:
    """Sizes share their compiled code. Anything else would reach the limit on recompiling."""
    torch.compiler.reset()
    return {}


def _function(key: Key, entry: Entry) -> Callable[..., Any]:
    case, function = key.case, key.case.torch
    if isinstance(case, Benchmark) and entry.way in ("function", "compiled", "torch.ops"):
        function = (entry.way == "torch.ops" and through_torch_ops(case)) or case.ours
    if entry.way in COMPILED:
        compiled = _compiled_functions(key, *entry.point.changes)
        if entry.way not in compiled:
            compiled[entry.way] = torch.compile(function, dynamic=isinstance(case, Benchmark))
        function = compiled[entry.way]
    if entry.point.backward:
        return gradient(function, case.wrt if isinstance(case, Benchmark) else None)
    return function


def _prepared(key: Key, entry: Entry) -> Call:
    """With its arguments converted and its code compiled."""
    case, inputs = key.case, _inputs(key, entry.point)
    match entry.way, case:
        case "scipy", Benchmark(scipy=scipy) if scipy:
            return partial(scipy, *(x.numpy() for x in inputs))
        case "mkl", Benchmark(mkl=str(job)):
            return mkl.prepared(job, *inputs)
        case "jax", _:
            return _by_jax(key, entry.point)
        case "copy", Benchmark():
            return _copy(inputs, case.ours(*inputs))
        case "yardstick", Benchmark(call_cost=(yardstick, _)):
            return partial(yardstick, torch.rand(8).to(key.device))
    call = partial(_function(key, entry), *inputs)
    if entry.way in COMPILED:
        call()
    return call


@cache
def _call(key: Key, entry: Entry) -> Call:
    call = _prepared(key, entry)
    if key.device != "npu":
        return call
    wait = torch.get_device_module("npu").synchronize
    wait()  # for the work that made the inputs
    return lambda: (call(), wait())


def _copy(inputs: list[Tensor], result: Any) -> Call:
    """A copy that moves as many bytes as the job reads and writes."""
    tensors = [*inputs, *(result if isinstance(result, tuple) else [result])]
    source = torch.ones(sum(x.nbytes for x in tensors) // 8).to(inputs[0].device)
    return partial(torch.empty_like(source).copy_, source)


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


@cache
def _spacer(place: int) -> bytearray:
    return bytearray(FRESH_PAGES // 32)


def warm_heap() -> None:
    """Leaves malloc free blocks whose pages are there already. Spacers keep them from merging.

    Its first eight or so aligned blocks of a size are all new, and a slow peer makes fewer calls
    than that, so each would take page faults.
    """
    _held = [(bytearray(FRESH_PAGES * 7 // 8), _spacer(place)) for place in range(8)]


def peak_bytes(key: Key, entry: Entry) -> int:
    """The most memory that one call adds, its result included."""
    call = _call(key, entry)
    call()  # what only the first call allocates is not counted
    if key.device == "npu":
        npu = torch.get_device_module("npu")
        npu.reset_peak_memory_stats()
        before = npu.memory_allocated()
        call()
        return npu.max_memory_allocated() - before
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse pages that are already counted
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_peak()
    _held = call()
    return max(_resident_peak() - before, 0)


def check_confinement(threads: int) -> None:
    """JAX has no setting for its thread count, so the cores that it may use are what hold it."""
    cores: set[int] = set()
    for task in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            cores |= os.sched_getaffinity(int(task.name))
    if len(cores) != threads or torch.get_num_threads() != threads:
        raise RuntimeError(
            f"wanted {threads} threads; torch has {torch.get_num_threads()}, on cores {cores}"
        )


def reaches_our_kernels(key: Key, entry: Entry) -> bool:
    with suppress(RuntimeError):  # torch refuses the type
        return bool(kernels_run(_call(key, entry)))
    return False


def turns(key: Key, entries: dict[str, Entry], seconds: float) -> dict[str, float | str]:
    """Each contestant's best time in that many seconds, or else its error."""
    found: dict[str, float | str] = {}
    for who, entry in entries.items():
        try:
            found[who] = time_in_turns([_call(key, entry)], seconds, 1)[0].best
        except Exception as error:  # the report shows it, and the run goes on
            found[who] = (str(error) or repr(error)).splitlines()[0]
    return found


def forget_point() -> None:
    _call.cache_clear()
    _inputs.cache_clear()

"""Where a run's time goes: builds observer.cpp, starts it in each process, and reads its table."""

import ctypes
import os
import shlex
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from . import wheels

_FIXED_ROWS = "<outside>", "<set-up>", "<own cost>", "<no core>", "<direct>", "<unnamed>"
OUTSIDE, SET_UP, OWN_COST, NO_CORE, DIRECT, UNNAMED = _FIXED_ROWS
_LIBRARY, _TABLE = "observer.so", "times"
_OF_TORCH = "ops_multimodal_fusion._torch"
_ROW = struct.Struct("Qqq104s")
_observer: ctypes.PyDLL | None = None


class Time(NamedTuple):
    calls: int = 0
    seconds: float = 0.0


def build(folder: str) -> str | None:
    """Gives the reason if it cannot. Core's wheel is pure Python, so this is done for each run."""
    compiler = os.environ.get("CXX") or "c++"
    options = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-exceptions"]
    files = [str(Path(__file__).with_name("observer.cpp")), "-o", str(Path(folder, _LIBRARY))]
    try:
        done = subprocess.run(
            [*shlex.split(compiler), *options, *files], input="", capture_output=True, text=True
        )
    except OSError:
        return f"timing needs a C++ compiler, and there is no `{compiler}`; install one, or set CXX"
    return f"`{compiler}` failed: {done.stderr.strip()}" if done.returncode else None


@cache
def load(folder: str) -> str | None:
    """Starts this process's clock. Gives the reason if it cannot."""
    global _observer
    try:
        library = ctypes.PyDLL(str(Path(folder, _LIBRARY)))
    except OSError as error:
        return f"{error}; set TMPDIR to a folder in which programs may run"
    library.omf_open.restype = ctypes.c_bool
    if not library.omf_open(os.fsencode(Path(folder, _TABLE))):
        return f"there is no room in {folder}"
    _observer = library
    return None


def _listen(singled_out: wheels.Routes) -> None:
    """What those wheels route gets its own time, even inside another operator."""
    if _observer:
        functions = import_module(_OF_TORCH).profiler_hooks()
        for aten in wheels.operators(singled_out):
            _observer.omf_single_out(f"aten::{aten}".encode())
        addresses = [ctypes.cast(function, ctypes.c_void_p) for function in functions]
        _observer.omf_listen((ctypes.c_void_p * len(addresses))(*addresses))


def stop() -> None:
    if _observer:
        _observer.omf_stop_listening()


def watch(aten: str, counter: int, label: str, is_routed: bool) -> None:
    """The time of a call during which the counter at that address moves goes to the row `label`."""
    if _observer:
        name = f"aten::{aten if aten.endswith('__') else aten.removesuffix('_')}"
        _observer.omf_watch(name.encode(), ctypes.c_void_p(counter), label.encode(), is_routed)


def _begin_set_up(token: object, is_compilation: bool) -> None:
    if _observer:
        _observer.omf_begin_set_up(ctypes.py_object(token), is_compilation)


def _end_set_up(token: object) -> None:
    if _observer:
        _observer.omf_end_set_up(ctypes.py_object(token))


def set_imports_aside() -> None:
    """Each import holds this lock. A wrapper around it would show in tracebacks and warnings."""
    machinery: Any = sys.modules["_frozen_importlib"]

    class TimedLock(machinery._ModuleLockManager):  # type: ignore[misc]
        def __enter__(self) -> None:
            super().__enter__()
            _begin_set_up(self, False)

        def __exit__(self, *error: object) -> None:
            super().__exit__(*error)
            _end_set_up(self)

    machinery._ModuleLockManager = TimedLock


def follow_torch() -> None:
    """Times its operators from now on, and sets its compilations aside."""
    of_torch = import_module(_OF_TORCH)
    if _observer and not problem_with_torch():
        _listen(wheels.missing())
        begin, end = partial(_begin_set_up, of_torch, True), partial(_end_set_up, of_torch)
        of_torch.around_compilations(begin, end)


def problem_with_torch() -> str | None:
    """Why the torch that this process has imported cannot be timed, if it cannot."""
    of_torch = sys.modules.get(_OF_TORCH)
    return of_torch.problem_with(of_torch.TIMING) if of_torch else None


def read(folder: str) -> dict[str, Time]:
    """By row: an operator's name, a watched counter's label, or one of the fixed rows."""
    times = {}
    rows = _ROW.iter_unpack(Path(folder, _TABLE).read_bytes())
    for place, (_, calls, nanoseconds, text) in enumerate(rows):
        name = text.rstrip(b"\0").decode(errors="replace")
        name = _FIXED_ROWS[place] if place < len(_FIXED_ROWS) else name
        if name and (calls or nanoseconds):
            times[name] = Time(calls, max(nanoseconds, 0) / 1e9)  # less our cost, it can be under 0
    return times


@cache
def _own_folder() -> Any:
    folder = tempfile.TemporaryDirectory(prefix="omf-times-")
    if problem := build(folder.name) or load(folder.name):
        raise RuntimeError(problem)
    return folder


def kernel_share(call: Callable[[], object]) -> float:
    """Of the call's time, that in our kernels. It is for a program not under `omf run --report`."""
    folder = _own_folder().name
    before = read(folder)
    _listen({})
    try:
        call()
    finally:
        stop()
    spent = {name: x.seconds - before.get(name, Time()).seconds for name, x in read(folder).items()}
    total = sum(spent[name] for name in spent.keys() - {SET_UP, OWN_COST, NO_CORE})
    return spent.get(DIRECT, 0) / total  # no route's counter is watched, so each call looks direct

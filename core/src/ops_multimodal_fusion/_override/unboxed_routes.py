"""The Python side of omf/route/unboxed.h: routes compiled against this very build of torch."""

import ctypes
from collections.abc import Iterable
from functools import cache
from typing import Any

import torch

from _omf_cli.run import tally

from .. import _torch
from .._host.libraries import Native
from . import state

_TallyOf = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
_tally_of = _TallyOf(lambda aten, reason: tally.address_for_cpp(aten.decode(), reason))


@cache
def _library(native: Native) -> ctypes.CDLL:
    library = ctypes.CDLL(str(native._unboxed_library))
    library.omf_unboxed_exists.restype = library.omf_unboxed_on.restype = ctypes.c_bool
    kernels = ctypes.c_void_p(vars(native._cpu_library)["_handle"])
    library.omf_unboxed_connect(kernels, _tally_of if tally.folder() else None)
    state.libraries.add(library)
    library.omf_route_pause("cpu" in state.thread.paused)
    return library


def _library_of(native: Native) -> ctypes.CDLL | None:
    is_there = getattr(native, "_cpu_library", None) is not None and native.has_unboxed_routes
    return _library(native) if is_there else None


class Slot:
    """One overload's route, which gives torch's own kernel the calls that it declines."""

    def __init__(self, library: ctypes.CDLL, overload: Any) -> None:
        self.overload, self._library, self._name = overload, library, overload.name().encode()

    def on(self) -> None:
        if not self._library.omf_unboxed_on(self._name):
            raise RuntimeError(f"override: torch refused our kernel for {self.overload}")

    def off(self) -> None:
        self._library.omf_unboxed_off(self._name)


class Gate:
    """omf/route/gate.cpp. Make it before the Python kernel is put on the autograd key."""

    def __init__(self, library: ctypes.CDLL, overload: Any) -> None:
        self.overload, self._library = overload, library
        name, _, variant = overload.name().encode().partition(b".")
        library.omf_gate_new.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(library.omf_gate_new(name, variant))

    def on(self) -> None:
        self._library.omf_gate_on(self._handle)

    def off(self) -> None:
        self._library.omf_gate_off(self._handle)


def gate(native: Native, overload: Any) -> Gate | None:
    library = _library_of(native)
    return Gate(library, overload) if library and hasattr(library, "omf_gate_new") else None


def slots(native: Native, overloads: Iterable[Any]) -> list[Slot]:
    """For all of a route's overloads, or for none, as where another library has replaced one."""
    if (library := _library_of(native)) is None:
        return []
    found = [Slot(library, overload) for overload in overloads]
    is_complete = all(
        library.omf_unboxed_exists(slot._name)
        and _torch.is_torchs(torch.library.get_kernel(slot.overload, "CPU"))
        for slot in found
    )
    return found if is_complete else []

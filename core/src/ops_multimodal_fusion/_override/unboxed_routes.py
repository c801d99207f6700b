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


def _counters(aten: bytes, reason: bytes | None) -> int:
    outcome, why = (tally.LEFT, reason.decode()) if reason else (tally.ROUTED, "")
    return ctypes.addressof(tally.counters(tally.Key(outcome, aten.decode(), "cpu", why), "C++"))


_tally_of = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)(_counters)


@cache
def _library(native: Native) -> ctypes.CDLL:
    library = ctypes.CDLL(str(native._unboxed_library))
    library.omf_unboxed_exists.restype = library.omf_unboxed_on.restype = ctypes.c_bool
    kernels = ctypes.c_void_p(vars(native._cpu_library)["_handle"])
    library.omf_unboxed_connect(kernels, _tally_of if tally.folder() else None)
    state.libraries.add(library)
    library.omf_route_pause("cpu" in state.thread.paused)
    return library


class Slot:
    """One overload's route, which gives torch's own kernel the calls that it declines."""

    def __init__(self, library: ctypes.CDLL, overload: Any) -> None:
        self.overload, self._library, self._name = overload, library, overload.name().encode()

    def on(self) -> None:
        if not self._library.omf_unboxed_on(self._name):
            raise RuntimeError(f"override: torch refused our kernel for {self.overload}")

    def off(self) -> None:
        self._library.omf_unboxed_off(self._name)


def slots(native: Native, overloads: Iterable[Any]) -> list[Slot]:
    """For all of a route's overloads, or for none, as where another library has replaced one."""
    if getattr(native, "_cpu_library", None) is None or not native.has_unboxed_routes:
        return []
    library = _library(native)
    found = [Slot(library, overload) for overload in overloads]
    is_complete = all(
        library.omf_unboxed_exists(slot._name)
        and _torch.is_torchs(torch.library.get_kernel(slot.overload, "CPU"))
        for slot in found
    )
    return found if is_complete else []

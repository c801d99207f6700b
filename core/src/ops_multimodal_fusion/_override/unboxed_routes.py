"""The Python side of omf/route/unboxed.h: routes compiled against this very build of torch."""

import ctypes
from collections.abc import Iterable
from functools import cache
from typing import Any

import torch

from _omf_cli.run import tally

from .. import _torch
from .._host import gates
from .._host.gates import Gate
from .._host.libraries import Native
from .._host.spec import Route
from . import derivative, out_forms, state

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


def _gates_of(native: Native) -> ctypes.CDLL | None:
    """The same library, told of this thread's pause."""
    return _library(native) if gates.library_of(native) else None


def derivative_gate(native: Native, route: Route, overload: Any) -> Gate | None:
    """Make it before the Python kernel is put on the autograd key."""
    if (library := _gates_of(native)) is None:
        return None
    is_recorded = route.derivative and overload is not out_forms.in_place_overload(route)
    recorded = (route.derivative, route.cpp.slopes()) if is_recorded else (None, ())
    return Gate(
        library,
        library.omf_derivative_gate,
        overload,
        f"aten::{route.aten}".encode(),
        not route.own_derivative,
        *gates.slopes_for_cpp(*recorded),
        derivative.operator_for_tracers(route).encode() if is_recorded else None,
        "result" in route.saves,
    )


def first_result_gates(native: Native, route: Route) -> dict[str, Gate]:
    """By key. Autograd's comes first, since a CPU kernel alone would hide the composite from it."""
    if not route.cpp.first_alone or (library := _gates_of(native)) is None:
        return {}
    composite, kernel, max_order = route.cpp.first_alone
    overload, maker = getattr(torch.ops.aten, composite).default, library.omf_first_result_gate
    given = f"_omf::{kernel}".encode(), max_order
    return {
        key: Gate(library, maker, overload, key != "CPU", *given) for key in ("AutogradCPU", "CPU")
    }


def number_gate(native: Native, overload: Any, plain: Any) -> Gate | None:
    """For one of `scalar_forms.overloads`. Make it before the Python kernel is put there."""
    if (library := _gates_of(native)) is None:
        return None
    return Gate(library, library.omf_number_gate, overload, plain.name().encode())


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

"""The Python side of omf/route/gate.cpp: C++ that stands before one of our Python kernels."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

from .. import _torch
from .libraries import Native
from .spec import NAMESPACE, Derivative


class Gate:
    """It takes the kernel that stands on its key when it is turned on for the Python one."""

    def __init__(self, library: ctypes.CDLL, maker: Any, overload: Any, *settings: Any) -> None:
        self.overload, self._library = overload, library
        maker.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(maker(overload.name().encode(), *settings))

    def on(self) -> None:
        self._library.omf_gate_on(self._handle)

    def off(self) -> None:
        self._library.omf_gate_off(self._handle)


def slopes_for_cpp(derivative: Derivative | None, elementwise: Sequence[str]) -> tuple[Any, int]:
    """The operators' names, with null at their end, and a matrix's greatest order or else 0."""
    names, max_order = elementwise, 0
    if derivative and derivative.slope:
        names, max_order = [f"{NAMESPACE}::{derivative.slope[0]}"], derivative.slope[1]
    return (ctypes.c_char_p * (len(names) + 1))(*map(str.encode, names)), max_order


@cache
def library_of(native: Native) -> ctypes.CDLL | None:
    """None if the plugin has no gates, or was compiled against another build of torch."""
    if getattr(native, "_cpu_library", None) is None or not native.has_unboxed_routes:
        return None
    library = ctypes.CDLL(str(native._unboxed_library))
    return library if hasattr(library, "omf_kernel_gate") else None


def put_before_kernel(
    native: Native,
    overload: Any,
    kernel: str,
    *,
    derivative: Derivative | None = None,
    slopes: Sequence[str] = (),
    fixed: Sequence[float] = (),
    takes_integers: bool = False,
) -> bool:
    """For good, on a declared operator, whose `kernel` takes its arguments and then `fixed`."""
    if (library := library_of(native)) is None or _torch.problem_with("derivatives"):
        return False
    settings = f"_omf::{kernel}".encode(), (ctypes.c_double * len(fixed))(*fixed), len(fixed)
    recorded = slopes_for_cpp(derivative, slopes)
    for on_autograd in (True, False):
        given = on_autograd, *settings, takes_integers, *recorded
        Gate(library, library.omf_kernel_gate, overload, *given).on()
    return True

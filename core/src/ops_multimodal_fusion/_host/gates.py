"""The Python side of omf/route/gate.cpp: C++ that stands before one of our Python kernels."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

from .libraries import Native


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


def names(texts: Sequence[str]) -> Any:
    """As an array for C++, with null at its end."""
    return (ctypes.c_char_p * (len(texts) + 1))(*map(str.encode, texts))


@cache
def library_of(native: Native) -> ctypes.CDLL | None:
    """None if the plugin has no gates, or was compiled against another build of torch."""
    if getattr(native, "_cpu_library", None) is None or not native.has_unboxed_routes:
        return None
    library = ctypes.CDLL(str(native._unboxed_library))
    return library if hasattr(library, "omf_kernel_gate") else None


def put_before_kernel(
    native: Native, overload: Any, kernel: str, fixed: Sequence[float], slopes: Sequence[str]
) -> bool:
    """For good, on an elementwise operator, whose `kernel` takes its arguments and then `fixed`."""
    if (library := library_of(native)) is None:
        return False
    settings = kernel.encode(), (ctypes.c_double * len(fixed))(*fixed), len(fixed), names(slopes)
    for on_autograd in (True, False):
        Gate(library, library.omf_kernel_gate, overload, on_autograd, *settings).on()
    return True

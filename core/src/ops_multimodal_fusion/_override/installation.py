"""Puts routes in place of torch's kernels for one device, and takes them out again."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch

from .. import _torch
from .._host.gates import Gate
from .._host.spec import Plugin, Route
from . import cpp_routes, derivative, out_forms, scalar_forms, unboxed_routes
from .python_kernel import Kernel, dispatched
from .repeatable import RepeatableKernel, must_be_repeatable

# Device keys lie below autograd, torch.func and every tracer, so those all see torch's operator.
KEYS = {"cpu": "CPU", "npu": "PrivateUse1"}
_LASTING = torch.library.Library("aten", "IMPL")

# Another thread may have picked a kernel of ours and be waiting for the GIL as that kernel is
# removed. The dispatcher would free it under that thread, so the latest ones are kept alive.
_recent_kernels: deque[Any] = deque(maxlen=1 << 15)


@cache
def _use_up_the_warning() -> None:
    """Python's filters do not reach it if the first kernel to be replaced is replaced from C++."""
    library = torch.library.Library("_omf", "FRAGMENT")
    library.define("_replaced() -> ()")
    for _ in range(2):
        library.impl("_replaced", lambda: None, "CPU", allow_override=True)


@contextmanager
def _quietly() -> Iterator[None]:
    """torch warns of the first kernel that is replaced, or under `warn_always` of each."""
    always = torch.is_warn_always_enabled()
    torch.set_warn_always(False)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            _use_up_the_warning()
            yield
    finally:
        torch.set_warn_always(always)


def _kernel_on(overload: Any, key: str) -> Any:
    """Given a key's name, torch lists all the keys to find it."""
    return torch.library.get_kernel(overload, getattr(torch.DispatchKey, key))


@cache
def _put_for_good(route: Route, device: str, library: Any) -> list[cpp_routes.Slot]:
    """Gives the C++ routes that go on top while an override lasts, and spare its calls Python."""
    key, slots = KEYS[device], []
    in_python = route
    if library:
        original = _kernel_on(getattr(torch.ops.aten, route.aten).default, key)
        in_python = replace(route, compute=cpp_routes.as_own_operator(library, route, original))
    for overload, attempt in out_forms.attempts(in_python).items():
        original = _kernel_on(overload, key)
        kernel = RepeatableKernel(route.aten, device, attempt, original, not library)
        _LASTING.impl(overload, dispatched(kernel.run), key, with_keyset=True, allow_override=True)
        _torch.forget_dispatch(overload)
        if library:
            slots.append(cpp_routes.slot(library, route, overload))
            slots[-1].kernel = kernel
    return slots


Slot = cpp_routes.Slot | unboxed_routes.Slot | Gate


def _resolving_negation(
    overload: Any, keyset: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """A few of torch's kernels are given lazily negated tensors, whose sign ours cannot see."""

    def plain(x: Any) -> Any:
        return x.resolve_neg() if isinstance(x, torch.Tensor) else x

    given = {name: plain(x) for name, x in keywords.items()}
    below = keyset.remove(torch.DispatchKey.Negative)
    result = overload.redispatch(below, *map(plain, arguments), **given)
    if (out := keywords.get("out")) is None or out is given["out"]:
        return result
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


class Installation:
    def __init__(self, device: str) -> None:
        self._device, self._key, self._is_cpu = device, KEYS[device], device == "cpu"
        self._library = torch.library.Library("aten", "IMPL")
        self._slots: list[Slot] = []
        self._overloads: set[Any] = set()
        self._kernels: list[Any] = []

    def add(self, plugin: Plugin) -> None:
        library = getattr(plugin.native, "_cpu_library", None) if self._is_cpu else None
        with _quietly():
            for route in plugin.routes:
                if self._device in route.devices and not self._add_unboxed(plugin, route):
                    self._add_derivative(plugin, route)
                    self._add_scalar_forms(plugin, route)
                    self._add_first_result(plugin, route)
                    self._add_route(
                        route, library if cpp_routes.has_route(library, route) else None
                    )

    def remove(self) -> None:
        _recent_kernels.extend(self._kernels)
        for slot in reversed(self._slots):
            slot.off()
        _torch.destroy_library(self._library)
        for overload in self._overloads:
            _torch.forget_dispatch(overload)

    def _add_unboxed(self, plugin: Plugin, route: Route) -> bool:
        overloads = out_forms.attempts(route)
        slots = unboxed_routes.slots(plugin.native, overloads) if self._is_cpu else []
        for slot in slots:
            self._turn_on(slot)
        return bool(slots)

    def _add_derivative(self, plugin: Plugin, route: Route) -> None:
        key = "Autograd" + self._key
        for overload, run in derivative.kernels(route, self._device).items():
            gate = self._is_cpu and unboxed_routes.derivative_gate(plugin.native, route, overload)
            self._put(overload, key, partial(run, _kernel_on(overload, key)))
            if gate:
                self._turn_on(gate, key)

    def _add_scalar_forms(self, plugin: Plugin, route: Route) -> None:
        for overload, plain in scalar_forms.overloads(route.aten).items():
            gate = self._is_cpu and unboxed_routes.number_gate(plugin.native, overload, plain)
            self._put(overload, self._key, partial(scalar_forms.run, plain))
            if gate:
                self._turn_on(gate)

    def _add_first_result(self, plugin: Plugin, route: Route) -> None:
        if self._is_cpu:
            for key, gate in unboxed_routes.first_result_gates(plugin.native, route).items():
                self._turn_on(gate, key)

    def _add_route(self, route: Route, library: Any) -> None:
        for overload in out_forms.attempts(route):
            if overload.has_kernel_for_dispatch_key(torch.DispatchKey.Negative):
                self._put(overload, "Negative", partial(_resolving_negation, overload))

        if must_be_repeatable(route):
            for slot in _put_for_good(route, self._device, library):
                self._turn_on(slot)
            return

        in_python = route
        if library and not route.cpp.compute_casts:
            # C++ declines only outputs that it cannot write, and Python then copies into them.
            in_python = replace(route, compute=getattr(torch.ops.aten, route.aten).default)
        for overload, attempt in out_forms.attempts(in_python).items():
            original = _kernel_on(overload, self._key)
            kernel = Kernel(route.aten, self._device, attempt, original, not library)
            if not library:
                self._put(overload, self._key, kernel.run)
                continue
            slot = cpp_routes.slot(library, route, overload)
            slot.kernel = kernel
            self._turn_on(slot)

    def _turn_on(self, slot: Slot, key: str = "CPU") -> None:
        self._slots.append(slot)
        slot.on()
        self._note_replaced(slot.overload, key)

    def _put(self, overload: Any, key: str, run: Callable[..., Any]) -> None:
        self._library.impl(overload, dispatched(run), key, with_keyset=True, allow_override=True)
        self._note_replaced(overload, key)

    def _note_replaced(self, overload: Any, key: str) -> None:
        _torch.forget_dispatch(overload)
        self._overloads.add(overload)
        self._kernels.append(_kernel_on(overload, key))

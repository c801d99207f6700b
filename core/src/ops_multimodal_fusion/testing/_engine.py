"""What the kit must know of the engine that no caller can observe."""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from .. import _torch
from .._elementwise.operator import Elementwise
from .._host import gates, registry
from .._host.spec import NAMESPACE
from ._contract import contract_of
from .checks import kernels_run


def declared_kernels(plugin: str) -> dict[str, Elementwise]:
    """Those of the plugin's binding/kernels.toml, in the order of its C++ tables."""
    operators = registry.loaded[plugin].plugin.operators
    owners = (getattr(operator.compute, "__self__", None) for operator in operators)
    return {owner.name: owner for owner in owners if isinstance(owner, Elementwise)}


def callable_plugins() -> list[str]:
    """Those with a benchmark to call. One that only routes has none."""
    return [name for name in registry.loaded if contract_of(name).BENCHMARKS]


def matrix_functions() -> list[Callable[..., Any]]:
    operators = (x for entry in registry.loaded.values() for x in entry.plugin.operators)
    return [x.function for x in operators if x.function and x.core_dims == 2]


def required_flags(function: Callable[..., Any]) -> dict[str, bool]:
    """Values for the bools that have no default."""
    given = inspect.signature(function).parameters.values()
    return {p.name: True for p in given if p.annotation is bool and p.default is p.empty}


def declared_kernel(call: Callable[[], object]) -> Elementwise | None:
    """The kernel that `call` runs first, if a binding/kernels.toml declares it."""
    first = kernels_run(call)[:1]
    kernels = (k for plugin in registry.loaded for k in declared_kernels(plugin).values())
    return next((kernel for kernel in kernels if kernel.name in first), None)


def calls_made(call: Callable[[], object]) -> dict[Any, tuple[Any, ...]]:
    """Each operator of ours that `call` reaches, and the arguments of its first call."""
    calls: dict[Any, tuple[Any, ...]] = {}

    class Record(_torch.DispatchMode):  # type: ignore[name-defined]
        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if op.namespace == NAMESPACE:
                calls.setdefault(op, args)
            return op(*args, **kwargs or {})

    with Record():
        call()
    return calls


def disown_the_cpu(patch: Callable[..., None]) -> None:
    """Makes CPU tensors go the way of a device without our kernels, such as CUDA."""
    patch("ops_multimodal_fusion.plugin.Native.serves", lambda *_: False)
    # These close the CPU's shortcuts.
    patch("ops_multimodal_fusion._elementwise.operator._STRIDED", None)
    patch("ops_multimodal_fusion._elementwise.kernels.nothing_is_watching", lambda _: False)
    close_gates(patch)


def close_gates(patch: Callable[..., None]) -> None:
    """Sends every call of our operators to their Python kernels."""
    for entry in registry.loaded.values():
        if library := gates.library_of(entry.plugin.native):
            patch(ctypes.c_bool.in_dll(library, "omf_kernel_gates_are_open"), "value", False)


def forget_warnings() -> None:
    for entry in registry.loaded.values():
        entry.plugin.native._warned.clear()

"""Keeps the routes in code that `torch.compile` builds with its default back end.

Inductor writes its own code for torch's elementwise operators, so while it traces, each routed one
becomes an opaque operator that calls it. Any other is called as it is, and so is routed anyway.
A call costs more than a few hundred elements do, so for those a route may offer a formula to fuse.
"""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._host import registry
from .._host.layout import conform
from .._host.spec import Plugin, Route
from . import cpp_routes, scalar_forms, state

MOST_TO_FUSE = 256


@cache
def begin() -> None:
    """From the first override on, each compilation is for the devices that are routed then."""
    if problem := _torch.problem_with("torch.compile under override()"):
        # That name is our only way into a compilation, so there is no later place to raise in.
        warnings.warn(problem, RuntimeWarning, stacklevel=1)
        return
    backend = _torch.InductorBackend
    backend.__call__ = _following_the_override(backend.__call__)
    if "torch._dynamo" in sys.modules:
        _torch.forget_compiled_code()  # which has no guard, and would never notice


def _following_the_override(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(compile_graph)
    def call(*arguments: Any, **keywords: Any) -> Any:
        _torch.guard_on(state.__name__, "thread", "devices")
        if not (devices := state.thread.devices.split()):
            return compile_graph(*arguments, **keywords)
        config: Any = torch.compiler.config
        versions = (f"{name} {entry.version}" for name, entry in registry.loaded.items())
        key = ", ".join([registry.core_version(), *devices, *versions])
        _wrap_inductor()
        before, state.thread.compiling = state.thread.compiling, True
        try:
            with config.patch(cache_key_tag=f"{config.cache_key_tag} override({key})"):
                return compile_graph(*arguments, **keywords)
        finally:
            state.thread.compiling = before

    return call


@cache
def _wrap_inductor() -> None:
    """Not the back end: inside that, torch_npu's first call makes inductor build a new table."""
    compile_graph = _torch.inductor().compile_fx

    @wraps(compile_graph)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not state.thread.compiling:
            return compile_graph(*arguments, **keywords)
        plugins = [entry.plugin for entry in registry.loaded.values()]
        table = _torch.inductor_decompositions(keywords.get("config_patches") or {})
        with _updated(table, _decompositions(plugins, state.thread.devices.split(), table)):
            return compile_graph(*arguments, **keywords)

    _torch.inductor().compile_fx = call


@contextmanager
def _updated(table: dict[Any, Any], entries: dict[Any, Any]) -> Iterator[None]:
    replaced = {key: table[key] for key in entries if key in table}
    table.update(entries)
    try:
        yield
    finally:
        for key in entries.keys() - replaced.keys():
            table.pop(key, None)
        table.update(replaced)


def _decompositions(
    plugins: Iterable[Plugin], devices: list[str], theirs: dict[Any, Any]
) -> dict[Any, Any]:
    def decompose(route: Route, usual: Any, *arguments: Any, **keywords: Any) -> Any:
        found = {x.device.type for x in arguments if isinstance(x, Tensor)}
        device = min(found - {"cpu"}, default="cpu")
        routed = device in devices and device in route.devices and device not in state.thread.paused
        has_number = scalar_forms.overloads(route.aten) and not all(map(torch.is_tensor, arguments))
        given = scalar_forms.with_tensors(arguments) if routed and has_number else arguments
        if routed and not route.refusal(*given):
            fused = _in_float64(route, given)
            return _opaque(route.aten)(*given, **keywords) if fused is None else fused
        return usual(*arguments, **keywords) if usual else NotImplemented

    ours: dict[Any, Any] = {}
    for route, native in [(route, plugin.native) for plugin in plugins for route in plugin.routes]:
        overload = getattr(torch.ops.aten, route.aten).default
        is_replaced = torch.Tag.pointwise in overload.tags or overload in theirs
        if is_replaced and not route.stays_in_graphs:
            opaque = _opaque(route.aten)  # now, since a graph from the cache is not traced
            library = getattr(native, "_cpu_library", None)
            if route.cpp.name and cpp_routes.has_route(library, route):
                cpp_routes.serve_for_good(library, route, opaque)
            for form in (overload, *scalar_forms.functional_overloads(route.aten)):
                ours[form] = partial(decompose, route, ours.get(form) or theirs.get(form))
    return ours


def _in_float64(route: Route, arguments: tuple[Any, ...]) -> Tensor | None:
    def is_small(x: Tensor) -> bool:
        is_static = isinstance(x.numel(), int)
        return x.is_cpu and x.dtype is torch.float32 and is_static and x.numel() <= MOST_TO_FUSE

    if not route.in_float64 or not all(is_small(x) for x in arguments if isinstance(x, Tensor)):
        return None
    with state.paused(["cpu"]):  # or its operators would be made opaque in their turn
        result = route.in_float64(*(x.double() if isinstance(x, Tensor) else x for x in arguments))
    return None if result is None else result.float()


@cache
def _opaque(aten: str) -> Any:
    overload = getattr(torch.ops.aten, aten).default

    def compute(*arguments: Any, **keywords: Any) -> Any:
        result = overload(*arguments, **keywords)
        if not isinstance(result, Tensor) or result.is_cpu:
            return result
        if all(x.is_contiguous() for x in arguments if isinstance(x, Tensor)):
            return result.contiguous()
        # Inductor relies on the strides that it traced, which only the CPU's routes promise.
        return conform(result, overload(*map(_on_meta, arguments), **keywords))

    name = f"routed_{aten}"
    signature = str(_torch.schema_of(overload)).partition("(")[2]
    seeded = [tag for tag in overload.tags if tag == torch.Tag.nondeterministic_seeded]
    cpp_routes.LIBRARY.define(f"{name}({signature}", tags=(torch.Tag.pt2_compliant_tag, *seeded))
    cpp_routes.LIBRARY.impl(name, compute, "CompositeExplicitAutograd")
    cpp_routes.LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"{cpp_routes.NAMESPACE}::{name}", overload, lib=cpp_routes.LIBRARY)
    return getattr(getattr(torch.ops, cpp_routes.NAMESPACE), name).default


def _on_meta(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")

"""Finds the installed plugins and loads each on its own."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Any

import pluggy

from . import registration, spec


@dataclass(frozen=True)
class Loaded:
    entry_point: EntryPoint
    plugin: spec.Plugin

    @property
    def version(self) -> str:
        return self.entry_point.dist.version if self.entry_point.dist else "unknown"


loaded: dict[str, Loaded] = {}
failures: dict[str, str] = {}
functions: dict[str, Callable[..., Any]] = {}
listeners: list[Callable[[spec.Plugin], None]] = []
# Plugins whose own import is what imported core. They are loaded when they reach their hook.
_waiting: dict[str, EntryPoint] = {}


def load_installed_plugins() -> None:
    _publish()
    for entry_point in sorted(entry_points(group=spec.NAMESPACE), key=lambda e: e.name):
        module = sys.modules.get(entry_point.value)
        if module and not hasattr(module, "omf_plugin"):
            _waiting[module.__name__] = entry_point
        else:
            _load(entry_point)


def resume(module: ModuleType, hook: Callable[[], spec.Plugin]) -> None:
    if entry_point := _waiting.pop(module.__name__, None):
        vars(module)["omf_plugin"] = hook
        _load(entry_point)


def _load(entry_point: EntryPoint) -> None:
    # A manager for each plugin, so that a failure has exactly one owner.
    manager = pluggy.PluginManager(spec.NAMESPACE)
    manager.add_hookspecs(spec)
    described: list[spec.Plugin] = []
    manager.hook.omf_plugin.call_historic(result_callback=described.append)
    try:
        manager.register(entry_point.load(), entry_point.name)
        if not described:
            raise TypeError(f"{entry_point.value} has no omf_plugin hook that gives a Plugin")
        _install(entry_point, described[0])
    except Exception as error:
        failures[entry_point.name] = cause = f"{type(error).__name__}: {error}"
        warnings.warn(
            f"{spec.NAMESPACE}: plugin '{entry_point.name}' was not loaded. {cause}",
            RuntimeWarning,
            stacklevel=3,
        )


def _names(plugin: spec.Plugin) -> set[str]:
    return {op.name for op in plugin.operators} | {f.__name__ for f in plugin.functions}


def _install(entry_point: EntryPoint, plugin: spec.Plugin) -> None:
    if plugin.api != spec.API_VERSION:
        raise RuntimeError(
            f"it was written for plugin API {plugin.api}, and this core has {spec.API_VERSION}"
        )
    for owner, other in loaded.items():
        if taken := _names(plugin) & _names(other.plugin):
            raise RuntimeError(f"plugin '{owner}' already provides '{min(taken)}'")
    plugin.native._load()
    registration.register(plugin.operators)
    loaded[entry_point.name] = Loaded(entry_point, plugin)
    functions.update({op.name: op.function for op in plugin.operators if op.function})
    functions.update({function.__name__: function for function in plugin.functions})
    _publish()
    for listener in listeners:
        listener(plugin)


def core_version() -> str:
    return str(sys.modules[spec.NAMESPACE].__version__)


def _publish() -> None:
    vars(sys.modules[spec.NAMESPACE]).update(functions, __all__=[*sorted(functions), "override"])


def explain_missing(name: str) -> str:
    installed = ", ".join(sorted(functions)) or "none"
    message = f"{spec.NAMESPACE}: operator '{name}' is not installed. Installed: {installed}."
    return message + "".join(f" Plugin '{k}' failed to load: {v}" for k, v in failures.items())

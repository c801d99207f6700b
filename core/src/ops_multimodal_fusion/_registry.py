"""Finds the installed plugins and loads each on its own."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from . import _dispatch, _spec


@dataclass(frozen=True)
class Loaded:
    entry_point: EntryPoint
    plugin: _spec.Plugin

    @property
    def version(self) -> str:
        return self.entry_point.dist.version if self.entry_point.dist else "unknown"


loaded: dict[str, Loaded] = {}
failures: dict[str, str] = {}
functions: dict[str, Callable[..., Any]] = {}


def load_installed_plugins() -> None:
    manager = pluggy.PluginManager(_spec.NAMESPACE)
    manager.add_hookspecs(_spec)
    # A historic hook runs as each plugin registers, so a failure has exactly one owner.
    described: list[_spec.Plugin] = []
    manager.hook.omf_plugin.call_historic(result_callback=described.append)
    for entry_point in sorted(entry_points(group=_spec.NAMESPACE), key=lambda e: e.name):
        try:
            described.clear()
            manager.register(entry_point.load(), entry_point.name)
            if not described:
                raise TypeError(f"{entry_point.value} has no omf_plugin hook that gives a Plugin")
            _install(entry_point, described[0])
        except Exception as error:
            failures[entry_point.name] = cause = f"{type(error).__name__}: {error}"
            warnings.warn(
                f"{_spec.NAMESPACE}: plugin '{entry_point.name}' was not loaded. {cause}",
                RuntimeWarning,
                stacklevel=2,
            )


def _install(entry_point: EntryPoint, plugin: _spec.Plugin) -> None:
    if plugin.api != _spec.API_VERSION:
        raise RuntimeError(
            f"it was written for plugin API {plugin.api}, and this core has {_spec.API_VERSION}"
        )
    for operator in plugin.operators:
        for owner, other in loaded.items():
            if any(operator.name == taken.name for taken in other.plugin.operators):
                raise RuntimeError(f"plugin '{owner}' already provides '{operator.name}'")
    plugin.native._load()
    _dispatch.register(plugin.operators)
    loaded[entry_point.name] = Loaded(entry_point, plugin)
    functions.update({op.name: op.function for op in plugin.operators if op.function})


def explain_missing(name: str) -> str:
    installed = ", ".join(sorted(functions)) or "none"
    message = f"{_spec.NAMESPACE}: operator '{name}' is not installed. Installed: {installed}."
    return message + "".join(f" Plugin '{k}' failed to load: {v}" for k, v in failures.items())

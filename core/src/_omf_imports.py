"""Runs a function once a module has been imported, without importing it. It needs no torch."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[], object]]] = {}


class _Finder:
    @staticmethod
    def find_spec(name: str, *where: Any) -> ModuleSpec | None:
        if not _waiting.get(name):
            return None
        others = (finder for finder in sys.meta_path if finder is not _Finder)
        spec = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec is None:
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_call(module: ModuleType) -> None:
            load(module)
            # A loader may serve several modules.
            for function in _waiting.pop(name, []) if module.__name__ == name else []:
                function()

        loader.exec_module = load_and_call
        return spec


def after_import(name: str, function: Callable[[], object]) -> None:
    if name in sys.modules:
        function()
        return
    _waiting.setdefault(name, []).append(function)
    # First, and again if need be: another hook that comes earlier would hide the module from us.
    sys.meta_path[:] = [_Finder, *(finder for finder in sys.meta_path if finder is not _Finder)]

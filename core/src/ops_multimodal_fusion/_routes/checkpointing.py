"""Makes `torch.utils.checkpoint` recompute with the routes that its forward pass had.

Singular vectors from another kernel have other signs, which would give a wrong gradient in silence.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from _omf_imports import after_import

from .. import _torch
from . import state

_MODULE = "torch.utils.checkpoint"
# Gives a context in which exactly these devices are routed, for this thread.
_Restore = Callable[[set[str]], AbstractContextManager[Any]]
_is_waiting = False  # for the import of _MODULE


class _Repeated:
    def __init__(self, function: Callable[..., Any], devices: set[str], restore: _Restore) -> None:
        self._function, self._devices, self._restore = function, devices, restore

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with self._restore(self._devices):
            return self._function(*arguments, **keywords)


class _Attribute:
    """Takes over the attribute in which a checkpoint keeps the function that it will call again.

    A function that is stored meanwhile keeps its routes after this is gone. One that was stored
    before had none.
    """

    def __init__(self, name: str, restore: _Restore) -> None:
        self._name, self._restore = name, restore

    def __set__(self, holder: Any, function: Callable[..., Any]) -> None:
        devices = set(state.thread.devices.split())
        vars(holder)[self._name] = _Repeated(function, devices, self._restore)

    def __get__(self, holder: Any, _: Any = None) -> Any:
        if holder is None:
            return self
        stored = vars(holder)[self._name]
        return stored if isinstance(stored, _Repeated) else _Repeated(stored, set(), self._restore)


def follow(restore: _Restore) -> None:
    """Called whenever the routed devices have changed."""

    def update() -> None:
        for holder, name in _torch.checkpoint_holders(sys.modules[_MODULE]):
            if state.on:
                setattr(holder, name, _Attribute(name, restore))
            elif name in vars(holder):
                delattr(holder, name)

    global _is_waiting
    if _MODULE in sys.modules:
        update()
    elif not _is_waiting:
        _is_waiting = True
        after_import(_MODULE, update)

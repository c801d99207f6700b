"""Makes `torch.utils.checkpoint` recompute with all the routes that its forward pass had.

Any other recomputation gets only those of repeatable.py. This one also keeps the types and the
derivatives that only we have.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from .. import _torch
from . import origins

# Gives a context in which exactly these devices are routed, for this thread.
_Restore = Callable[[frozenset[str]], AbstractContextManager[Any]]


class _Repeated:
    def __init__(
        self, function: Callable[..., Any], devices: frozenset[str], restore: _Restore
    ) -> None:
        self._function, self._devices, self._restore = function, devices, restore

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with self._restore(self._devices):
            return self._function(*arguments, **keywords)


class _Attribute:
    """Takes over the attribute in which a checkpoint keeps the function that it will call again.

    A function that was stored before had no routes.
    """

    def __init__(self, name: str, restore: _Restore) -> None:
        self._name, self._restore = name, restore

    def __set__(self, holder: Any, function: Callable[..., Any]) -> None:
        vars(holder)[self._name] = _Repeated(function, origins.devices_in_force(), self._restore)

    def __get__(self, holder: Any, _: Any = None) -> Any:
        if holder is None:
            return self
        stored = vars(holder)[self._name]
        return (
            stored
            if isinstance(stored, _Repeated)
            else _Repeated(stored, frozenset(), self._restore)
        )


@cache
def follow(restore: _Restore) -> None:
    """From the first override on."""
    for holder, name in _torch.checkpoint_holders():
        setattr(holder, name, _Attribute(name, restore))

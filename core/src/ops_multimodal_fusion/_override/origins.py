"""Which routes were in force when the autograd node that is now running was made.

A node does not say which thread made it, and each thread numbers its own. So whatever can recompute
from Python is marked as it is made: a `Function`'s node, and a hook that unpacks saved tensors.
What has no mark is older than the first override.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any

from torch.autograd.function import BackwardCFunction
from torch.fx import GraphModule

from .. import _torch
from . import state
from .python_kernel import hidden_from_compiler

_NONE: frozenset[str] = frozenset()
# Overrides that a backward pass has begun: a recomputed function had them the first time too.
_begun: dict[object, tuple[Any, list[str]]] = {}
# For all other nodes: the thread that switched last, and the number of its first node after each
# of its switches since any other thread's.
_switches: deque[tuple[int, frozenset[str]]] = deque([(0, _NONE)], maxlen=1024)
_last_switcher: int | None = None
_switcher: ContextVar[int] = ContextVar("switcher")


def devices_in_force() -> frozenset[str]:
    """Those that are routed for this thread, or in a backward pass those that were."""
    node = _torch.running_node()
    if node is None:
        return state.on - state.thread.paused
    own = [devices for begun_in, devices in list(_begun.values()) if begun_in is node]
    return _devices_of(node).union(*own) - state.thread.paused


def _devices_of(node: Any) -> frozenset[str]:
    if isinstance(node, BackwardCFunction):
        return getattr(node, "_routed_devices", _NONE)
    for hook in _torch.unpack_hooks(node):
        return hook.devices if isinstance(hook, _MarkedHook) else _NONE
    if _torch.context_of_backward().get(_switcher, -1) == _last_switcher:
        number = _torch.number_of(node)
        return next((on for first, on in reversed(_switches.copy()) if first <= number), state.on)
    return state.on


def began(override: object, devices: list[str]) -> None:
    _start_marking()
    if (node := _torch.running_node()) is not None:
        _begun[override] = node, devices


def ended(override: object) -> None:
    _begun.pop(override, None)


def switched() -> None:
    """Called whenever the routed devices have changed."""
    global _last_switcher
    if _torch.running_node() is None:
        if _last_switcher not in (None, threading.get_ident()):
            _switches.clear()
        _switcher.set(_last_switcher := threading.get_ident())
        _switches.append((_torch.next_node_number(), state.on))


class _MarkedHook(partial[Any]):
    devices: frozenset[str]


def _marking(register: Callable[..., None]) -> Callable[..., None]:
    @hidden_from_compiler
    @wraps(register)
    def call(*arguments: Any) -> None:
        *others, hook = arguments
        # The compiler must recognise a graph, to inline it.
        if not isinstance(hook, _MarkedHook | GraphModule):
            hook = _MarkedHook(hook)
            hook.devices = devices_in_force()
        register(*others, hook)

    return call


@cache
def _start_marking() -> None:
    """For good, since a backward pass makes nodes too, and may follow the last override."""

    @hidden_from_compiler
    def mark_node(node: Any) -> None:
        node._routed_devices = devices_in_force()

    BackwardCFunction.__init__ = mark_node  # type: ignore[method-assign, assignment]
    for holder, name in _torch.takers_of_unpack_hooks():
        setattr(holder, name, _marking(getattr(holder, name)))

"""`override()`: puts the plugins' routes in place of torch's kernels, and takes them out again."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch

from .. import _torch
from .._host import registry
from .._host.spec import Plugin
from . import checkpointing, compiling, origins, state
from .installation import KEYS, Installation

_lock = threading.RLock()
_installed: dict[str, Installation] = {}
_users: dict[str, set[object]] = {device: set() for device in KEYS}
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


class Override:
    """One call of `override()`. It lasts until it is undone, even if this object is dropped."""

    def __init__(self, devices: list[str]) -> None:
        if problem := _torch.problem_with("override()"):
            raise _torch.MissingNameError(problem)
        self._devices = devices
        # A checkpointed function that has an override of its own had it in the forward pass too.
        self._resumed = state.thread.paused.intersection(devices)
        state.pause(state.thread.paused - self._resumed)
        try:
            with _lock:
                origins.began(self, devices)
                checkpointing.follow(_exactly)
                for device in devices:
                    if device not in _installed:
                        _installed[device] = installation = Installation(device)
                        for entry in registry.loaded.values():
                            installation.add(entry.plugin)
                    _users[device].add(self)
                _announce()
            compiling.begin()
        except BaseException:
            self.undo()
            raise

    def undo(self) -> None:
        """End this override. A device is torch's again once all overrides on it have ended."""
        with _lock:
            origins.ended(self)
            for device in self._devices:
                _users[device].discard(self)
                if not _users[device] and device in _installed:
                    _installed.pop(device).remove()
            _announce()
        state.pause(state.thread.paused | self._resumed)
        self._resumed = frozenset()

    def __enter__(self) -> "Override":
        if not all(self in _users[device] for device in self._devices):
            raise RuntimeError("override: this one has been undone; call override() again")
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def override(
    devices: str | torch.device | Iterable[str | torch.device] | None = None,
) -> Override:
    """Run torch's own functions on the installed operators, in every thread.

    `devices` is "cpu", "npu" or a list of them. The default is the CPU, and the NPU where torch has
    one. It takes effect at once: use the result in a `with` block, or call its `undo()`, or ignore
    it to leave the override on. Input that our kernels do not cover reaches torch's own kernel.
    """
    if devices is None:
        return Override(list(KEYS) if hasattr(torch, "npu") else ["cpu"])
    several = isinstance(devices, Iterable) and not isinstance(devices, str)
    names = [str(device) for device in (devices if several else [devices])]  # type: ignore[union-attr]
    if not names or not set(names) <= set(KEYS):
        raise ValueError(
            f"override: devices must be 'cpu', 'npu' or a list of them, with no index, "
            f"got {devices!r}"
        )
    if "npu" in names:
        _require_npu()
    return Override(names)


def _require_npu() -> None:
    npu = getattr(torch, "npu", None)
    if npu is None:
        raise RuntimeError("override: got device 'npu', but torch has not loaded torch_npu")
    if not npu.is_available():
        raise RuntimeError("override: got device 'npu', but torch_npu finds no NPU")
    plugins = [entry.plugin for entry in registry.loaded.values() if entry.plugin.routes]
    if plugins and not any(plugin.native._npu_build for plugin in plugins):
        raise RuntimeError("override: got device 'npu', but the operators were built without CANN")


def _announce() -> None:
    if state.on != _installed.keys():
        state.on = frozenset(_installed)
        origins.switched()


@contextmanager
def _exactly(devices: frozenset[str]) -> Iterator[None]:
    """Routes these devices, and for this thread no others."""
    with state.paused(KEYS.keys() - devices), Override(sorted(devices)):
        yield


def _add_late(plugin: Plugin) -> None:
    """Under `omf run`, the import of a plugin can be what starts the override."""
    with _lock:
        for installation in _installed.values():
            installation.add(plugin)


registry.listeners.append(_add_late)

"""`override()`: puts the plugins' routes in place of torch's kernels, and takes them out again."""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch

from . import _registry, _routing, _torch

# Device keys lie below autograd, torch.func and every tracer, so those all see torch's operator.
# A route with its own derivative also takes the device's autograd key.
_KEYS = {"cpu": "CPU", "npu": "PrivateUse1"}

_lock = threading.RLock()
_libraries: dict[str, torch.library.Library] = {}
_users: dict[str, set[object]] = {device: set() for device in _KEYS}
# Another thread may have picked a kernel of ours and be waiting for the GIL as that kernel is
# removed. The dispatcher would free it under that thread, so the latest ones are kept alive.
_recent_kernels: deque[list[Any]] = deque(maxlen=1024)


class Override:
    """One call of `override()`. It lasts until it is undone, even if this object is dropped."""

    def __init__(self, devices: list[str]) -> None:
        self._devices = devices
        try:
            with _lock:
                for device in devices:
                    if device not in _libraries:
                        _libraries[device] = _install(_KEYS[device])
                    _users[device].add(self)
        except BaseException:
            self.undo()
            raise

    def undo(self) -> None:
        """End this override. A device is torch's again once all overrides on it have ended."""
        with _lock:
            for device in self._devices:
                _users[device].discard(self)
                if not _users[device] and device in _libraries:
                    _torch.destroy_library(_libraries.pop(device))

    def __enter__(self) -> "Override":
        if not all(self in _users[device] for device in self._devices):
            raise RuntimeError("override: this one has been undone; call override() again")
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def override(
    devices: str | torch.device | Iterable[str | torch.device] | None = None,
) -> Override:
    """Run torch's own functions on the installed operators, in eager calls of every thread.

    `devices` is "cpu", "npu" or a list of them. The default is the CPU, and the NPU where torch has
    one. It takes effect at once: use the result in a `with` block, or call its `undo()`, or ignore
    it to leave the override on. Input that our kernels do not cover reaches torch's own kernel.
    """
    if problem := _torch.problem_with("override()"):
        raise _torch.MissingNameError(problem)
    if devices is None:
        return Override(list(_KEYS) if hasattr(torch, "npu") else ["cpu"])
    several = isinstance(devices, Iterable) and not isinstance(devices, str)
    names = [str(device) for device in (devices if several else [devices])]  # type: ignore[union-attr]
    if not names or not set(names) <= set(_KEYS):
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
    plugins = [entry.plugin for entry in _registry.loaded.values() if entry.plugin.routes]
    if plugins and not any(plugin.native._npu_build for plugin in plugins):
        raise RuntimeError("override: got device 'npu', but the operators were built without CANN")


def _install(key: str) -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    routes = [route for entry in _registry.loaded.values() for route in entry.plugin.routes]
    kernels: list[Any] = []
    _recent_kernels.append(kernels)

    def put(overload: Any, key: str, wrap: Callable[[Any], Callable[..., Any]]) -> None:
        kernel = wrap(torch.library.get_kernel(overload, key))
        library.impl(overload, kernel, key, with_keyset=True, allow_override=True)
        kernels.append(torch.library.get_kernel(overload, key))

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for route in routes:
                for overload, attempt in _routing.autograd_forms(route).items():
                    put(overload, "Autograd" + key, partial(_routing.autograd_kernel, attempt))
                for overload, attempt in _routing.forms(route).items():
                    put(overload, key, partial(_routing.kernel, attempt))
    except BaseException:
        _torch.destroy_library(library)
        raise
    return library

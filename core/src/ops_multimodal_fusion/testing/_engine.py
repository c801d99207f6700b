"""What the kit must know of the engine that no caller can observe."""

from collections.abc import Callable

from .. import _registry
from .._elementwise import Elementwise
from .checks import kernels_run


def declared_kernel(call: Callable[[], object]) -> Elementwise | None:
    """The kernel that `call` runs first, if a binding/kernels.toml declares it."""
    first = kernels_run(call)[:1]
    for entry in _registry.loaded.values():
        for operator in entry.plugin.operators:
            owner = getattr(operator.compute, "__self__", None)
            if isinstance(owner, Elementwise) and owner.name in first:
                return owner
    return None


def disown_the_cpu(patch: Callable[[str, object], None]) -> None:
    """Makes CPU tensors go the way of a device without our kernels, such as CUDA."""
    patch("ops_multimodal_fusion.plugin.Native.serves", lambda *_: False)
    patch("ops_multimodal_fusion._elementwise._STRIDED", None)  # closes the CPU's shortcut


def forget_warnings() -> None:
    for entry in _registry.loaded.values():
        entry.plugin.native._warned.clear()

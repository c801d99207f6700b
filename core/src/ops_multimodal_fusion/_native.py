"""Loads a plugin's compiled libraries and names the kernels in them."""

import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

_KERNELS = torch.library.Library("_omf", "FRAGMENT")


def _instruction_set() -> str:
    if platform.machine() == "aarch64":
        return "neon"
    # torch's choice, which honours ATEN_CPU_CAPABILITY.
    return "avx2" if torch.backends.cpu.get_cpu_capability().startswith("AVX") else "baseline"


class Native:
    """The libraries in `lib/` beside `module_file`. Their kernels appear in `torch.ops._omf`."""

    def __init__(self, module_file: str) -> None:
        self._folder = Path(module_file).parent / "lib"
        self._instruction_set = _instruction_set()
        self._backends: list[str] = []

    def kernel(self, schema: str) -> Callable[..., Any]:
        """Declare a kernel that the bindings implement, and return it."""
        name = _KERNELS.define(schema)
        _KERNELS.impl(name, torch.library.fallthrough_kernel, "Autograd")
        return getattr(torch.ops._omf, name).default._op

    def load(self) -> None:
        path = self._folder / f"libcpu_{self._instruction_set}.so"
        try:
            torch.ops.load_library(str(path))
        except OSError as error:
            raise OSError(f"{error.__cause__ or error}. Reinstall its wheel.") from error
        self._backends.append("cpu")

    def serves(self, tensor: torch.Tensor) -> bool:
        """Whether the kernels run on this tensor's device."""
        return tensor.is_cpu

"""Loads a plugin's compiled libraries and names the kernels in them."""

import ctypes
import json
import platform
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from _omf_cli.chips import CHIPS, chip_of, release_of

from .. import _torch

_KERNELS = torch.library.Library("_omf", "FRAGMENT")
_NPU_TYPES = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.int32})
_BEYOND_BASELINE = {"AVX512": ("avx512", "avx2"), "AVX2": ("avx2",)}


def _instruction_set(folder: Path) -> str:
    """The best that torch allows, which honours ATEN_CPU_CAPABILITY, and that the wheel has."""
    if platform.machine() == "aarch64":
        return "neon"
    allowed = _BEYOND_BASELINE.get(torch.backends.cpu.get_cpu_capability(), ())
    return next((name for name in allowed if (folder / f"libcpu_{name}.so").exists()), "baseline")


def _load_library(path: Path) -> None:
    try:
        torch.ops.load_library(str(path))
    except OSError as error:
        raise OSError(f"{error.__cause__ or error}. Reinstall its wheel.") from error


class Native:
    """The libraries in `lib/` beside `module_file`. Their kernels appear in `torch.ops._omf`.

    `cpu=False` says that the plugin has no C++ for the CPU, and serves it in some other way.
    """

    _cpu_library: ctypes.CDLL | None = None

    def __init__(self, module_file: str, *, cpu: bool = True) -> None:
        self._folder = Path(module_file).parent / "lib"
        self._has_cpu_kernels = cpu
        self._instruction_set = _instruction_set(self._folder) if cpu else "no CPU kernels"
        self._warned: set[str] = set()

    @cached_property
    def _unboxed_library(self) -> Path:
        build = f"{torch.__version__.partition('+')[0]}-{str(torch.version.git_version)[:7]}"
        return self._folder / f"libcpu_torch-{build}.so"

    @property
    def has_unboxed_routes(self) -> bool:
        """Whether the plugin has a library that was compiled against this build of torch."""
        return self._unboxed_library.exists()

    def kernel(self, schema: str) -> Callable[..., Any]:
        """Declare a kernel that the bindings implement in the library `_omf`, and return it."""
        _KERNELS.define(schema)
        name = schema.partition("(")[0].strip()
        _KERNELS.impl(name, torch.library.fallthrough_kernel, "Autograd")
        packet, _, overload = name.partition(".")
        return _torch.unhooked(getattr(getattr(torch.ops._omf, packet), overload or "default"))

    def serves(self, tensor: torch.Tensor, dtype: torch.dtype | None = None) -> bool:
        """Whether our kernels run on this tensor's device, in `dtype` or else the tensor's type."""
        if tensor.is_cpu:
            return self._has_cpu_kernels
        return (
            tensor.device.type == "npu"
            and (dtype or tensor.dtype) in _NPU_TYPES
            and self._npu_problem is None
        )

    def hand_over(self, operator: str, case: str, to: str) -> None:
        """Warn, once, that an NPU tensor of the kind `case` is computed by `to` instead."""
        reason = self._npu_problem or f"the NPU kernel does not cover {case}"
        self._warn(operator, reason, to)

    def _warn(self, operator: str, reason: str, to: str) -> None:
        message = f"{operator}: {reason}, so this call runs on {to}."
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _load(self) -> None:
        if self._has_cpu_kernels:
            _load_library(path := self._folder / f"libcpu_{self._instruction_set}.so")
            self._cpu_library = ctypes.CDLL(str(path))

    @cached_property
    def _npu_build(self) -> dict[str, Any] | None:
        """The chips, torch_npu version and compiler of the Ascend back end, if there is one."""
        manifest = self._folder / "npu.json"
        return json.loads(manifest.read_text()) if manifest.exists() else None

    @property
    def _is_for_another_chip(self) -> bool:
        """Whether its authors wrote no kernel for the chip present, which no rebuild would mend."""
        written_for = (self._npu_build or {}).get("written_for", CHIPS)
        chip = chip_of(torch.get_device_module("npu").get_device_name())
        return chip is not None and chip not in written_for

    @cached_property
    def _npu_problem(self) -> str | None:
        """Loads the Ascend back end at its first use, or says why it cannot be used."""
        import torch_npu

        build = self._npu_build
        if build is None:
            return "this wheel was built without CANN"
        soc = torch_npu.npu.get_device_name()
        if self._is_for_another_chip:
            chips = ", ".join(build["written_for"]) or "the CPU alone"
            return f"its kernels are written for {chips}, not {soc}"
        if release_of(build["torch_npu"]) != release_of(torch_npu.__version__):
            return (
                f"this wheel was built for torch_npu {build['torch_npu']}, whose C++ interface "
                f"differs from that of the installed {torch_npu.__version__} (rebuild it here)"
            )
        if (chip := chip_of(soc)) not in build["chips"]:
            remedy = f"rebuild it with NPU_ARCH={chip}" if chip else "which is not supported"
            chips = ", ".join(build["chips"]) or "no chip"
            return f"this wheel has kernels for {chips}, not {soc} ({remedy})"
        try:
            _load_library(self._folder / "libnpu_binding.so")
            folder = self._folder / str(chip)
            kernels = ctypes.CDLL(str(next(folder.glob("*.so"), folder)))
        except OSError as error:
            return f"its NPU library, from {build['compiler']}, did not load ({error})"
        if (self._folder / "kernels.json").exists():
            self._npu_binding().omf_register(kernels.omf_kernel)
        return None

    def _npu_binding(self) -> ctypes.CDLL:
        return ctypes.CDLL(str(self._folder / "libnpu_binding.so"))

    def _npu_launches(self) -> int:
        if self._npu_problem:
            return 0
        count = self._npu_binding().omf_npu_launches
        count.restype = ctypes.c_int64
        return count()

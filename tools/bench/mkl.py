"""Intel MKL: its vector mathematics, and its compact LAPACK, which keeps a matrix in each lane."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_COLUMN_MAJOR, _LOWER, _SEQUENTIAL = 102, 122, 1
_WITHIN_4_ULP, _NO_ERRNO = 1, 0x100
_LETTERS = {torch.float32: "s", torch.float64: "d"}


@cache
def library() -> ctypes.CDLL | None:
    try:
        path = next(file for file in files("mkl") or [] if file.name.startswith("libmkl_rt.so"))
    except PackageNotFoundError:
        return None
    mkl = ctypes.CDLL(str(path.locate()))
    mkl.MKL_Set_Threading_Layer(_SEQUENTIAL)
    return mkl


def prepared(job: str, x: Tensor) -> Callable[[], Tensor]:
    """`job` is "cholesky", "inv" or a function of the vector library, such as "J0"."""
    return (_compact if job.islower() else _elementwise)(job, x)


def _elementwise(job: str, x: Tensor) -> Callable[[], Tensor]:
    """Its 4-ULP kernel. On AMD it passes over those for AVX-512, so they are called by name."""
    mkl, name, result = library(), _LETTERS[x.dtype] + job, torch.empty_like(x)
    assert mkl
    routine = getattr(mkl, f"vm{name}")
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        mkl.vsExp(0, None, None)  # loads the libraries that the next one needs
        wide = ctypes.CDLL(str(next(Path(mkl._name).parent.glob("libmkl_vml_avx512.so*"))))
        routine = getattr(wide, f"mkl_vml_kernel_{name}_Z0LAynn", routine)

    def run() -> Tensor:
        source, target = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, result))
        routine(x.numel(), source, target, ctypes.c_longlong(_WITHIN_4_ULP | _NO_ERRNO))
        return result

    return run


def _compact(job: str, a: Tensor) -> Callable[[], Tensor]:
    """Packs, solves and unpacks, in memory that is used again. Its LU does not pivot."""
    mkl, (count, n, _) = library(), a.shape
    assert mkl
    letter = _LETTERS[a.dtype]
    result, (packed, work) = torch.empty_like(a), a.new_empty(2, count + 16, n, n)
    sources, targets = (x.data_ptr() + torch.arange(count) * x[0].nbytes for x in (a, result))
    info = torch.zeros((), dtype=torch.int32)
    jobs: dict[str, list[tuple[Any, ...]]] = {
        "cholesky": [("potrf", _LOWER, n, packed, n, info)],
        "inv": [
            ("getrfnp", n, n, packed, n, info),
            ("getrinp", n, packed, n, work, work.numel(), info),
        ],
    }
    steps = [
        ("gepack", n, n, sources, n, packed, n),
        *jobs[job],
        ("geunpack", n, n, targets, n, packed, n),
    ]

    def run() -> Tensor:
        for name, *given in steps:
            arguments = (
                ctypes.c_void_p(x.data_ptr()) if isinstance(x, Tensor) else x for x in given
            )
            routine = getattr(mkl, f"mkl_{letter}{name}_compact")
            routine(_COLUMN_MAJOR, *arguments, mkl.mkl_get_format_compact(), count)
        return result

    return run

"""Intel MKL's compact LAPACK, which also keeps one matrix in each lane. Its LU does not pivot."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib.metadata import PackageNotFoundError, files
from typing import Any

import torch
from torch import Tensor

_COLUMN_MAJOR, _LOWER, _SEQUENTIAL = 102, 122, 1


@cache
def library() -> ctypes.CDLL | None:
    try:
        path = next(file for file in files("mkl") or [] if file.name.startswith("libmkl_rt.so"))
    except PackageNotFoundError:
        return None
    mkl = ctypes.CDLL(str(path.locate()))
    mkl.MKL_Set_Threading_Layer(_SEQUENTIAL)
    return mkl


def compact(job: str, a: Tensor) -> Callable[[], Tensor]:
    """Packs, solves and unpacks, in memory that is used again. `job` is "cholesky" or "inv"."""
    mkl, (count, n, _) = library(), a.shape
    assert mkl
    letter = {torch.float32: "s", torch.float64: "d"}[a.dtype]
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

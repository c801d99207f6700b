"""Intel MKL: its vector mathematics, and its compact LAPACK, which keeps a matrix in each lane."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .plan import FRESH_PAGES

_COLUMN_MAJOR, _AS_IS, _TURNED, _UPPER, _LOWER, _NOT_UNIT, _RIGHT = (
    102,
    111,
    112,
    121,
    122,
    131,
    142,
)
_SEQUENTIAL = 1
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


def prepared(job: str, *inputs: Tensor) -> Callable[[], Tensor]:
    """`job` is one that `_compact` lists, or a function of the vector library, such as "J0"."""
    return _compact(job, *inputs) if job.islower() else _elementwise(job, *inputs)


def _elementwise(job: str, x: Tensor) -> Callable[[], Tensor]:
    """Its 4-ULP kernel. On AMD it passes over those for AVX-512, so they are called by name."""
    mkl, name, result = library(), _LETTERS[x.dtype] + job, torch.empty_like(x)
    assert mkl
    routine, is_large = getattr(mkl, f"vm{name}"), x.nbytes >= FRESH_PAGES
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        mkl.vsExp(0, None, None)  # loads the libraries that the next one needs
        wide = ctypes.CDLL(str(next(Path(mkl._name).parent.glob("libmkl_vml_avx512.so*"))))
        routine = getattr(wide, f"mkl_vml_kernel_{name}_Z0LAynn", routine)

    def run() -> Tensor:
        # It pays for new pages where all others must. NumPy asks for huge ones, as we do.
        y = torch.from_numpy(np.empty_like(x.numpy())) if is_large else result
        source, target = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, y))
        routine(x.numel(), source, target, ctypes.c_longlong(_WITHIN_4_ULP | _NO_ERRNO))
        return y

    return run


def _compact(job: str, *inputs: Tensor) -> Callable[[], Tensor]:
    """Packs, solves and unpacks, in memory that is used again. Its LU does not pivot.

    It reads by columns, so it sees each matrix transposed, and solves the transposed problem.
    """
    mkl = library()
    assert mkl
    dense = [x.contiguous() for x in (inputs[::-1] if job == "cholesky_solve" else inputs)]
    (count, n, k), m, dtype = dense[0].shape, dense[-1].shape[-1], dense[0].dtype
    result, info = torch.empty(count, n, m, dtype=dtype), torch.zeros((), dtype=torch.int32)
    *packed, work = (x.new_empty(count + 16, *x.shape[1:]) for x in (*dense, result))
    a, b = packed[0], packed[-1]
    one, zero = map(ctypes.c_float if dtype == torch.float32 else ctypes.c_double, (1, 0))

    def moved(step: str, x: Tensor, lanes: Tensor) -> tuple[Any, ...]:
        _, rows, columns = x.shape
        addresses = x.data_ptr() + torch.arange(count) * x[0].nbytes
        return step, columns, rows, addresses, columns, lanes, columns

    def substituted(form: int) -> tuple[Any, ...]:
        return "trsm", _RIGHT, _UPPER, form, _NOT_UNIT, m, n, one, a, n, b, m

    jobs: dict[str, list[tuple[Any, ...]]] = {
        "cholesky": [("potrf", _LOWER, n, a, n, info)],
        "inv": [("getrfnp", n, n, a, n, info), ("getrinp", n, a, n, work, work.numel(), info)],
        "matmul": [("gemm", _AS_IS, _AS_IS, m, n, k, one, b, m, a, k, zero, work, m)],
        "solve_triangular": [substituted(_AS_IS)],
        "cholesky_solve": [substituted(_AS_IS), substituted(_TURNED)],
    }
    steps = [
        *(moved("gepack", x, lanes) for x, lanes in zip(dense, packed, strict=True)),
        *jobs[job],
        moved("geunpack", result, work if job == "matmul" else b),
    ]

    def run(_kept: object = dense) -> Tensor:  # the steps hold only their addresses
        for name, *given in steps:
            arguments = (
                ctypes.c_void_p(x.data_ptr()) if isinstance(x, Tensor) else x for x in given
            )
            routine = getattr(mkl, f"mkl_{_LETTERS[dtype]}{name}_compact")
            routine(_COLUMN_MAJOR, *arguments, mkl.mkl_get_format_compact(), count)
        return result

    return run

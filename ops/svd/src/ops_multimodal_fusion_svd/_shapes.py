"""Argument checks, and the shapes, types and strides of the results."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import require_strided

from ._limits import LAPACK_ORDER

Factors = tuple[Tensor, Tensor, Tensor]

HALVES = frozenset({torch.float16, torch.bfloat16})
_REALS = HALVES | {torch.float32, torch.float64}
_TYPES = _REALS | {torch.complex64, torch.complex128}


def check_matrices(name: str, a: Tensor) -> None:
    require_strided(name, a)
    if a.dim() < 2:
        raise RuntimeError(f"{name}: takes at least 2 dimensions, got shape {tuple(a.shape)}")
    if a.dtype not in _TYPES:
        raise RuntimeError(
            f"{name}: takes float16, bfloat16, float32, float64, complex64 or complex128, "
            f"got {a.dtype}"
        )


def _empty_factor(a: Tensor, rows: int, columns: int) -> Tensor:
    """Column-major matrices, as `torch.linalg.svd` returns them on the CPU."""
    shape = (*a.shape[:-2], rows, columns)
    strides = [1, torch.sym_max(rows, 1)]
    step = strides[1] * torch.sym_max(columns, 1)
    for size in reversed(shape[:-2]):
        strides.insert(0, step)
        step = step * torch.sym_max(size, 1)
    return a.new_empty_strided(shape, strides)


def fake_svdvals(a: Tensor) -> Tensor:
    check_matrices("svdvals", a)
    *batch, m, n = a.shape
    real = {torch.complex64: torch.float32, torch.complex128: torch.float64}.get(a.dtype, a.dtype)
    return a.new_empty((*batch, torch.sym_min(m, n)), dtype=real)


def fake_svd(a: Tensor, full_matrices: bool = True) -> Factors:
    check_matrices("svd", a)
    m, n = a.shape[-2:]
    rank = torch.sym_min(m, n)
    u = _empty_factor(a, m, m if full_matrices else rank)
    vh = _empty_factor(a, n if full_matrices else rank, n)
    return u, fake_svdvals(a), vh


def widened(a: Tensor) -> Tensor:
    return a.float() if a.dtype in HALVES else a


def check_real_and_square(a: Tensor) -> None:
    require_strided("nearest_rotation", a)
    if a.dim() < 2 or a.shape[-2] != a.shape[-1]:
        raise RuntimeError(
            "nearest_rotation: takes square matrices in the last two dimensions, "
            f"got shape {tuple(a.shape)}"
        )
    if a.dtype not in _REALS:
        raise RuntimeError(
            f"nearest_rotation: takes float16, bfloat16, float32 or float64, got {a.dtype}"
        )
    if a.shape[-1] > LAPACK_ORDER:  # checked here too, before anything is copied
        raise RuntimeError(
            f"nearest_rotation: takes matrices of order at most {LAPACK_ORDER}, got {a.shape[-1]}"
        )


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. The backward of torch_npu's own `@` drops tangents, which that of `bmm` keeps."""
    return a @ b if a.is_cpu else torch.einsum("...ij,...jk->...ik", a, b)

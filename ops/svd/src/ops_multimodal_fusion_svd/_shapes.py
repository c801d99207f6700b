"""Argument checks, and the shapes, types and strides of the results."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, require_strided, selection

from ._limits import LAPACK_ORDER

Factors = tuple[Tensor, Tensor, Tensor]


def fake_svdvals(a: Tensor) -> Tensor:
    matrices.check_matrices("svdvals", a)
    *batch, m, n = a.shape
    return a.new_empty((*batch, torch.sym_min(m, n)), dtype=matrices.real_type(a))


def fake_svd(a: Tensor, full_matrices: bool = True, select: list[int] | None = None) -> Factors:
    matrices.check_matrices("svd", a)
    selection.check("svd", select)
    *batch, m, n = a.shape
    rank = selection.columns(fake_svdvals(a), select).shape[-1]
    full_matrices = full_matrices and select is None
    u = matrices.empty_column_major(a, (*batch, m, m if full_matrices else rank))
    vh = matrices.empty_column_major(a, (*batch, n if full_matrices else rank, n))
    return u, a.new_empty((*batch, rank), dtype=matrices.real_type(a)), vh


def check_real_and_square(a: Tensor) -> None:
    require_strided("nearest_rotation", a)
    if a.dim() < 2 or a.shape[-2] != a.shape[-1]:
        raise RuntimeError(
            "nearest_rotation: takes square matrices in the last two dimensions, "
            f"got shape {tuple(a.shape)}"
        )
    if a.dtype not in matrices.REALS:
        raise RuntimeError(
            f"nearest_rotation: takes float16, bfloat16, float32 or float64, got {a.dtype}"
        )
    if a.shape[-1] > LAPACK_ORDER:  # checked here too, before anything is copied
        raise RuntimeError(
            f"nearest_rotation: takes matrices of order at most {LAPACK_ORDER}, got {a.shape[-1]}"
        )

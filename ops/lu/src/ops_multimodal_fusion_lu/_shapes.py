"""Argument checks, and the shapes, types and strides of the results."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, require_strided

_LIMITS = matrices.size_limits(__file__)
MAX_ORDER, MAX_RIGHT_SIDES = _LIMITS["kMaxOrder"], _LIMITS["kMaxRightSides"]


def fake_det(a: Tensor) -> Tensor:
    matrices.check_squares("det", a)
    return a.new_empty(a.shape[:-2])


def fake_slogdet(a: Tensor) -> tuple[Tensor, Tensor]:
    matrices.check_squares("slogdet", a)
    return a.new_empty(a.shape[:-2]), a.new_empty(a.shape[:-2], dtype=matrices.real_type(a))


def fake_cofactors(a: Tensor) -> Tensor:
    matrices.check_squares("det", a)
    return a.new_empty(a.shape)


def fake_inv(a: Tensor) -> Tensor:
    matrices.check_squares("inv", a)
    return matrices.empty_column_major(a, a.shape)


def check_system(a: Tensor, b: Tensor, as_vectors: bool) -> None:
    """b holds matrices. With `as_vectors`, the user gave it without its last dimension."""
    matrices.check_squares("solve", a)
    require_strided("solve", b)
    for kind, of_a, of_b in [("type", a.dtype, b.dtype), ("device", a.device, b.device)]:
        if of_a != of_b:
            raise RuntimeError(f"solve: takes a and b of one {kind}, got {of_a} and {of_b}")
    batches = zip(reversed(a.shape[:-2]), reversed(b.shape[:-2]), strict=False)
    if (
        b.dim() < 2
        or b.shape[-2] != a.shape[-1]
        or not all(m == n or 1 in (m, n) for m, n in batches)
    ):
        given = b.shape[:-1] if as_vectors else b.shape
        raise RuntimeError(
            "solve: takes b with as many rows as a, and batches that broadcast, "
            f"got shapes {tuple(a.shape)} and {tuple(given)}"
        )


def fake_solve(a: Tensor, b: Tensor, as_vectors: bool = False) -> Tensor:
    """torch lays a batch of vectors out as the rows of a column-major matrix."""
    check_system(a, b, as_vectors)
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if as_vectors and batch and b.shape[-1] == 1:
        return matrices.empty_column_major(a, (*batch, b.shape[-2])).unsqueeze(-1)
    return matrices.empty_column_major(a, (*batch, *b.shape[-2:]))

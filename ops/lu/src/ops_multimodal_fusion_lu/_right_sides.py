"""Right-hand sides that the kernel does not take as they are: vectors, and a great many."""

from collections.abc import Callable

import torch
from torch import Tensor

from ._declared import MAX_ORDER, MAX_RIGHT_SIDES, solvers

_OURS = torch.ops.ops_multimodal_fusion


def solve_vectors_or_matrices(a: Tensor, b: Tensor) -> Tensor:
    """torch's rule for vectors reads shapes, which `vmap` and sharding change."""
    if not (b.dim() == 1 or (b.dim() == a.dim() - 1 and b.shape == a.shape[:-1])):
        return _OURS._solve_matrices.default(a, b)
    if a.dim() > 1 and b.shape[-1] != a.shape[-2]:
        shapes = f"{tuple(a.shape)} and {tuple(b.shape)}"
        raise RuntimeError(f"solve: takes a vector b with as many rows as a, got shapes {shapes}")
    return _OURS._solve_matrices.default(a, b.unsqueeze(-1), True).squeeze(-1)


def in_strips(solve: Callable[[Tensor], Tensor], b: Tensor) -> Tensor:
    """A column-major solution for more right-hand sides than one problem of the kernel takes.

    `solve` gets strips of b's columns, along a new last batch dimension.
    """
    count = b.shape[-1]
    strips = -(-count // MAX_RIGHT_SIDES)
    width = -(-count // strips)
    padded = torch.cat([b.mT, b.mT[..., : strips * width - count, :]], -2)
    found = solve(padded.unflatten(-2, (strips, width)).mT)
    return found.mT.flatten(-3, -2)[..., :count, :].contiguous().mT


def solve_many(a: Tensor, b: Tensor, as_vectors: bool = False) -> Tensor | None:
    if a.shape[-1] > MAX_ORDER or a.is_complex() or not solvers.native.serves(a):
        return None
    return in_strips(lambda strips: _OURS._solve_matrices.default(a.unsqueeze(-3), strips), b)

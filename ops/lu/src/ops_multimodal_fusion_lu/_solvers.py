"""Checks the arguments of each operator, and runs its kernel or torch's."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, matrices

from . import _by_torch, _shapes
from ._shapes import MAX_RIGHT_SIDES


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


def solve_vectors_or_matrices(a: Tensor, b: Tensor) -> Tensor:
    """torch's rule for vectors reads shapes, which `vmap` and sharding change."""
    solve = torch.ops.ops_multimodal_fusion._solve_matrices.default
    if b.dim() == 1 or (b.dim() == a.dim() - 1 and b.shape == a.shape[:-1]):
        return solve(a, b.unsqueeze(-1), True).squeeze(-1)
    return solve(a, b)


class Solvers:
    def __init__(self, native: Native) -> None:
        solver = partial(matrices.Solver, native, most=_shapes.MAX_ORDER)
        self._det = solver(
            "det(Tensor a)",
            by_torch=_by_torch.det,
            fake=lambda a: [_shapes.fake_det(a)],
            if_empty=[1],
        )
        self._slogdet = solver(
            "slogdet(Tensor a)",
            by_torch=_by_torch.slogdet,
            fake=_shapes.fake_slogdet,
            if_empty=[1, 0],
        )
        self._cofactors = solver(
            "_cofactors(Tensor a)",
            by_torch=_by_torch.cofactors,
            fake=lambda a: [_shapes.fake_cofactors(a)],
        )
        self._inv = solver(
            "inv(Tensor a)", by_torch=_by_torch.inv, fake=lambda a: [_shapes.fake_inv(a)]
        )
        self._solve = solver(
            "solve(Tensor a, Tensor b, bool as_vectors=False)",
            by_torch=lambda a, b, _: _by_torch.solve(a, b),
            fake=lambda *arguments: [_shapes.fake_solve(*arguments)],
        )

    def det(self, a: Tensor) -> Tensor:
        matrices.check_squares("det", a)
        return self._det("det", a)[0]

    def slogdet(self, a: Tensor) -> tuple[Tensor, ...]:
        matrices.check_squares("slogdet", a)
        return tuple(self._slogdet("slogdet", a))

    def cofactors(self, a: Tensor) -> Tensor:
        matrices.check_squares("det", a)
        return self._cofactors("det", a)[0]

    def inv(self, a: Tensor) -> Tensor:
        matrices.check_squares("inv", a)
        return self._inv("inv", a)[0]

    def solve(self, a: Tensor, b: Tensor, as_vectors: bool = False) -> Tensor:
        _shapes.check_system(a, b, as_vectors)
        if b.shape[-1] > MAX_RIGHT_SIDES and a.numel() and b.numel() and self._solve.takes(a):
            return in_strips(lambda strips: self._solve("solve", a.unsqueeze(-3), strips)[0], b)
        return self._solve("solve", a, b, as_vectors)[0]

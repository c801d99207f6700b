"""What `override()` sends to this plugin. binding/kernels.h says which calls it takes.

On the NPU, where the other choice is the host, any number of right-hand sides is taken.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route, matrices

from ._derivatives import DET
from ._shapes import MAX_ORDER, MAX_RIGHT_SIDES
from ._solvers import Solvers, in_strips


def _has_many_sides(a: Tensor, b: Tensor, left: bool) -> bool:
    if a.dim() < 2 or b.dim() < 2 or b.numel() == 0:
        return False
    return b.shape[-1 if left else -2] > MAX_RIGHT_SIDES


def _factors_the_transpose(aten: str, operands: int, place: int) -> bool:
    """Whether torch's operator, and so its derivative, has the LU of Aᵀ for a contiguous A.

    Its solve has in 2.10 and has not in 2.13, and the wrong one would give wrong gradients.
    """
    lower = torch.tensor([[1, 0], [0.5, 1]], dtype=torch.float32, device="cpu")
    return bool(getattr(torch.ops.aten, aten)(*[lower] * operands)[place][0, 1])


def routes(native: Native, solvers: Solvers) -> list[Route]:
    factor, substitute, invert = (
        matrices.route(native, aten)
        for aten in ("linalg_lu_factor_ex", "linalg_lu_solve", "linalg_inv_ex")
    )

    def with_factors(aten: str, operands: int, place: int, **options: Any) -> Route:
        habit = partial(_factors_the_transpose, aten, operands, place)
        return matrices.route(native, aten, habit, **options)

    solve = with_factors("_linalg_solve_ex", 2, 1)
    # torch's formula gives 0 wherever det does, and we find more such matrices than torch.
    saves = ("A", "LU", "pivots", "result")
    det = with_factors("_linalg_det", 1, 1, derivative=DET, saves=saves, most=MAX_ORDER)

    def lu_solve(
        lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False
    ) -> Any:
        if not _has_many_sides(lu, b, left):
            return substitute.compute(lu, pivots, b, left=left, adjoint=adjoint)
        first = substitute.compute(lu, pivots, b.narrow(-1 if left else -2, 0, 1), left=left)
        if isinstance(first, str):
            return first

        def solve_strips(strips: Tensor) -> Any:
            factors = lu.unsqueeze(-3), pivots.unsqueeze(-2)
            return substitute.compute(*factors, strips, adjoint=adjoint == left)

        return in_strips(solve_strips, b) if left else in_strips(solve_strips, b.mT).mT

    def solve_ex(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
        if not _has_many_sides(a, b, left) or b.shape == a.shape[:-1]:
            return solve.compute(a, b, left=left, check_errors=check_errors)
        # One side gives the checks and the factors. With a's rank, it is not taken for vectors.
        few = b.narrow(-1 if left else -2, 0, 1)[(None,) * max(a.dim() - b.dim(), 0)]
        first = solve.compute(a, few, left=left, check_errors=check_errors)
        if isinstance(first, str):
            return first
        # Not from the factors, which may not hold rows of very unlike sizes.
        return solvers.solve(a, b) if left else solvers.solve(a.mT, b.mT).mT, *first[1:]

    return [
        factor,
        replace(substitute, compute=lu_solve),
        replace(solve, compute=solve_ex),
        invert,
        det,
        with_factors("_linalg_slogdet", 1, 2),
    ]

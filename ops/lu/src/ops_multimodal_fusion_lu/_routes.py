"""What the declared routes need from Python.

On the NPU, where the other choice is the host, any number of right-hand sides is taken.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Route

from ._declared import MAX_ORDER, MAX_RIGHT_SIDES, solvers
from ._derivatives import DET
from ._right_sides import in_strips, solve_many


def _with_factors(aten: str, operands: int, place: int) -> Route:
    """Asks whether torch's operator, and so its derivative, has the LU of Aᵀ for a contiguous A.

    Its solve has in 2.10 and has not in 2.13, and the wrong one would give wrong gradients.
    """

    def transposes() -> list[bool]:
        lower = torch.tensor([[1, 0], [0.5, 1]], dtype=torch.float32, device="cpu")
        return [bool(getattr(torch.ops.aten, aten)(*[lower] * operands)[place][0, 1])]

    return solvers.route(aten, transposes)


_SOLVE, _SUBSTITUTE = _with_factors("_linalg_solve_ex", 2, 1), solvers.route("linalg_lu_solve")


def _has_many_sides(a: Tensor, b: Tensor, left: bool) -> bool:
    if a.dim() < 2 or b.dim() < 2 or b.numel() == 0:
        return False
    return b.shape[-1 if left else -2] > MAX_RIGHT_SIDES


def _lu_solve(
    lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False
) -> Any:
    if not _has_many_sides(lu, b, left):
        return _SUBSTITUTE.compute(lu, pivots, b, left=left, adjoint=adjoint)
    first = _SUBSTITUTE.compute(lu, pivots, b.narrow(-1 if left else -2, 0, 1), left=left)
    if isinstance(first, str):
        return first

    def solve_strips(strips: Tensor) -> Any:
        factors = lu.unsqueeze(-3), pivots.unsqueeze(-2)
        return _SUBSTITUTE.compute(*factors, strips, adjoint=adjoint == left)

    return in_strips(solve_strips, b) if left else in_strips(solve_strips, b.mT).mT


def _solve_ex(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    if not _has_many_sides(a, b, left) or b.shape == a.shape[:-1]:
        return _SOLVE.compute(a, b, left=left, check_errors=check_errors)
    # One side gives the checks and the factors. With a's rank, it is not taken for vectors.
    few = b.narrow(-1 if left else -2, 0, 1)[(None,) * max(a.dim() - b.dim(), 0)]
    first = _SOLVE.compute(a, few, left=left, check_errors=check_errors)
    if isinstance(first, str):
        return first
    # Not from the factors, which may not hold rows of very unlike sizes.
    x: Any = solve_many(a, b) if left else solve_many(a.mT, b.mT)
    return x if left else x.mT, *first[1:]


def _why_det_is_torchs(a: Tensor) -> str | None:
    is_served = a.dtype in (torch.float32, torch.float64) and solvers.native.serves(a)
    return None if is_served and a.dim() > 1 and 0 < a.shape[-1] <= MAX_ORDER else "it is declined"


ROUTES = [
    replace(_SUBSTITUTE, compute=_lu_solve),
    replace(_SOLVE, compute=_solve_ex),
    # torch's formula gives 0 wherever det does, and we find more such matrices than torch.
    replace(
        _with_factors("_linalg_det", 1, 1),
        derivative=DET,
        saves=("A", "LU", "pivots", "result"),
        refusal=_why_det_is_torchs,
    ),
    _with_factors("_linalg_slogdet", 1, 2),
]

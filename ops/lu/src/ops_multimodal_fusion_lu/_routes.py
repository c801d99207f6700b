"""What the declared routes need from Python."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Route

from ._declared import MAX_ORDER, solvers
from ._derivatives import DET


def _with_factors(
    aten: str, operands: int, place: int, first_alone: tuple[str, str, int] | None = None
) -> Route:
    """Asks whether torch's operator, and so its derivative, has the LU of Aᵀ for a contiguous A.

    Its solve has in 2.10 and has not in 2.13, and the wrong one would give wrong gradients.
    """

    def transposes() -> list[bool]:
        lower = torch.tensor([[1, 0], [0.5, 1]], dtype=torch.float32, device="cpu")
        return [bool(getattr(torch.ops.aten, aten)(*[lower] * operands)[place][0, 1])]

    return solvers.route(aten, transposes, first_alone=first_alone)


def _why_det_is_torchs(a: Tensor) -> str | None:
    is_served = a.dtype in (torch.float32, torch.float64) and solvers.native.serves(a)
    return None if is_served and a.dim() > 1 and 0 < a.shape[-1] <= MAX_ORDER else "it is declined"


_FACTOR, _UNPACK = solvers.route("linalg_lu_factor_ex"), solvers.route("lu_unpack")


def _unpack_on_npu(
    lu: Tensor, pivots: Tensor | None, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    """torch does not look at pivots that it need not unpack, so they may be anything."""
    if not unpack_pivots and lu.dim() > 1:
        pivots = lu.new_ones((*lu.shape[:-2], min(lu.shape[-2:])), dtype=torch.int32)
    return _UNPACK.compute(lu, pivots, unpack_data, unpack_pivots)


def _decompose_on_npu(a: Tensor, *, pivot: bool = True) -> Any:
    found = _FACTOR.compute(a, pivot=pivot)
    return found if isinstance(found, str) else _UNPACK.compute(*found[:2])


ROUTES = [
    _FACTOR,
    replace(_UNPACK, compute=_unpack_on_npu),
    replace(solvers.route("linalg_lu"), compute=_decompose_on_npu, devices=("cpu", "npu")),
    _with_factors("_linalg_solve_ex", 2, 1),
    # torch's formula gives 0 wherever det does, and we find more such matrices than torch.
    replace(
        _with_factors("_linalg_det", 1, 1, first_alone=("linalg_det", "det", MAX_ORDER)),
        derivative=DET,
        saves=("A", "LU", "pivots", "result"),
        refusal=_why_det_is_torchs,
    ),
    _with_factors("_linalg_slogdet", 1, 2),
]

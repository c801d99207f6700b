"""The kernels in torch's operators.

Least squares go by the SVD. torch's own `lstsq` assumes full rank on CUDA, and on the CPU its rank
changes from call to call.
"""

import torch
from torch import Tensor


def factors(a: Tensor, complete: bool) -> tuple[Tensor, Tensor]:
    q, r = torch.linalg.qr(a, "complete" if complete else "reduced")
    return q, r


def triangle(a: Tensor) -> Tensor:
    return torch.linalg.qr(a, "r").R


def inverse_triangle(upper: Tensor) -> Tensor:
    identity = torch.eye(upper.shape[-1], dtype=upper.dtype, device=upper.device)
    return torch.linalg.solve_triangular(upper, identity, upper=True)


def _unit(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    """A normal power of two near the largest entry, or NaN if one is not finite."""
    top = x.abs().amax(dims, keepdim=True).clamp(min=torch.finfo(x.dtype).tiny)
    return top / (2 * top.frexp().mantissa)


def _scaled_factors(a: Tensor, rcond: float | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    unit = _unit(a, (-2, -1))
    u, s, vh = torch.linalg.svd((a / unit).where(unit.isfinite(), 0), full_matrices=False)
    if rcond is None:
        rcond = torch.finfo(a.dtype).eps * max(a.shape[-2:])
    kept = s >= rcond * s[..., :1]
    kept[..., 0] = True  # as in gelsy, for any rcond
    kept &= s > 0
    return vh.mH * s.reciprocal().where(kept, 0).unsqueeze(-2), u, kept.sum(-1), unit


def inverse_factors(a: Tensor, rcond: float | None) -> tuple[Tensor, Tensor, Tensor]:
    if a.numel() == 0:
        return a.mH[..., : min(a.shape[-2:])], a[..., :0], a.new_zeros(a.shape[:-2])
    x, q, rank, unit = _scaled_factors(a, rcond)
    return x / unit, q, rank


def lstsq(a: Tensor, b: Tensor, rcond: float | None) -> Tensor:
    if a.numel() == 0:
        return a.mH @ b
    (x, q, _, unit), of_b = _scaled_factors(a, rcond), _unit(b, (-2,))
    root = of_b.sqrt() / unit.sqrt()  # the quotient itself may leave the range
    return x @ (q.mH @ (b / of_b)) * root * root

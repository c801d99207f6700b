"""nearest_rotation and its derivatives.

With a = U diag(s) Vh, and the last of s and of U's columns negated if U Vh is a reflection, the
rotation is R = U Vh. Along x it changes by J(x) = U W Vh, where M = Uᵀ x V and
W_ij = (M_ij - M_ji) / (s_i + s_j). Unlike U and Vh themselves, it never divides by s_i - s_j.

R is the gradient of max tr(Rᵀa), so each derivative is symmetric in all its directions, and one
rule serves both reverse and forward mode.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

from ._functions import nearest_rotation, svd

product, widened = matrices.product, matrices.widened


def _orientation(q: Tensor) -> Tensor:
    """The determinant of each orthogonal matrix in a stack, with shape (count, 1, 1)."""
    if q.device.type != "npu":
        return torch.linalg.slogdet(q).sign[:, None, None]
    # The method of kernel/cpu_nearest_rotation.h, which keeps to the vector cores.
    product = one = torch.ones_like(q[:, :1, :1])
    while True:
        corner = q[:, :1, :1]
        sign = one.where(corner >= 0, -one)
        product = product * sign
        if q.shape[-1] == 1:
            return product
        q = q[:, 1:, 1:] - q[:, 1:, :1] / (corner + sign) * q[:, :1, 1:]


def _oriented_factors(stack: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Also what each matrix was divided by, so that sums of singular values cannot overflow."""
    tiny = torch.finfo(stack.dtype).tiny
    size = stack.abs().amax((1, 2), keepdim=True).clamp(tiny, 1 / tiny)
    u, s, vh = svd(stack / size)
    sign = _orientation(u.bmm(vh))
    u[:, :, -1:].mul_(sign)
    s[:, -1:].mul_(sign[:, 0])
    return u, s, vh, size


def portable_rotation(a: Tensor) -> Tensor:
    u, _, vh, _ = _oriented_factors(a.reshape(-1, *a.shape[-2:]))
    return u.bmm(vh).view(a.shape)


def portable_tangent(a: Tensor, direction: Tensor) -> Tensor:
    a, x = torch.broadcast_tensors(a, direction)
    n = a.shape[-1]
    u, s, vh, size = _oriented_factors(a.reshape(-1, n, n))
    m = u.mT.bmm(x.contiguous().view(-1, n, n)).bmm(vh.mT)
    sums = s[:, :, None] + s[:, None, :]
    noise = s[:, :1, None] * (4 * n * torch.finfo(s.dtype).eps)
    w = ((m - m.mT) / sums).masked_fill_(sums <= noise, torch.nan)
    w.diagonal(0, -2, -1).zero_()
    return (u.bmm(w).bmm(vh) / size).view(x.shape)


def _tangent(a: Tensor, x: Tensor) -> Tensor:
    return torch.ops.ops_multimodal_fusion._nearest_rotation_tangent.default(a, x)


def _curvature(a: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """How J(x) changes along y, from differentiating P Ω + Ω P = Rᵀx - xᵀR.

    There P = Rᵀa and Ω = RᵀJ(x).
    """
    dtype = a.dtype
    a, x, y = widened(a), widened(x), widened(y)
    inverse = nearest_rotation(a).mT
    along_y = _tangent(a, y)
    omega, turn = product(inverse, _tangent(a, x)), product(along_y, inverse)
    return (
        product(along_y, omega)
        - _tangent(a, product(turn, x) + product(y - product(turn, a), omega))
    ).to(dtype)


def _tangent_backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor, Tensor]:
    a, x = saved
    of_a, of_x = _curvature(a, x, gradient), _tangent(a, gradient)
    return of_a.sum_to_size(a.shape), of_x.sum_to_size(x.shape)


def _tangent_forward(saved: tuple[Any, ...], da: Tensor | None, dx: Tensor | None) -> Tensor:
    a, x = saved
    terms = [] if da is None else [_curvature(a, x, da)]
    if dx is not None:
        terms.append(_tangent(a, dx.to(a.dtype)))
    return sum(terms[1:], terms[0])


FIRST_DERIVATIVE = Derivative(
    save=lambda arguments, _: arguments,
    backward=lambda saved, gradient: (_tangent(saved[0], gradient),),
    forward=lambda saved, da: _tangent(saved[0], da.to(saved[0].dtype)),
)
SECOND_DERIVATIVE = Derivative(
    save=lambda arguments, _: arguments, backward=_tangent_backward, forward=_tangent_forward
)

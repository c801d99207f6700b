"""The derivatives of Q and R.

Let R₁ be R's leading square, R₂ the rest of a wide one, and Y = dA₁ R₁⁻¹. QᴴY is a skew matrix Ω
plus an upper triangle U with a real diagonal. Then dQ = Y - Q U, dR₁ = U R₁ and
dR₂ = Qᴴ dA₂ - Ω R₂.
"""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices

_product, _widened = matrices.product, matrices.widened
_OURS = torch.ops.ops_multimodal_fusion


def _save(arguments: tuple[Any, ...], factors: tuple[Tensor, Tensor]) -> tuple[Any, ...]:
    a, complete = arguments
    # Rounding to a half type spoils R's inverse, so there the factors are computed again.
    return (complete, a) if a.dtype in matrices.HALVES else (complete, *factors)


def _restored(complete: bool, *saved: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Q, R₁, R₂ and R₁⁻¹."""
    rows, columns = saved[0].shape[-2], saved[-1].shape[-1]
    if complete and rows > columns:
        raise RuntimeError(
            "qr: mode 'complete' has no derivative for more rows than columns, since Q's further "
            f"columns are not unique; got {rows} rows and {columns} columns"
        )
    q, r = saved if len(saved) > 1 else _OURS._qr_factors.default(_widened(saved[0]), False)
    square, rest = _split(r, q)
    return q, square, rest, _OURS._qr_inverse_triangle.default(square)


def _split(x: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    order = q.shape[-1]
    return x.narrow(-1, 0, order), x.narrow(-1, order, x.shape[-1] - order)


def _upper_half(x: Tensor) -> Tensor:
    return (x.triu() + x.triu(1)) * 0.5


def _forward(saved: tuple[Any, ...], da: Tensor) -> tuple[Tensor, Tensor]:
    q, square, rest, inverse = _restored(*saved)
    of_square, of_rest = _split(_widened(da), q)
    y = _product(of_square, inverse)
    x = _product(q.mH, y)
    upper = _upper_half(x + x.mH)
    dr = _product(upper, square)
    if rest.shape[-1]:
        dr = torch.cat([dr, _product(q.mH, of_rest) - _product(x - upper, rest)], -1)
    dq = matrices.column_major(y - _product(q, upper))
    return dq.to(da.dtype), matrices.column_major(dr).to(da.dtype)


def _backward(saved: tuple[Any, ...], gq: Tensor | None, gr: Tensor | None) -> tuple[Tensor]:
    q, square, rest, inverse = _restored(*saved)
    of_q = torch.zeros_like(q) if gq is None else _widened(gq)
    turn, further = -_product(q.mH, of_q), []
    if gr is not None:
        of_square, of_rest = _split(_widened(gr), q)
        turn = turn + _product(of_square, square.mH)
        if rest.shape[-1]:
            carried = _product(rest, of_rest.mH)
            of_q, turn = of_q + _product(q, carried), turn - carried
            further = [_product(q, of_rest)]
    elif rest.shape[-1]:
        further = [torch.zeros_like(rest)]
    upper = _upper_half(turn)
    gradient = _product(of_q + _product(q, upper + upper.mH), inverse.mH)
    return ((torch.cat([gradient, *further], -1) if further else gradient).to(saved[1].dtype),)


def _inverse_forward(saved: tuple[Any, ...], d_upper: Tensor) -> Tensor:
    (inverse,) = saved
    return matrices.column_major(-_product(_product(inverse, d_upper.triu()), inverse))


def _inverse_backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor]:
    adjoint = saved[0].mH
    return (-_product(_product(adjoint, gradient), adjoint).triu(),)


FACTORS = Derivative(save=_save, backward=_backward, forward=_forward)
TRIANGLE = Derivative(
    save=lambda arguments, _: (False, *arguments),
    backward=lambda saved, gr: _backward(saved, None, gr),
    forward=lambda saved, da: _forward(saved, da)[1],
)
INVERSE = Derivative(
    save=lambda _, inverse: (inverse,), backward=_inverse_backward, forward=_inverse_forward
)

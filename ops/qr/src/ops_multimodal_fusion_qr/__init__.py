"""The qr plugin of ops_multimodal_fusion."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Operator, Solvers, matrices

from . import _lstsq_derivatives, _portable, _qr_derivatives
from ._functions import lstsq, qr

__all__ = ["lstsq", "qr"]
_solvers = Solvers(__name__)
_OURS = torch.ops.ops_multimodal_fusion


def _qr(a: Tensor, mode: str = "reduced") -> Any:
    """Mode "r" gives a Q with no batch, which `vmap` and sharding must not see."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"qr: takes mode 'reduced', 'complete' or 'r', got {mode!r}")
    if mode != "r":
        return _OURS._qr_factors.default(a, mode == "complete")
    r = _OURS._qr_triangle.default(a)
    return r.new_empty(0), r


def _lstsq(a: Tensor, b: Tensor, rcond: float | None = None) -> Tensor:
    solve = _OURS._lstsq_matrices.default
    if matrices.holds_vectors("lstsq", a, b):
        return solve(a, b.unsqueeze(-1), rcond).squeeze(-1)
    return solve(a, b, rcond)


def _inverse(run: Callable[..., Any], a: Tensor, rcond: float | None) -> tuple[Tensor, Tensor]:
    x, q, rank = run(a, rcond)
    if a.device.type == "npu" and a.dtype.itemsize > 4:  # CANN has no such products
        x, q = x.cpu(), q.cpu()
    return matrices.product(x, q.mH).contiguous().to(a.device), rank


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a, b = torch.tensor([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]]), torch.tensor([2.0, 1.0, 6.0])
    return lstsq(a.to(device), b.to(device)), [1.0, 2.0]


def _part(of: str, name: str, portable: Callable[..., Any], derivative: Derivative) -> Operator:
    part = _solvers.operator(name, portable=portable, derivative=derivative, reported_as=of)
    return replace(part, autocast_to_float32=True)


def _whole(schema: str, function: Callable[..., Any], compute: Callable[..., Any]) -> Operator:
    return Operator(
        schema=schema, compute=compute, fake=compute, function=function, core_dims=2, composite=True
    )


_inverse_factors = _solvers.operator(
    "_lstsq_inverse_factors", portable=_portable.inverse_factors, reported_as="lstsq"
)
omf_plugin = _solvers.hook(
    _whole('qr(Tensor a, str mode="reduced") -> (Tensor Q, Tensor R)', qr, _qr),
    _part("qr", "_qr_factors", _portable.factors, _qr_derivatives.FACTORS),
    _part("qr", "_qr_triangle", _portable.triangle, _qr_derivatives.TRIANGLE),
    _part("qr", "_qr_inverse_triangle", _portable.inverse_triangle, _qr_derivatives.INVERSE),
    _whole("lstsq(Tensor a, Tensor b, float? rcond=None) -> Tensor", lstsq, _lstsq),
    _part("lstsq", "_lstsq_matrices", _portable.lstsq, _lstsq_derivatives.SOLUTION),
    replace(
        _inverse_factors,
        schema="_lstsq_inverse(Tensor a, float? rcond) -> (Tensor inverse, Tensor rank)",
        compute=partial(_inverse, _inverse_factors.compute),
        fake=partial(_inverse, _inverse_factors.fake),
        derivative=_lstsq_derivatives.INVERSE,
    ),
    self_test=_self_test,
)

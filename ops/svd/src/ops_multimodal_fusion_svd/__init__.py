"""The svd plugin of ops_multimodal_fusion."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, selection

from . import _derivatives, _fallback, _phase, _rotation, _tall
from ._declared import solvers as _solvers
from ._functions import nearest_rotation, svd, svdvals

__all__ = ["nearest_rotation", "svd", "svdvals"]


def _svd(run: Callable[..., Any], a: Tensor, full_matrices: bool = True, select: Any = None) -> Any:
    if select is None:
        return run(a, full_matrices)
    selection.check("svd", select)
    u, s, vh = run(a, False)
    u, s, v = (selection.columns(x, select) for x in (u, s, vh.mT))
    u, vh = (matrices.empty_column_major(x, x.shape).copy_(x) for x in (u, v.mT))
    return u, s.new_empty(s.shape).copy_(s), vh


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    a = torch.tensor([[3.0, 0.0], [4.0, 5.0]]).to(device)
    return svd(a).S, [45**0.5, 5**0.5]


_factors = _solvers.operator(
    "svd",
    function=svd,
    portable=torch.linalg.svd,
    derivative=_derivatives.SVD,
    beyond_limits=partial(_fallback.beyond_limits, "svd"),
)
omf_plugin = _solvers.hook(
    replace(
        _factors,
        schema="svd(Tensor a, bool full_matrices=True, int[]? select=None)"
        " -> (Tensor U, Tensor S, Tensor Vh)",
        compute=partial(_svd, _factors.compute),
        fake=partial(_svd, _factors.fake),
    ),
    _solvers.operator(
        "svdvals",
        function=svdvals,
        portable=torch.linalg.svdvals,
        derivative=_derivatives.SVDVALS,
        beyond_limits=partial(_fallback.beyond_limits, "svdvals"),
    ),
    _solvers.operator(
        "nearest_rotation",
        function=nearest_rotation,
        portable=_rotation.portable_rotation,
        derivative=_rotation.FIRST_DERIVATIVE,
        beyond_limits=partial(_fallback.check_order, "nearest_rotation"),
    ),
    _solvers.operator(
        "_nearest_rotation_tangent",
        portable=_rotation.portable_tangent,
        derivative=_rotation.SECOND_DERIVATIVE,
        reported_as="nearest_rotation",
    ),
    _phase.OPERATOR,
    _tall.GUARD,
    _tall.RESOLVENT,
    self_test=_self_test,
)

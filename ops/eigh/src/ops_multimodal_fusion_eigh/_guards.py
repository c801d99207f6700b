"""What keeps `matrix_function` from giving a derivative in `a` that it cannot know."""

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Operator, ties

from ._curves import Elementwise, batch_innermost, gradient_of

_ours = torch.ops.ops_multimodal_fusion


def _has_slopes_across(f: Elementwise, w: Tensor) -> Tensor:
    """Of the first result in the other entries, or of the other results in the first entry."""
    is_first = ties.on_diagonal(w)[0].view(*[1] * (w.dim() - 1), -1)
    kept = torch.stack([is_first, ~is_first])

    def masked(pair: Tensor) -> Tensor:
        y = f(pair.clone())
        return (y.real + y.imag if y.is_complex() else y).to(pair.dtype) * kept

    slopes = gradient_of(masked, batch_innermost(w.expand(2, *w.shape))).detach()
    return (slopes * ~kept).abs_().sum((0, -1)) > 0


def _changes_at(end: int, f: Elementwise, w: Tensor, values: Tensor) -> Tensor:
    """One result, when all entries become its own. The same shape gives the same rounding."""
    level = f(torch.stack([w[..., end]] * w.shape[-1], w.dim() - 1))  # 2.10 shards -1 wrongly
    found, before = level.detach()[..., end], values.detach()[..., end]
    return ~(found == before) & (before == before)  # torch 2.10 cannot shard !=


def mixes_entries(f: Elementwise, w: Tensor, values: Tensor) -> Tensor:
    """For each matrix, whether f is seen not to be elementwise. Off the NPU that raises.

    Slopes show it at ties too, and values where f detaches the others. f gets no new point.
    """
    mixes = _has_slopes_across(f, w.expand(values.shape))
    if not torch.compiler.is_compiling():  # which may round the two calls differently
        mixes = mixes | _changes_at(0, f, w, values) | _changes_at(-1, f, w, values)
    return _ours._matrix_function_checked.default(mixes)[..., None, None]


def _checked(mixes: Tensor) -> Tensor:
    """As an operator it can read them under vmap and compile. The NPU is not waited for."""
    if mixes.device.type != "npu" and mixes.any():
        raise RuntimeError(
            "matrix_function: takes an elementwise f, got one whose result at an eigenvalue "
            "depends on the others. Compute a sum or a maximum of them outside f, from eigvalsh"
        )
    return mixes.clone()


def _zero_row(a: Tensor) -> Tensor:
    return a.new_zeros((*a.shape[:-2], 1, a.shape[-1]))


def _refuse(*_: Any) -> Any:
    raise NotImplementedError(
        "matrix_function: has no derivative in a in a graph from torch.export, or in one that was "
        "traced on an a that needed none. Use torch.compile, or matrix_sqrt or matrix_log"
    )


OPERATORS = [
    Operator(
        schema="_matrix_function_checked(Tensor mixes) -> Tensor",
        compute=_checked,
        fake=torch.empty_like,
    ),
    Operator(
        schema="_matrix_function_unsampled(Tensor a) -> Tensor",
        compute=_zero_row,
        fake=_zero_row,
        derivative=Derivative(save=lambda *_: (), backward=_refuse, forward=_refuse),
        core_dims=2,
    ),
]

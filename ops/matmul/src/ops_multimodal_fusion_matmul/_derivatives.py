"""The derivatives of a product. Half types are rounded once, after every sum."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, matrices


def _product(a: Tensor, b: Tensor) -> Tensor:
    ours = torch.ops.ops_multimodal_fusion._matmul_matrices.default
    return ours(matrices.widened(a), matrices.widened(b))


def _forward(saved: tuple[Tensor, ...], da: Tensor | None, db: Tensor | None) -> Tensor:
    a, b = saved
    terms = [_product(x, y) for x, y in ((da, b), (a, db)) if x is not None and y is not None]
    return sum(terms[1:], terms[0]).to(a.dtype)


def _summed_product(left: Tensor, right: Tensor, like: Tensor) -> Tensor:
    """left @ right, summed over the batch dimensions along which `like` was broadcast."""
    if like.dim() == 2 < left.dim():  # one long product, in place of a matrix for each problem
        # torch's last bits depend on the layout.
        columns, rows = (matrices.widened(x).contiguous().flatten(0, -2) for x in (left.mT, right))
        return matrices.product(columns.mT, rows).to(like.dtype)
    return _product(left, right).sum_to_size(like.shape).to(like.dtype)


def _backward(saved: tuple[Tensor, ...], gradient: Tensor) -> tuple[Tensor, Tensor]:
    a, b = saved
    return _summed_product(gradient, b.mH, a), _summed_product(a.mH, gradient, b)


PRODUCT = Derivative(
    save=lambda arguments, _: arguments, backward=_backward, forward=_forward, by_shard=True
)

from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Kernels

__all__ = ["add"]
_kernels = Kernels(__name__)


def _save(arguments: tuple[Any, ...], result: Tensor) -> tuple[Any, ...]:
    """No tensors, so that operands and result may be changed in place, as after `torch.add`."""
    x, y, alpha = arguments
    return alpha, [x.is_complex(), y.is_complex()], result.shape, result.dtype, result.device


def _backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor, ...]:
    """Autograd itself sums each gradient over the broadcast dimensions, and casts it."""
    alpha, is_complex = saved[:2]
    weight = alpha.conjugate() if isinstance(alpha, complex) else alpha
    both = gradient, gradient if alpha == 1 else gradient * weight
    return tuple(
        g if c or not any(is_complex) else g.real for g, c in zip(both, is_complex, strict=True)
    )


def _forward(saved: tuple[Any, ...], dx: Tensor | None, dy: Tensor | None) -> Tensor:
    alpha, _, shape, dtype, device = saved
    if dx is not None and dy is not None:
        return add(dx, dy, alpha)
    tangent = next(t for t in (dx, dy) if t is not None).to(device, dtype).expand(shape)
    return tangent.clone() if dy is None or alpha == 1 else tangent * alpha


@_kernels.function(
    portable=lambda x, y, alpha: torch.add(x, y, alpha=alpha),
    known={(1, -2.5): -1.5, (1, -2.5, 2): -4},
    derivative=Derivative(save=_save, backward=_backward, forward=_forward, stays_on_npu=True),
)
def add(
    x: Tensor | complex, y: Tensor | complex, alpha: complex = 1, out: Tensor | None = None
) -> Tensor:
    """x + alpha·y, with the broadcasting and type promotion of `torch.add`.

    Either of x and y may be a Python number. It has derivatives of every order.
    """
    return _kernels.run("add", x, y, alpha, out=out)


omf_plugin = _kernels.hook()

import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["digamma", "polygamma", "polygamma_any"]
_kernels = Kernels(__name__)


@_kernels.function(
    portable=torch.Tensor.polygamma,
    known={(1, 1): math.pi**2 / 6, (0.5, 1): math.pi**2 / 2, (-0.5, 1): math.pi**2 / 2 + 4},
)
def polygamma(x: Tensor, n: int, out: Tensor | None = None) -> Tensor:
    """The n-th derivative of digamma at each element, for n from 1 to 6.

    The tensor comes first, unlike in `torch.polygamma(n, x)`. Any other order raises
    `RuntimeError`: `polygamma_any` is the same function, and takes those too.
    """
    return _kernels.run("polygamma", x, n, out=out)


@_kernels.function(portable=torch.Tensor.polygamma)
def polygamma_any(x: Tensor, n: int, out: Tensor | None = None) -> Tensor:
    """The n-th derivative of digamma at each element, for n from 0 (digamma itself) to 200.

    Takes the whole real line. At the poles 0, -1, -2, ... odd orders give +inf, and even orders
    what torch gives. Its derivative is the next order, which may go up to 203.
    """
    return _kernels.run("polygamma_any", x, n, out=out)


@_kernels.alias("polygamma_any", 0)
def digamma(x: Tensor, out: Tensor | None = None) -> Tensor:
    """The derivative of log-gamma at each element: `polygamma_any` of order 0."""
    return _kernels.run("digamma", x, out=out)


_derivative = _kernels.private("_polygamma_derivative", portable=torch.Tensor.polygamma)
_, _HIGHEST = _kernels.limits("_polygamma_derivative", "n")


def _next_order(gradient: Tensor, x: Tensor, n: int) -> Tensor:
    if n == _HIGHEST:
        raise NotImplementedError(f"polygamma: has derivatives up to order {n}, got {n + 1}")
    return _derivative(x, n + 1, gradient)


def _torchs_low_orders(n: int, x: Tensor) -> Tensor | None:
    if n == 1:  # torch is finite at the poles
        is_pole = (x <= 0) & (x.frac() == 0)
        return torch.polygamma(1, x).masked_fill(is_pole, math.inf)
    return torch.digamma(x) if n == 0 else None


for _name in ("polygamma", "polygamma_any", "_polygamma_derivative"):
    _kernels.rule(_name, "x", _next_order)
_kernels.route("polygamma", "polygamma_any", in_float64=_torchs_low_orders)
_kernels.route("digamma", "polygamma_any", 0, in_float64=torch.digamma)
omf_plugin = _kernels.hook()

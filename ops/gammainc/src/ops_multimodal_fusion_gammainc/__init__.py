import math
from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

from . import _sampling

__all__ = ["gammainc", "gammaincc", "gammaincinv"]
_kernels = Kernels(__name__)


@_kernels.function(known={(1, 0.5): -math.expm1(-0.5), (0.5, 4): math.erf(2)})
def gammainc(a: Tensor | float, x: Tensor | float, out: Tensor | None = None) -> Tensor:
    """P(a, x), the regularised lower incomplete gamma function: the CDF of a gamma variable.

    It stands in for `torch.igamma`, and gives NaN if a or x is negative. It has a first derivative
    in both, and the slope in x has one more.
    """
    return _kernels.run("gammainc", a, x, out=out)


@_kernels.function(known={(1, 20): math.exp(-20), (0.5, 1): math.erfc(1)})
def gammaincc(a: Tensor | float, x: Tensor | float, out: Tensor | None = None) -> Tensor:
    """Q(a, x) = 1 - `gammainc(a, x)`, which keeps its digits where it is small.

    It stands in for `torch.igammac`, and has the same orders of derivative as `gammainc`.
    """
    return _kernels.run("gammaincc", a, x, out=out)


@_kernels.function(known={(1, 0.75): math.log(4)})
def gammaincinv(a: Tensor | float, p: Tensor | float, out: Tensor | None = None) -> Tensor:
    """The x at which `gammainc(a, x)` is p: the quantile of a gamma variable.

    Gives NaN if a < 0 or p is outside [0, 1]. It has a first derivative in both, and no second.
    """
    return _kernels.run("gammaincinv", a, p, out=out)


def _widened(a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """In one type, of at least float32, since the rules below cancel."""
    dtype = torch.promote_types(torch.result_type(a, x), torch.float32)
    return a.to(dtype), x.to(dtype)


def _density_dx(kernel: str, gradient: Tensor, a: Tensor, x: Tensor) -> Tensor:
    """At x = 0 it is the density of the shape a - 1, if there is one, less that of a."""
    a, x = _widened(a, x)
    at_zero = x == 0
    lowered = (at_zero & (a > 1)).to(a.dtype)
    weight = torch.where(at_zero, 2 * lowered - 1, (a - 1) / (x + at_zero) - 1)
    return _kernels.run(kernel, a - lowered, x, gradient * weight)


def _density_da(kernel: str, gradient: Tensor, a: Tensor, x: Tensor) -> Tensor:
    a, x = _widened(a, x)
    vanishes = ((x == 0) & (a > 1)) | (x == math.inf)  # faster than the logarithm grows
    weight = torch.where(vanishes, 1, x).log() - a.digamma()
    return _kernels.run(kernel, a, x, gradient * weight)


# torch can differentiate its own slope in x, so a routed call must allow that too.
for _name in ("gammainc", "gammaincc"):
    _kernels.rule(_name, "x,x", partial(_density_dx, f"_{_name}_dx"))
    _kernels.rule(_name, "a,x", partial(_density_da, f"_{_name}_dx"))
_kernels.route("igamma", "gammainc", saves=("other", "self"))
_kernels.route("igammac", "gammaincc", saves=("other", "self"))
_kernels.route("_standard_gamma_grad", "_gamma_sample_da")
omf_plugin = _kernels.hook(routes=_sampling.routes(_kernels.native))

import math

from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

from . import _higher_orders, _sampling

__all__ = ["gammainc", "gammaincc", "gammainccinv", "gammaincinv", "igamma", "igammac"]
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


@_kernels.function(known={(1, 1e-30): 30 * math.log(10)})
def gammainccinv(a: Tensor | float, q: Tensor | float, out: Tensor | None = None) -> Tensor:
    """The x at which `gammaincc(a, x)` is q, for any q however small: a critical value.

    Gives NaN if a < 0 or q is outside [0, 1]. It has a first derivative in both, and no second.
    """
    return _kernels.run("gammainccinv", a, q, out=out)


@_kernels.alias("gammainc")
def igamma(a: Tensor | float, x: Tensor | float, out: Tensor | None = None) -> Tensor:
    """Another name for `gammainc`, as in torch."""
    return _kernels.run("igamma", a, x, out=out)


@_kernels.alias("gammaincc")
def igammac(a: Tensor | float, x: Tensor | float, out: Tensor | None = None) -> Tensor:
    """Another name for `gammaincc`, as in torch."""
    return _kernels.run("igammac", a, x, out=out)


_higher_orders.add_rules(_kernels)
_kernels.route("igamma", "gammainc", saves=("other", "self"), adds_derivative_in="self")
_kernels.route("igammac", "gammaincc", saves=("other", "self"), adds_derivative_in="self")
_kernels.route("_standard_gamma_grad", "_gamma_sample_da")
omf_plugin = _kernels.hook(routes=_sampling.routes(_kernels.native))

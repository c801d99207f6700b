from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["betainc", "betaincinv", "stdtr", "stdtrit"]
_kernels = Kernels(__name__)


# I_x(2, 3) = x^2 (6 - 8 x + 3 x^2), I_x(a, 1) = x^a, and equal shapes have their median at 1/2.
@_kernels.function(known={(2, 3, 0.5): 0.6875, (0.5, 1, 0.0625): 0.25, (1000, 1000, 0.5): 0.5})
def betainc(a: Tensor, b: Tensor, x: Tensor, out: Tensor | None = None) -> Tensor:
    """The regularised incomplete beta function Iₓ(a, b), which is the CDF of Beta(a, b) at x.

    The arguments are in SciPy's order. For the upper tail use `betainc(b, a, 1 - x)`. A negative
    shape, or x outside [0, 1], gives NaN. It has a first derivative in every argument, and no
    second.
    """
    return _kernels.run("betainc", a, b, x, out=out)


@_kernels.function(known={(2, 3, 0.6875): 0.5, (0.5, 1, 0.25): 0.0625})
def betaincinv(
    a: Tensor | float, b: Tensor | float, p: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """The x at which `betainc(a, b, x)` is p: the quantile of Beta(a, b).

    A negative shape, or p outside [0, 1], gives NaN. So does a positive, finite shape beyond 2^±28,
    or 2^±58 in float64. It has a first derivative in every argument, and no second.
    """
    return _kernels.run("betaincinv", a, b, p, out=out)


# One degree of freedom is Cauchy's distribution, and with two the CDF is (1 + t / √(2 + t²)) / 2.
@_kernels.function(known={(1, -1): 0.25, (2, 0.5): 2 / 3})
def stdtr(df: Tensor | float, t: Tensor | float, out: Tensor | None = None) -> Tensor:
    """The CDF at t of Student's t distribution with `df` degrees of freedom, whole or not.

    For the upper tail use `stdtr(df, -t)`. Gives NaN unless df > 0, and the normal CDF for an
    infinite df. It has a first derivative in both, and no second.
    """
    return _kernels.run("stdtr", df, t, out=out)


@_kernels.function(known={(1, 0.25): -1, (2, 0.875): 3 / 3.5**0.5})
def stdtrit(df: Tensor | float, p: Tensor | float, out: Tensor | None = None) -> Tensor:
    """The t at which `stdtr(df, t)` is p: the quantile of Student's t distribution.

    Gives NaN unless df > 0 and p is in [0, 1]. It has a first derivative in both, and no second.
    """
    return _kernels.run("stdtrit", df, p, out=out)


_kernels.route("_dirichlet_grad", "_dirichlet_grad")
omf_plugin = _kernels.hook()

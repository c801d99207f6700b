import math

import torch

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["ndtri", "ndtri_exp"]
_kernels = Kernels(__name__)


@_kernels.function(portable=torch.special.ndtri, known={0.25: -0.67448975, 1e-20: -9.2623401})
def ndtri(x: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    """The standard normal quantile, the y with Φ(y) = x, as `torch.special.ndtri`.

    Gives -inf at 0, +inf at 1, and NaN outside [0, 1]. It has derivatives of every order.
    """
    return _kernels.run("ndtri", x, out=out)


@_kernels.function(known={math.log(0.25): -0.67448975, -800: -39.884695})
def ndtri_exp(y: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    """`ndtri(exp(y))` without rounding exp(y): the inverse of `logndtr`, as in SciPy.

    Gives -inf at -inf, +inf at 0, and NaN above 0. It has derivatives up to the second.
    """
    return _kernels.run("ndtri_exp", y, out=out)


_slope = _kernels.private(
    "_ndtri_dx", portable=lambda x: math.sqrt(math.tau) * (torch.special.ndtri(x) ** 2 / 2).exp()
)
# y'' = y y'^2, which closes the rule for every higher order.
_kernels.rule("ndtri", "x,x", lambda gradient, x: gradient * (ndtri(x) * (dy := _slope(x)) * dy))
_kernels.route("special_ndtri", "ndtri", adds_halves=True)
omf_plugin = _kernels.hook()

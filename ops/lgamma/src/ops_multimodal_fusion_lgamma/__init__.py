import math
from collections.abc import Callable

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["lbeta", "lgamma"]
_kernels = Kernels(__name__)


@_kernels.function(portable=torch.lgamma, known={x: math.lgamma(x) for x in (-0.5, 0.25, 3, 100)})
def lgamma(x: Tensor, out: Tensor | None = None) -> Tensor:
    """log |Γ(x)| of each element, on the whole real line, as `torch.lgamma`.

    Gives +inf at the poles 0, -1, -2, ... and at both infinities. It has derivatives up to the
    fourth.
    """
    return _kernels.run("lgamma", x, out=out)


@_kernels.function(known={(0.5, 0.5): math.log(math.pi), (1e20, 3): math.log(2e-60)})
def lbeta(a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    """The logarithm of the beta function, accurate for huge and very unequal arguments too.

    It is lgamma(a) + lgamma(b) - lgamma(a + b), and NaN if a or b is negative. It has derivatives
    up to the third.
    """
    return _kernels.run("lbeta", a, b, out=out)


def _next_order(function: str, kernel: str) -> Callable[..., Tensor]:
    """The rule that runs `kernel` with the next n, which is the derivative's order less 1."""
    _, highest = _kernels.limits(kernel, "n")

    def rule(gradient: Tensor, *arguments: Tensor | int) -> Tensor:
        *inputs, n = arguments
        if n == highest:
            orders = f"orders 1 to {n + 1}, got order {n + 2}"
            raise NotImplementedError(f"{function}: has derivatives of {orders}")
        return _kernels.run(kernel, *inputs, n + 1, gradient)

    return rule


_psi = _kernels.private("_lgamma_derivative", portable=torch.Tensor.polygamma)
_kernels.rule("lgamma", "x", lambda gradient, x: _psi(x, 0, gradient))
_kernels.rule("_lgamma_derivative", "x", _next_order("lgamma", "_lgamma_derivative"))

_in_first = _kernels.private("_lbeta_derivative")
_in_both = _next_order("lbeta", "_lbeta_mixed_derivative")
_kernels.rule("lbeta", "a", lambda gradient, a, b: _in_first(a, b, 0, gradient))
_kernels.rule("lbeta", "b", lambda gradient, a, b: _in_first(b, a, 0, gradient))
_kernels.rule("_lbeta_derivative", "a", _next_order("lbeta", "_lbeta_derivative"))
_kernels.rule("_lbeta_derivative", "b", _in_both)
_kernels.rule("_lbeta_mixed_derivative", "a", _in_both)
_kernels.rule("_lbeta_mixed_derivative", "b", _in_both)

_kernels.route("lgamma", "lgamma", in_float64=torch.lgamma)
omf_plugin = _kernels.hook()

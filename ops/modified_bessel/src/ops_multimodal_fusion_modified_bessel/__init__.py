import math
from functools import partial

import torch
from torch import Tensor, special

from ops_multimodal_fusion.plugin import Kernels

from . import _any_order

__all__ = [
    "i0",
    "i0e",
    "i1",
    "i1e",
    "log_bessel_i",
    "log_bessel_k",
    "modified_bessel_i0",
    "modified_bessel_i1",
    "modified_bessel_k0",
    "modified_bessel_k1",
    "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1",
]
_kernels = Kernels(__name__)


@_kernels.function(portable=special.i0, known={0: 1, -5: 27.239872})
def i0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """I₀(x), the modified Bessel function of the first kind, as `torch.special.i0`.

    It overflows only where the result does, and has derivatives of every order.
    """
    return _kernels.run("i0", x, out=out)


@_kernels.function(portable=special.i1, known={1: 0.5651591, -5: -24.335642})
def i1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """I₁(x), the modified Bessel function of the first kind, as `torch.special.i1`.

    It overflows only where the result does, and has derivatives of every order.
    """
    return _kernels.run("i1", x, out=out)


@_kernels.function(portable=special.i0e, known={0: 1, -5: 0.18354081})
def i0e(x: Tensor, out: Tensor | None = None) -> Tensor:
    """exp(-|x|) I₀(x), as `torch.special.i0e`.

    It has derivatives of every order. The odd ones jump at 0, and are 0 there.
    """
    return _kernels.run("i0e", x, out=out)


@_kernels.function(portable=special.i1e, known={1: 0.20791042, -5: -0.16397227})
def i1e(x: Tensor, out: Tensor | None = None) -> Tensor:
    """exp(-|x|) I₁(x), as `torch.special.i1e`.

    It has derivatives of every order. The even ones jump at 0, and are 0 there.
    """
    return _kernels.run("i1e", x, out=out)


@_kernels.alias("i0")
def modified_bessel_i0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """The same as `i0`, under torch's other name for it."""
    return _kernels.run("modified_bessel_i0", x, out=out)


@_kernels.alias("i1")
def modified_bessel_i1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """The same as `i1`, under torch's other name for it."""
    return _kernels.run("modified_bessel_i1", x, out=out)


@_kernels.function(portable=special.modified_bessel_k0, known={0.5: 0.92441907, 5: 0.0036910983})
def modified_bessel_k0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """K₀(x), the modified Bessel function of the second kind, as in `torch.special`.

    Gives +inf at 0 and NaN below. It has derivatives of every order.
    """
    return _kernels.run("modified_bessel_k0", x, out=out)


@_kernels.function(portable=special.modified_bessel_k1, known={0.5: 1.6564411, 5: 0.0040446134})
def modified_bessel_k1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """K₁(x), the modified Bessel function of the second kind, as in `torch.special`.

    Gives +inf at 0 and NaN below. It has derivatives of every order.
    """
    return _kernels.run("modified_bessel_k1", x, out=out)


@_kernels.function(portable=special.scaled_modified_bessel_k0, known={5: 0.54780756})
def scaled_modified_bessel_k0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """exp(x) K₀(x), as in `torch.special`.

    Gives +inf at 0 and NaN below. It has derivatives of every order.
    """
    return _kernels.run("scaled_modified_bessel_k0", x, out=out)


@_kernels.function(portable=special.scaled_modified_bessel_k1, known={5: 0.60027386})
def scaled_modified_bessel_k1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """exp(x) K₁(x), as in `torch.special`.

    Gives +inf at 0 and NaN below. It has derivatives of every order.
    """
    return _kernels.run("scaled_modified_bessel_k1", x, out=out)


@_kernels.function(known={(0.5, 2): math.log(math.sinh(2) / math.sqrt(math.pi))})
def log_bessel_i(v: Tensor | float, x: Tensor | float, out: Tensor | None = None) -> Tensor:
    """log I_v(x), of real order: the normaliser of the von Mises-Fisher distribution.

    It is finite where I overflows or underflows, and NaN if v or x is negative. It has a first
    derivative in both, and no second.
    """
    return _kernels.run("log_bessel_i", v, x, out=out)


@_kernels.function(known={(0.5, 2): math.log(math.pi / 4) / 2 - 2})
def log_bessel_k(v: Tensor | float, x: Tensor | float, out: Tensor | None = None) -> Tensor:
    """log K_v(x), of real order, as in the Matern kernel of any smoothness.

    It is finite where K overflows or underflows, even in v, and NaN if x is negative. It has a
    first derivative in both, and no second.
    """
    return _kernels.run("log_bessel_k", v, x, out=out)


_kernels.private("_i0_dx", portable=special.i1)
_i1_slope = _kernels.private("_i1_dx")
_kernels.private("_modified_bessel_k0_dx", portable=lambda x: -special.modified_bessel_k1(x))
_k1_slope = _kernels.private("_modified_bessel_k1_dx")


def _k1_curvature(gradient: Tensor, x: Tensor) -> Tensor:
    """K1 + (K1 / x - K1') / x, whose terms are all positive, as are those of its derivatives."""
    wide = torch.promote_types(x.dtype, torch.float32)
    # Where the gradient is zero, any finite point keeps 0 * inf out. Adding zero turns -0 to +0.
    a = torch.where((gradient == 0) & ~(x > 1e-10), 1, x.to(wide) + 0.0)
    k1 = modified_bessel_k1(a)
    return (gradient * (k1 + (k1 / a - _k1_slope(a)) / a)).to(gradient.dtype)


_kernels.rule("i0", "x,x", lambda gradient, x: _i1_slope(x, gradient))
_kernels.rule("modified_bessel_k0", "x,x", lambda gradient, x: _k1_slope(x, -gradient))
_kernels.rule("modified_bessel_k1", "x,x", _k1_curvature)
_kernels.higher_orders("i1", _any_order.of_i1)
for _order in (0, 1):
    _kernels.higher_orders(f"i{_order}e", partial(_any_order.of_scaled_i, _order))
    _kernels.higher_orders(
        f"scaled_modified_bessel_k{_order}", partial(_any_order.of_scaled_k, _order)
    )

# torch's derivatives of the scaled forms cancel for large x, and that of i1 is NaN on overflow.
_kernels.route("i0", "i0")
for _name in ("i1", "i0e", "i1e"):
    _kernels.route(f"special_{_name}", _name, saves=("self", "result"))
for _name in (name for name in __all__ if "modified_bessel" in name):
    _kernel = _name.replace("modified_bessel_i", "i")
    _kernels.route(f"special_{_name}", _kernel, adds_halves=True, adds_derivative=True)
omf_plugin = _kernels.hook()

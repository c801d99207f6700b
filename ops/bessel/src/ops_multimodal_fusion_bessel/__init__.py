import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

__all__ = ["airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "spherical_bessel_j0"]
# Only spherical j0 has a portable form: torch's others have six or seven right digits in float64.
_kernels = Kernels(__name__)


@_kernels.function(known={0: 1, 2: 0.22389078, 3e7: 7.1970702e-05})
def bessel_j0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """J₀(x), the Bessel function of the first kind and order 0, as `torch.special.bessel_j0`.

    Gives NaN at ±inf. It has derivatives of orders 1 to 3.
    """
    return _kernels.run("bessel_j0", x, out=out)


@_kernels.function(known={1: 0.44005059, -10: -0.043472746})
def bessel_j1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """J₁(x), the Bessel function of the first kind and order 1, as `torch.special.bessel_j1`.

    Gives NaN at ±inf. It has derivatives of orders 1 and 2.
    """
    return _kernels.run("bessel_j1", x, out=out)


@_kernels.function(known={0.5: -0.44451873, 2.5: 0.49807036})
def bessel_y0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Y₀(x), the Bessel function of the second kind and order 0, as `torch.special.bessel_y0`.

    Gives -inf at 0, and NaN below 0 and at inf. It has derivatives of every order.
    """
    return _kernels.run("bessel_y0", x, out=out)


@_kernels.function(known={1: -0.78121282, 10: 0.24901542})
def bessel_y1(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Y₁(x), the Bessel function of the second kind and order 1, as `torch.special.bessel_y1`.

    Gives -inf at 0, and NaN below 0 and at inf. It has derivatives of every order.
    """
    return _kernels.run("bessel_y1", x, out=out)


@_kernels.function(
    portable=torch.special.spherical_bessel_j0, known={x: math.sin(x) / x for x in (1, 5)}
)
def spherical_bessel_j0(x: Tensor, out: Tensor | None = None) -> Tensor:
    """sin(x) / x of each element, as `torch.special.spherical_bessel_j0`.

    Gives 1 at 0, and 0 at ±inf. It has derivatives of orders 1 and 2.
    """
    return _kernels.run("spherical_bessel_j0", x, out=out)


@_kernels.function(known={-1000: 0.055971896, 0: 0.35502805, 20: 1.6916729e-27})
def airy_ai(x: Tensor, out: Tensor | None = None) -> Tensor:
    """The Airy function Ai(x) of each element, as `torch.special.airy_ai`.

    Gives NaN at ±inf. It has derivatives of every order.
    """
    return _kernels.run("airy_ai", x, out=out)


_j1_slope = _kernels.private("_bessel_j1_dx")
_y0_slope = _kernels.private("_bessel_y0_dx")
_y1_slope = _kernels.private("_bessel_y1_dx")


def _y1_curvature(gradient: Tensor, x: Tensor) -> Tensor:
    """Bessel's equation, in which -Y1 is the slope of Y0."""
    x = torch.where(x == 0, 0, x)  # -0 would give the two poles opposite signs
    return gradient * (_y0_slope(x, 1 - 1 / (x * x)) - _y1_slope(x, 1 / x))


_kernels.rule("bessel_j0", "x,x", lambda gradient, x: _j1_slope(x, -gradient))
_kernels.rule("bessel_y0", "x,x", lambda gradient, x: _y1_slope(x, -gradient))
_kernels.rule("bessel_y1", "x,x", _y1_curvature)
_kernels.rule("airy_ai", "x,x", lambda gradient, x: gradient * (x * airy_ai(x)))
# torch has no derivative of these, and drops the gradient without a word.
for _name in __all__:
    _kernels.route(f"special_{_name}", _name, adds_halves=True, adds_derivative=True)
omf_plugin = _kernels.hook()

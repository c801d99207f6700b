import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

from ._degree import MAX_DEGREE, TRIGONOMETRY_WINS, checked

__all__ = [
    "chebyshev_polynomial_t",
    "chebyshev_polynomial_u",
    "chebyshev_polynomial_v",
    "chebyshev_polynomial_w",
    "hermite_polynomial_h",
    "hermite_polynomial_he",
    "laguerre_polynomial_l",
    "legendre_polynomial_p",
    "shifted_chebyshev_polynomial_t",
    "shifted_chebyshev_polynomial_u",
    "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w",
]
_kernels = Kernels(__name__)
_Function = TypeVar("_Function", bound=Callable[..., Tensor])
_CONVENTIONS = f"""

    The inputs broadcast, and either may be a number. As in torch, n is cut to a whole number, and a
    negative one gives 0. Above {MAX_DEGREE} an element of n gives NaN, and a number raises.
    """
FAMILIES: list[str] = []
"""In the order of kernel/polynomials.h."""


def _portable(name: str, x: Tensor, n: Tensor) -> Tensor:
    valid = (n < MAX_DEGREE + 1) & ~x.isnan()
    return getattr(torch.special, name)(x, n.where(valid, 0).clamp(min=-1)).where(valid, math.nan)


def _family(*, second_at_two: float) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        FAMILIES.append(name := function.__name__)
        function.__doc__ = f"{function.__doc__}{_CONVENTIONS}"
        known = {(2, 2): second_at_two}
        return _kernels.function(portable=partial(_portable, name), known=known)(function)

    return register


def _run(name: str, x: Tensor | float, n: Tensor | float, out: Tensor | None) -> Tensor:
    return _kernels.run(name, x, n if isinstance(n, Tensor) else checked(name, x, n), out=out)


@_family(second_at_two=7)
def chebyshev_polynomial_t(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Tₙ(x), the Chebyshev polynomial of the first kind: cos nθ at x = cos θ."""
    return _run("chebyshev_polynomial_t", x, n, out)


@_family(second_at_two=15)
def chebyshev_polynomial_u(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Uₙ(x), the Chebyshev polynomial of the second kind: sin (n + 1)θ / sin θ at x = cos θ."""
    return _run("chebyshev_polynomial_u", x, n, out)


@_family(second_at_two=11)
def chebyshev_polynomial_v(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Vₙ(x) = Uₙ(x) - Uₙ₋₁(x), the Chebyshev polynomial of the third kind."""
    return _run("chebyshev_polynomial_v", x, n, out)


@_family(second_at_two=19)
def chebyshev_polynomial_w(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Wₙ(x) = Uₙ(x) + Uₙ₋₁(x), the Chebyshev polynomial of the fourth kind."""
    return _run("chebyshev_polynomial_w", x, n, out)


@_family(second_at_two=17)
def shifted_chebyshev_polynomial_t(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Tₙ(2x - 1), without the error of rounding 2x - 1."""
    return _run("shifted_chebyshev_polynomial_t", x, n, out)


@_family(second_at_two=35)
def shifted_chebyshev_polynomial_u(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Uₙ(2x - 1), without the error of rounding 2x - 1."""
    return _run("shifted_chebyshev_polynomial_u", x, n, out)


@_family(second_at_two=29)
def shifted_chebyshev_polynomial_v(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Vₙ(2x - 1), without the error of rounding 2x - 1."""
    return _run("shifted_chebyshev_polynomial_v", x, n, out)


@_family(second_at_two=41)
def shifted_chebyshev_polynomial_w(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Wₙ(2x - 1), without the error of rounding 2x - 1."""
    return _run("shifted_chebyshev_polynomial_w", x, n, out)


@_family(second_at_two=14)
def hermite_polynomial_h(x: Tensor | float, n: Tensor | float, out: Tensor | None = None) -> Tensor:
    """Hₙ(x), the physicists' Hermite polynomial, orthogonal under exp(-x²)."""
    return _run("hermite_polynomial_h", x, n, out)


@_family(second_at_two=3)
def hermite_polynomial_he(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Heₙ(x), the probabilists' Hermite polynomial, orthogonal under exp(-x²/2)."""
    return _run("hermite_polynomial_he", x, n, out)


@_family(second_at_two=-1)
def laguerre_polynomial_l(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Lₙ(x), the Laguerre polynomial, orthogonal under exp(-x) for x ≥ 0."""
    return _run("laguerre_polynomial_l", x, n, out)


@_family(second_at_two=5.5)
def legendre_polynomial_p(
    x: Tensor | float, n: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """Pₙ(x), the Legendre polynomial, orthogonal on [-1, 1]."""
    return _run("legendre_polynomial_p", x, n, out)


_DERIVATIVE = "_polynomial_derivative"
_derivative = _kernels.private(_DERIVATIVE)
_in_degree = _kernels.private("_polynomial_dn", portable=lambda x, n: torch.zeros_like(x + n))
_, _HIGHEST = _kernels.limits(_DERIVATIVE, "order")


def _next_order(gradient: Tensor, x: Tensor, n: Tensor, family: int, order: int = 0) -> Tensor:
    if order == _HIGHEST:
        name = FAMILIES[family]
        raise NotImplementedError(f"{name}: has derivatives up to order {order}, got {order + 1}")
    return _derivative(x, n, family, order + 1, gradient)


def _flat(gradient: Tensor, x: Tensor, n: Tensor, *_: int) -> Tensor:
    return _in_degree(x, n, gradient)


for _index, _name in enumerate(FAMILIES):
    _kernels.rule(_name, "x", partial(_next_order, family=_index))
    _kernels.route(
        f"special_{_name}",
        _name,
        adds_derivative=True,
        ceiling=("n", MAX_DEGREE),
        ceiling_on_cpu=TRIGONOMETRY_WINS if "chebyshev" in _name else None,
    )
_kernels.rule(_DERIVATIVE, "x", _next_order)
_kernels.rule("_polynomial_dn", "x", _flat)
for _name in (*FAMILIES, _DERIVATIVE, "_polynomial_dn"):
    _kernels.rule(_name, "n", _flat)
    _kernels.unrounded(_name, "n")
omf_plugin = _kernels.hook()

"""Every further derivative of the slope in x, which torch offers and so a routed call must.

With f the density, the second order has kernels, and the third differentiates
f_x = f ((a - 1) / x - 1) and f_a = f (log x - psi(a)). Autograd takes it from there, in operators
that the NPU has: torch's digamma and polygamma would go to the host.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

_Rule = Callable[[Tensor, Tensor, Tensor], Tensor]
_POLES = 14
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _trigamma(a: Tensor) -> Tensor:
    """For a > 0: the nearest poles, then the asymptotic series (DLMF 5.15.8)."""
    t = (a + _POLES).reciprocal()
    series = torch.zeros_like(t)
    for number in reversed(_BERNOULLI):
        series = (series + number) * t * t
    total = t * (1 + t / 2 + series)
    for k in reversed(range(_POLES)):
        pole = (a + k).reciprocal()
        total = total + pole * pole
    return total


def _widened(rule: _Rule, gradient: Tensor, a: Tensor, x: Tensor) -> Tensor:
    """In one type, of at least float32, since the rules cancel."""
    dtype = torch.promote_types(torch.result_type(a, x), torch.float32)
    return rule(gradient.to(dtype), a.to(dtype), x.to(dtype))


def add_rules(kernels: Kernels) -> None:
    f, f_a, f_x = (kernels.private(f"_gammainc_{name}") for name in ("dx", "da_dx", "dx_dx"))
    score = kernels.private("_gamma_score")

    def in_x(slope: _Rule, rest: Callable[[Tensor, Tensor], Tensor]) -> _Rule:
        """The derivative in x of f's `slope`: that times (a - 1) / x - 1, plus f times `rest`.

        Near 0 those terms cancel or underflow, and f_x is f at the shape a - 1, less f.
        """

        def rule(gradient: Tensor, a: Tensor, x: Tensor) -> Tensor:
            near = (a > 1) & (x < 1)
            step, away = near.to(a.dtype), torch.where(near, 1, x)
            growth = torch.where(a < 2, a - 1 - away, a - away - 1) / away
            first = slope(a - step, x, gradient * torch.where(near, 1, growth))
            second = f(a, x, gradient * (1 - step) * rest(a, away))
            return first + second - slope(a, x, gradient * step)

        return rule

    f_xx = in_x(f_x, lambda a, x: (1 - a) / x / x)
    f_ax = in_x(f_a, lambda a, x: 1 / x)

    def f_aa(gradient: Tensor, a: Tensor, x: Tensor) -> Tensor:
        return f_a(a, x, score(a, x, gradient)) - f(a, x, gradient * _trigamma(a))

    kernels.rule("_gamma_score", "a", lambda gradient, a, x: -gradient * _trigamma(a))
    kernels.rule("_gamma_score", "x", lambda gradient, a, x: gradient / x)
    for wrt, rule in [("x,x,x", f_xx), ("a,x,x", f_ax), ("a,a,x", f_aa)]:
        kernels.rule("gammainc", wrt, partial(_widened, rule))
    kernels.rule("gammaincc", "a,x", lambda gradient, a, x: f_a(a, x, -gradient))
    kernels.rule("gammaincc", "x,x", lambda gradient, a, x: f_x(a, x, -gradient))

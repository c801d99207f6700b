import math
from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

from ._any_order import logndtr_derivative

__all__ = ["log_ndtr", "logndtr", "logndtr_interval"]
_kernels = Kernels(__name__)


@_kernels.function(
    portable=torch.special.log_ndtr,
    known={x: math.log(math.erfc(-x / math.sqrt(2)) / 2) for x in (-20, 0, 3)},
)
def logndtr(x: Tensor, out: Tensor | None = None) -> Tensor:
    """log Φ(x), the logarithm of the standard normal CDF, accurate in both tails.

    It stands in for `torch.special.log_ndtr`. Gives -inf at -inf and 0 at +inf. It has derivatives
    of every order.
    """
    return _kernels.run("logndtr", x, out=out)


def log_ndtr(x: Tensor, out: Tensor | None = None) -> Tensor:
    """`logndtr`, by the name that it has in torch and SciPy."""
    return logndtr(x, out)


@_kernels.function(known={(-1, 1): math.log(math.erf(math.sqrt(0.5))), (46, 47): -1062.7481})
def logndtr_interval(
    lower: Tensor | float, upper: Tensor | float, out: Tensor | None = None
) -> Tensor:
    """log(Φ(upper) - Φ(lower)), for any width and with either end infinite.

    This is the likelihood of ordered probit, and a truncated normal's normaliser. Gives -inf where
    the ends are equal, and NaN where lower > upper. It has derivatives up to the second.
    """
    return _kernels.run("logndtr_interval", lower, upper, out=out)


def _portable_derivative(order: int, x: Tensor) -> Tensor:
    """As in kernel/derivatives.h, with Laplace's continued fraction for the lower tail."""
    a, depth = -x, 60 if x.dtype is torch.float32 else 250
    tails = [2 * depth / (a + (a * a + 4 * depth).sqrt())]  # t = depth / (a + t)
    for k in range(depth - 1, 0, -1):
        tails = [k / (a + tails[0]), *tails[:2]]
    first, second, third = tails
    in_tail = a > 1
    f = torch.where(
        in_tail, a + first, (-x * x / 2).exp() / math.sqrt(math.tau) / torch.special.ndtr(x)
    )
    u = torch.where(in_tail, first, x + f)
    bracket = torch.where(in_tail, first * first * second * (third - second), u * (u + f) - 1)
    return f if order == 1 else -f * u if order == 2 else f * bracket


for _order in (1, 2, 3):
    _kernels.private("_logndtr" + "_dx" * _order, portable=partial(_portable_derivative, _order))
_kernels.higher_orders("logndtr", logndtr_derivative)
_in_lower, _in_upper = (_kernels.private(f"_logndtr_interval_d{end}") for end in ("lower", "upper"))
_kernels.rule(
    "logndtr_interval",
    "lower,upper",
    lambda gradient, *ends: _in_lower(*ends, _in_upper(*ends, -gradient)),
)
# torch's own derivative cancels in the lower tail: 0.399 at -1e5.
_kernels.route("special_log_ndtr", "logndtr", saves=("self", "result"), adds_halves=True)
omf_plugin = _kernels.hook(functions=[log_ndtr])

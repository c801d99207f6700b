import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Kernels

from ._any_order import erfcx_derivative

__all__ = ["erfcx", "ndtr"]
_kernels = Kernels(__name__)


@_kernels.function(
    portable=lambda x: torch.erfc(x * -math.sqrt(0.5)) / 2,
    known={x: math.erfc(-x / math.sqrt(2)) / 2 for x in (-6, 0, 1)},
)
def ndtr(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Φ(x), the standard normal CDF of each element, which keeps its digits in the lower tail.

    It stands in for `torch.special.ndtr`, and has derivatives of every order.
    """
    return _kernels.run("ndtr", x, out=out)


@_kernels.function(
    portable=torch.special.erfcx, known={x: math.exp(x * x) * math.erfc(x) for x in (-2, 0, 20)}
)
def erfcx(x: Tensor, out: Tensor | None = None) -> Tensor:
    """exp(x²) erfc(x) of each element, as `torch.special.erfcx`.

    Gives +inf at -inf and 0 at +inf. It has derivatives of every order.
    """
    return _kernels.run("erfcx", x, out=out)


_density = _kernels.private("_ndtr_dx", portable=lambda x: (x * x / -2).exp() / math.sqrt(math.tau))
# The density is 0 beyond 40, and clamping keeps inf * 0 out of its slope.
_kernels.rule("ndtr", "x,x", lambda gradient, x: _density(x, gradient) * -x.clamp(-40, 40))
_kernels.higher_orders("erfcx", erfcx_derivative)
# torch's own derivative cancels for large x: 0 at 4096.
_kernels.route("special_erfcx", "erfcx", saves=("self", "result"), adds_halves=True)
omf_plugin = _kernels.hook()

import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Plugin, elementwise, hookimpl

from ._routes import routes


def logndtr(x: Tensor) -> Tensor:
    """The logarithm of the standard normal CDF of each element, accurate in both tails.

    Gives -inf at -inf and 0 at +inf. Integers promote to the default float type.
    """
    return torch.ops.ops_multimodal_fusion.logndtr.default(x)


def _derivative(x: Tensor, order: int) -> Tensor:
    return torch.ops.ops_multimodal_fusion._logndtr_derivative.default(x, order)


def _checked(order: int) -> int:
    if not 1 <= order <= 3:
        raise NotImplementedError(f"logndtr: has derivatives of orders 1 to 3, got order {order}")
    return order


def _portable_derivative(x: Tensor, order: int) -> Tensor:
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


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    x = [-20.0, 0.0, 3.0]
    expected = [math.log(math.erfc(-v / math.sqrt(2)) / 2) for v in x]
    return logndtr(torch.tensor(x).to(device)), expected


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    kernel = native.kernel("logndtr(Tensor x, int order) -> Tensor")
    value = elementwise(
        "logndtr(Tensor x) -> Tensor",
        function=logndtr,
        native=native,
        kernel=kernel,
        portable=torch.special.log_ndtr,
        slope=lambda x: _derivative(x, 1),
    )
    derivative = elementwise(
        "_logndtr_derivative(Tensor x, int order) -> Tensor",
        native=native,
        kernel=kernel,
        order=_checked,
        portable=_portable_derivative,
        slope=lambda x, order: _derivative(x, order + 1),
    )
    return Plugin(
        api=1,
        self_test=_self_test,
        native=native,
        operators=[value, derivative],
        routes=routes(native),
    )

import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Plugin, elementwise, hookimpl

from ._routes import routes

_MAX_ORDER = 200


def polygamma(x: Tensor, n: int) -> Tensor:
    """The n-th derivative of digamma at each element, for n from 1 to 6.

    The same function as `polygamma_any`, which also takes the other orders.
    """
    return torch.ops.ops_multimodal_fusion.polygamma.default(x, n)


def polygamma_any(x: Tensor, n: int) -> Tensor:
    """The n-th derivative of digamma at each element, for n from 0 (digamma itself) to 200.

    Takes the whole real line. At the poles 0, -1, -2, ... odd orders give +inf, and even orders
    what torch gives. Integers promote to the default float type.
    """
    return torch.ops.ops_multimodal_fusion.polygamma_any.default(x, n)


def _low_order(n: int) -> int:
    if not 1 <= n <= 6:
        raise RuntimeError(
            f"polygamma: the order n must be from 1 to 6, got {n}; "
            f"polygamma_any takes 0 to {_MAX_ORDER}"
        )
    return n


def _any_order(n: int) -> int:
    if not 0 <= n <= _MAX_ORDER:
        raise RuntimeError(f"polygamma_any: the order n must be from 0 to {_MAX_ORDER}, got {n}")
    return n


def _derivative_order(n: int) -> int:
    if not 0 <= n <= _MAX_ORDER + 3:
        raise NotImplementedError(
            f"polygamma: has derivatives up to order {_MAX_ORDER + 3}, got {n}"
        )
    return n


def _next_order(x: Tensor, n: int) -> Tensor:
    return torch.ops.ops_multimodal_fusion._polygamma_derivative.default(x, n + 1)


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    x = torch.tensor([1.0, 0.5, -0.5]).to(device)
    return polygamma(x, 1), [math.pi**2 / 6, math.pi**2 / 2, math.pi**2 / 2 + 4]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    kernel = native.kernel("polygamma(Tensor x, int order) -> Tensor")
    operators = [
        elementwise(
            f"{name}(Tensor x, int n) -> Tensor",
            function=function,
            native=native,
            kernel=kernel,
            order=order,
            portable=torch.Tensor.polygamma,
            slope=_next_order,
        )
        for name, function, order in [
            ("polygamma", polygamma, _low_order),
            ("polygamma_any", polygamma_any, _any_order),
            ("_polygamma_derivative", None, _derivative_order),
        ]
    ]
    return Plugin(
        api=1,
        self_test=_self_test,
        native=native,
        operators=operators,
        routes=routes(native, _MAX_ORDER),
    )

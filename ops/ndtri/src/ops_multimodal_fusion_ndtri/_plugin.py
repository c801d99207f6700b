import math

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Plugin, elementwise, hookimpl

from ._routes import routes


def ndtri(x: Tensor) -> Tensor:
    """The standard normal quantile of each element: the y with Φ(y) = x.

    Gives -inf at 0, +inf at 1 and NaN outside [0, 1]. Integers promote to the default float type.
    """
    return torch.ops.ops_multimodal_fusion.ndtri.default(x)


def _derivative(x: Tensor) -> Tensor:
    return torch.ops.ops_multimodal_fusion._ndtri_derivative.default(x)


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    quantiles = [-9.0, -1.0, 0.5]
    p = [math.erfc(-y / math.sqrt(2)) / 2 for y in quantiles]
    return ndtri(torch.tensor(p).to(device)), quantiles


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    kernel = native.kernel("ndtri(Tensor x, int order) -> Tensor")
    value = elementwise(
        "ndtri(Tensor x) -> Tensor",
        function=ndtri,
        native=native,
        kernel=kernel,
        portable=torch.special.ndtri,
        slope=_derivative,
    )
    derivative = elementwise(
        "_ndtri_derivative(Tensor x) -> Tensor",
        native=native,
        kernel=kernel,
        order=lambda: 1,
        portable=lambda x: math.sqrt(math.tau) * (torch.special.ndtri(x).square() / 2).exp(),
        # y'' = y y'^2, which closes the rule for every higher order.
        slope=lambda x: ndtri(x) * (first := _derivative(x)) * first,
    )
    return Plugin(
        api=1,
        self_test=_self_test,
        native=native,
        operators=[value, derivative],
        routes=routes(native),
    )

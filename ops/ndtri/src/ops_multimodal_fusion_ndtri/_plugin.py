import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Plugin, elementwise, hookimpl

from ._routes import routes


def ndtri(x: Tensor) -> Tensor:
    """The standard normal quantile of each element: the y with Φ(y) = x.

    Gives -inf at 0, +inf at 1 and NaN outside [0, 1]. Integers promote to the default float type.
    """
    return torch.ops.ops_multimodal_fusion.ndtri.default(x)


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    operator = elementwise(
        "ndtri(Tensor x) -> Tensor",
        function=ndtri,
        native=native,
        kernel=native.kernel("ndtri(Tensor x, int order) -> Tensor"),
        portable=torch.special.ndtri,
    )
    return Plugin(api=1, native=native, operators=[operator], routes=routes(native))

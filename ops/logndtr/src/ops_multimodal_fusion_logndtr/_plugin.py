import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Plugin, elementwise, hookimpl

from ._routes import routes


def logndtr(x: Tensor) -> Tensor:
    """The logarithm of the standard normal CDF of each element, accurate in both tails.

    Gives -inf at -inf and 0 at +inf. Integers promote to the default float type.
    """
    return torch.ops.ops_multimodal_fusion.logndtr.default(x)


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    operator = elementwise(
        "logndtr(Tensor x) -> Tensor",
        function=logndtr,
        native=native,
        kernel=native.kernel("logndtr(Tensor x, int order) -> Tensor"),
        portable=torch.special.log_ndtr,
    )
    return Plugin(api=1, native=native, operators=[operator], routes=routes(native))

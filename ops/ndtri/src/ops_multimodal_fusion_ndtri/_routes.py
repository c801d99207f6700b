"""What `override()` sends to this plugin."""

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route, serves_elementwise


def routes(native: Native) -> list[Route]:
    def compute(x: Tensor) -> Tensor | None:
        if not serves_elementwise(native, x):
            return None
        return torch.ops.ops_multimodal_fusion.ndtri.default(x)

    return [Route(aten="special_ndtri", compute=compute, own_derivative=True)]

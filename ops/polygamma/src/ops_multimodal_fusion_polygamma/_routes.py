"""What `override()` sends to this plugin."""

from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route, serves_elementwise


def routes(native: Native, max_order: int) -> list[Route]:
    def compute(n: int, x: Tensor) -> Tensor | None:
        if not (0 <= n <= max_order and serves_elementwise(native, x)):
            return None
        return torch.ops.ops_multimodal_fusion.polygamma_any.default(x, n)

    return [
        Route(aten="polygamma", compute=compute, own_derivative=True),
        Route(aten="digamma", compute=partial(compute, 0), own_derivative=True),
    ]

"""What `override()` sends to this plugin."""

from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Route, serves_elementwise


def routes(native: Native, *, max_cpu_order: int, max_npu_order: int) -> list[Route]:
    def compute(n: int, x: Tensor) -> Tensor | None:
        limit = max_cpu_order if x.is_cpu else max_npu_order
        if not (0 <= n <= limit and serves_elementwise(native, x)):
            return None
        return torch.ops.ops_multimodal_fusion.polygamma_any.default(x, n)

    return [
        Route(aten="polygamma", compute=compute),
        Route(aten="digamma", compute=partial(compute, 0)),
    ]

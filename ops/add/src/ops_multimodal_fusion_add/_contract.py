"""add's benchmark input. It has no error bound: results are bit-equal to torch's."""

import torch

from ops_multimodal_fusion.testing import Benchmark, Function

from . import add

FUNCTIONS: list[Function] = []
BENCHMARKS = [
    Benchmark(
        name="add",
        ours=add,
        torch=torch.add,
        inputs=lambda dtype: (torch.randn(1 << 20).to(dtype), torch.randn(1 << 20).to(dtype)),
    )
]

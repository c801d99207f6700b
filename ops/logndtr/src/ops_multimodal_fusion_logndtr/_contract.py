"""logndtr's error bounds, references and benchmark input."""

import mpmath as mp
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function

from . import logndtr

_FAR = 1e12  # past this, the first term of the asymptotic series is exact to 40 digits


def _exact(x: mp.mpf) -> mp.mpf:
    if abs(x) > _FAR:
        return mp.mpf(0) if x > 0 else -x * x / 2 - mp.log(-x * mp.sqrt(2 * mp.pi))
    return mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x))


def _ordinary(count: int) -> Tensor:
    return torch.randn(count, dtype=torch.float64) * 3 - 1


def _tails(count: int) -> Tensor:
    spread = torch.rand(count, dtype=torch.float64)
    return torch.where(torch.rand(count) < 0.5, -5 * 200**spread, 5 * 8**spread)


VALUE = Function(
    name="logndtr",
    ours=logndtr,
    torch=torch.special.log_ndtr,
    exact=_exact,
    reference=scipy.special.log_ndtr,
    bound=lambda x, device: {"cpu": 6, "npu": 12}[device],
    draw=_ordinary,
    draw_hard=_tails,
    vector_calls=("logndtr::Value", 60),
)
FUNCTIONS = [VALUE]
BENCHMARKS = [
    Benchmark(
        name="logndtr",
        ours=logndtr,
        torch=torch.special.log_ndtr,
        inputs=lambda dtype: (_ordinary(1 << 20).to(dtype),),
    )
]

"""svd's error bound, how it is measured, and the benchmark cases."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function

from . import nearest_rotation, svd, svdvals


def bound(a: Tensor) -> float:
    """The most that any of `errors` may be, on every device."""
    return 10 * max(a.shape[-2:]) * torch.finfo(a.dtype).eps


def errors(a: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> dict[str, float]:
    """The worst of each measure over a batch, in max norms. S is judged by LAPACK in float64."""
    wide = torch.promote_types(a.dtype, torch.float64)
    a, u, vh = (x.cpu().to(wide) for x in (a, u, vh))
    size = a.abs().amax((-2, -1), keepdim=True)
    size = size.where(size > 0, 1)
    a, s = a / size, s.cpu().double() / size[..., 0]
    rank = s.shape[-1]
    exact = torch.linalg.svdvals(a)
    residuals = {
        "reconstruction": a - u[..., :rank] * s[..., None, :] @ vh[..., :rank, :],
        "U": u.mH @ u - torch.eye(u.shape[-1]),
        "Vh": vh @ vh.mH - torch.eye(vh.shape[-2]),
        "S": (s - exact) / exact[..., :1].clamp(min=1),
    }
    return {name: residual.abs().max().item() for name, residual in residuals.items()}


def _gaussian(*shape: int) -> Callable[[torch.dtype], tuple[Tensor, ...]]:
    return lambda dtype: (torch.randn(shape, dtype=torch.float64).to(dtype),)


def _rotation_by_torch(a: Tensor) -> Tensor:
    u, _, vh = torch.linalg.svd(a)
    signs = torch.ones_like(a[..., :1, :])
    signs[..., 0, -1] = torch.linalg.det(u.detach() @ vh.detach()).sign()
    return (u * signs) @ vh


def _forward_and_backward(f: Callable[[Tensor], Tensor], a: Tensor, gradient: Tensor) -> Tensor:
    a = a.detach().requires_grad_()
    return torch.autograd.grad(f(a), a, gradient)[0]


_SHAPES = [
    (100000, 3, 3),
    (10000, 4, 4),
    (2000, 8, 8),
    (1000, 16, 16),
    (1000, 32, 32),
    (8716, 3, 2),
    (1000, 60, 3),
    (8, 2000, 9),
]

FUNCTIONS: list[Function] = []
BENCHMARKS = [
    *(
        Benchmark(
            name=f"svd {shape}",
            ours=partial(svd, full_matrices=False),
            torch=partial(torch.linalg.svd, full_matrices=False),
            inputs=_gaussian(*shape),
        )
        for shape in _SHAPES
    ),
    Benchmark(
        name="svdvals (100000, 3, 3)",
        ours=svdvals,
        torch=torch.linalg.svdvals,
        inputs=_gaussian(100000, 3, 3),
    ),
    Benchmark(
        name="nearest_rotation + backward",
        ours=partial(_forward_and_backward, nearest_rotation),
        torch=partial(_forward_and_backward, _rotation_by_torch),
        inputs=lambda dtype: _gaussian(2, 100000, 3, 3)(dtype)[0].unbind(),
    ),
]

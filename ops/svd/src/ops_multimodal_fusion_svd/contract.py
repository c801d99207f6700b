"""svd's error bound, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import nearest_rotation, svd, svdvals
from ._declared import LIMITS


def bound(a: Tensor) -> float:
    """The most that any of `errors` may be, on every device."""
    return 10 * max(a.shape[-2:]) * torch.finfo(a.dtype).eps


def relative_bound(a: Tensor) -> float:
    """Jacobi's error in each singular value of a well-conditioned matrix with scaled lines."""
    return 100 * torch.finfo(a.dtype).eps


def is_jacobi(a: Tensor, device: str, full_matrices: bool = False) -> bool:
    """The README's rule."""
    rank, side = sorted(a.shape[-2:])
    if a.is_complex():
        return a.dtype is torch.complex128 and side <= LIMITS["max_complex_side"]
    if device == "npu" and a.dtype is not torch.float64:
        is_long = side <= LIMITS["max_npu_long_side"] and rank <= LIMITS["max_npu_short_side"]
        return side <= LIMITS["max_npu_side"] or (is_long and not full_matrices)
    order = LIMITS["max_double_order" if a.dtype is torch.float64 else "max_order"]
    return rank <= order and rank * side <= LIMITS["max_jacobi_entries"]


def errors(a: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> dict[str, Tensor]:
    """Each measure, for each matrix of a batch, in max norms. S is judged by LAPACK in float64.

    Jacobi's reconstruction is relative to the largest entry. That of any other solver is relative
    to the largest singular value, which is up to sqrt(m n) times as large.
    """
    jacobi = is_jacobi(a, u.device.type, full_matrices=u.shape[-1] != vh.shape[-2])
    wide = torch.promote_types(a.dtype, torch.float64)
    a, u, vh = (x.cpu().to(wide) for x in (a, u, vh))
    size = a.abs().amax((-2, -1), keepdim=True)
    size = size.where(size > 0, 1)
    a, s = a / size, s.cpu().double() / size[..., 0]
    rank = s.shape[-1]
    exact = torch.linalg.svdvals(a)
    largest = exact[..., :1].clamp(min=1)
    left_over = a - u[..., :rank] * s[..., None, :] @ vh[..., :rank, :]
    residuals = {
        "reconstruction": left_over if jacobi else left_over / largest[..., None],
        "U": u.mH @ u - torch.eye(u.shape[-1]),
        "Vh": vh @ vh.mH - torch.eye(vh.shape[-2]),
        "S": ((s - exact) / largest).unsqueeze(-1),
    }
    return {name: residual.abs().amax((-2, -1)) for name, residual in residuals.items()}


def _gaussian(m: int, n: int) -> Callable[[int], tuple[Tensor, ...]]:
    return lambda batch: (torch.randn(batch, m, n, dtype=torch.float64),)


def _rotation_by_torch(a: Tensor) -> Tensor:
    u, _, vh = torch.linalg.svd(a)
    signs = torch.ones_like(a[..., :1, :])
    signs[..., 0, -1] = torch.linalg.det(u.detach() @ vh.detach()).sign()
    return (u * signs) @ vh


def _case(batch: int, m: int, n: int, over_torch: float | None = None, **fields: Any) -> Benchmark:
    shared: dict[str, Any] = {
        "name": f"svd {m}x{n}",
        "ours": partial(svd, full_matrices=False),
        "torch": partial(torch.linalg.svd, full_matrices=False),
        "scipy": partial(np.linalg.svd, full_matrices=False),
        "jax": lambda jax, a: jax.numpy.linalg.svd(a, full_matrices=False),
        "draw": _gaussian(m, n),
        "size": batch,
        "other_sizes": (64,) if batch > 64 else (),
        "over_torch": {"float32": over_torch, "float64": over_torch / 2} if over_torch else {},
        "batches_over_torch": 0.9,
    }
    return Benchmark(**shared | fields)


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["linalg.svd", "linalg.svdvals", "svd"])
BENCHMARKS = [
    _case(100000, 3, 3, 100, sweep=True, two_threads=1.6),
    _case(10000, 4, 4, 25),
    _case(2000, 8, 8, 12, two_threads=1.7),
    _case(1000, 16, 16, 5, sweep=True, two_threads=1.6),
    replace(_case(1000, 32, 32), over_torch={"float32": 2}),  # float64 is LAPACK's
    _case(64, 64, 64),
    _case(8, 256, 256),
    _case(8716, 3, 2),
    _case(1000, 60, 3, 6),
    _case(8, 2000, 9),
    _case(64, 4, 2, call_cost=(torch.special.ndtri, 5)),
    _case(
        100000,
        3,
        3,
        name="svdvals 3x3",
        ours=svdvals,
        torch=torch.linalg.svdvals,
        scipy=partial(np.linalg.svd, compute_uv=False),
        jax=lambda jax, a: jax.numpy.linalg.svdvals(a),
    ),
    Benchmark(
        name="nearest_rotation 3x3",
        ours=nearest_rotation,
        torch=_rotation_by_torch,
        draw=_gaussian(3, 3),
        size=100000,
        backward_over_torch={"float32": 8},
    ),
]


def _routed(n: int, size: int = 1, name: str = "", **targets: Any) -> Routed:
    name = f"torch.linalg.svd {n}x{n}{name}"
    return Routed(name=name, torch=torch.linalg.svd, draw=_gaussian(n, n), size=size, **targets)


ROUTED = [
    *(_routed(n, over_torch=0.9) for n in (2, 3, 4, 6, 8, 12, 16, 24, 32)),
    _routed(3, 100000, ", a batch", compiled_cost=1.3),
    _routed(33, name=", fallback"),
]


def demo() -> Jobs:
    """Low-rank denoising of 1,797 handwritten digits, 8 x 8 each."""
    from sklearn.datasets import load_digits

    images = torch.tensor(load_digits().images, dtype=torch.float32)
    noisy = images + torch.randn_like(images)

    def shrink_singular_values(factor: Callable[[Tensor], tuple[Tensor, ...]]) -> Tensor:
        u, s, vh = factor(noisy)
        return u * (s - 2).relu()[:, None] @ vh

    return partial(shrink_singular_values, svd), partial(shrink_singular_values, torch.linalg.svd)

"""The error bound of qr and lstsq, how it is measured, the benchmark cases and the demo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import lstsq, qr


def bound(a: Tensor) -> float:
    """The most that `qr_error` and `lstsq_error` may be, on every device."""
    return 10 * max(a.shape[-2:]) * torch.finfo(a.dtype).eps


def _wide(*tensors: Tensor) -> list[Any]:
    """Long doubles have the range for products of any entries."""
    return [x.cpu().double().numpy().astype(np.longdouble) for x in tensors]


def _worst(errors: Any, sizes: Any) -> Tensor:
    """Of any column, by 1-norms."""
    shares = np.abs(errors).sum(-2) / np.where(sizes > 0, sizes, 1)
    return torch.tensor(shares.max(-1).astype(float))


def qr_error(a: Tensor, q: Tensor, r: Tensor) -> Tensor:
    """Each matrix's ‖I - QᵀQ‖, or if greater its worst ‖a - Q R‖ / ‖a‖ of any column.

    That is at least what LAPACK's tests measure, and judges a small column by its own size. A
    column counts as no smaller than the least normal number.
    """
    wide_a, wide_q, wide_r = _wide(a, q, r)
    sizes = np.maximum(np.abs(wide_a).sum(-2), torch.finfo(a.dtype).tiny)
    skew = np.eye(q.shape[-1]) - wide_q.swapaxes(-1, -2) @ wide_q
    return _worst(wide_a - wide_q @ wide_r, sizes).maximum(_worst(skew, np.ones(1)))


def lstsq_error(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """Each problem's worst ‖aᵀ(b - a x)‖ / (‖aᵀ‖ (‖a‖ ‖x‖ + ‖b‖)) of any column."""
    wide_a, wide_b, wide_x = _wide(a, b, x)
    of_a, of_transpose = (np.abs(wide_a).sum(dim).max(-1, keepdims=True) for dim in (-2, -1))
    sizes = of_transpose * (of_a * np.abs(wide_x).sum(-2) + np.abs(wide_b).sum(-2))
    return _worst(wide_a.swapaxes(-1, -2) @ (wide_b - wide_a @ wide_x), sizes)


def _gaussian(*shapes: tuple[int, ...]) -> Callable[[int], tuple[Tensor, ...]]:
    return lambda batch: tuple(torch.randn(batch, *shape, dtype=torch.float64) for shape in shapes)


def _torchs_solution(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.lstsq(a, b).solution


def _targets(over_torch: float | None) -> dict[str, float]:
    return {"float32": over_torch, "float64": over_torch / 2} if over_torch else {}


def _qr_case(batch: int, m: int, n: int, over_torch: float | None) -> Benchmark:
    return Benchmark(
        name=f"qr {m}x{n}",
        ours=qr,
        torch=torch.linalg.qr,
        scipy=np.linalg.qr,
        jax=lambda jax, a: jax.numpy.linalg.qr(a),
        draw=_gaussian((m, n)),
        size=batch,
        over_torch=_targets(over_torch),
    )


def _lstsq_case(batch: int, m: int, n: int, over_torch: float | None) -> Benchmark:
    return Benchmark(
        name=f"lstsq {m}x{n}",
        ours=lstsq,
        torch=_torchs_solution,
        jax=lambda jax, a, b: jax.vmap(jax.numpy.linalg.lstsq)(a, b)[0],
        draw=_gaussian((m, n), (m,)),
        size=batch,
        over_torch=_targets(over_torch),
    )


FUNCTIONS: list[Function] = []
OPINFO = dict.fromkeys(["linalg.qr", "linalg.lstsq"])
BENCHMARKS = [
    _qr_case(100_000, 3, 3, None),
    _qr_case(10_000, 16, 8, 6),
    _qr_case(200, 300, 32, 1.5),
    _lstsq_case(10_000, 28, 4, 8),
    _lstsq_case(200, 300, 32, 1.2),
]
ROUTED = [
    Routed(name=f"torch.linalg.{name} {m}x{n}", torch=call, draw=draw, size=1, over_torch=0.9)
    for m, n in [(3, 3), (24, 24), (300, 32), (70, 70)]
    for name, call, draw in [
        ("qr", torch.linalg.qr, _gaussian((m, n))),
        ("lstsq", _torchs_solution, _gaussian((m, n), (m,))),
    ]
]


def demo() -> Jobs:
    """A quadratic surface through each of 30,000 patches of a photograph, weighted by likeness."""
    from sklearn.datasets import load_sample_image

    image = torch.tensor(load_sample_image("china.jpg"), dtype=torch.float32).mean(-1) / 255
    patches = image.unfold(0, 5, 3).unfold(1, 5, 3).reshape(-1, 25)
    u, v = torch.cartesian_prod(*[torch.linspace(-1, 1, 5)] * 2).unbind(-1)
    weights = 1 / (1 + 10 * (patches - patches[:, 12:13]).square())
    a = weights[..., None] * torch.stack([torch.ones(25), u, v, u * u, u * v, v * v], -1)
    return partial(lstsq, a, weights * patches), partial(_torchs_solution, a, weights * patches)

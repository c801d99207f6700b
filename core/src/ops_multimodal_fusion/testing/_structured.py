"""Matrices as people have them: with structure, in mixed units, and at any scale."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

Shape = tuple[int, int, int]  # count, rows, columns
Form = Literal["general", "symmetric", "definite"]
_normal = partial(torch.randn, dtype=torch.float64)
_uniform = partial(torch.rand, dtype=torch.float64)


def _ten_to(low: float, high: float, count: int) -> Tensor:
    return 10 ** (low + (high - low) * _uniform(count, 1, 1))


def _shuffled(a: Tensor, dim: int) -> Tensor:
    order = torch.rand(len(a), a.shape[dim]).argsort(-1)
    return a.take_along_dim(order[:, :, None] if dim == -2 else order[:, None], dim)


def _diagonal(shape: Shape) -> Tensor:
    return torch.eye(*shape[1:]) * (0.5 + 2.5 * _uniform(shape)) * _normal(shape).sign()


def _nearly_diagonal(shape: Shape) -> Tensor:
    return _diagonal(shape) + _normal(shape) * _ten_to(-20, -2, shape[0])


def _triangular(shape: Shape) -> Tensor:
    a = _normal(shape) + _diagonal(shape)
    return torch.where(torch.rand(shape[0], 1, 1) < 0.5, a.triu(), a.tril())


def _sparse(shape: Shape) -> Tensor:
    beside = _normal(shape) * (torch.rand(shape) < 1.5 / max(shape[1:]))
    return beside + _diagonal(shape) * (torch.rand(shape) < 0.9)


def _integers(shape: Shape) -> Tensor:
    return (_normal(shape) * _ten_to(0, 1.3, shape[0])).round()


def _singular_integers(shape: Shape) -> Tensor:
    count, m, n = shape
    rank = min(m, n) - 1 - (torch.rand(count, 1, 1) ** 4 * min(m, n)).floor()
    left, right = (torch.randint(-4, 5, (count, *sides)).double() for sides in [(m, n), (n, n)])
    return left * (torch.arange(n) < rank) @ right


def _repeated_line(dim: int, shape: Shape) -> Tensor:
    a = _normal(shape)
    a.select(dim, 0).copy_(a.select(dim, -1))
    return _shuffled(a, dim)


def _low_rank(shape: Shape) -> Tensor:
    """Singular but for rounding."""
    count, m, n = shape
    rank = max(min(m, n) - 1, 1)
    return _normal(count, m, rank) @ _normal(count, rank, n)


def _kernel(shape: Shape) -> Tensor:
    """Gaussian, from so wide that all entries are near 1 to so narrow that most underflow."""
    count, m, n = shape
    points = _normal(count, max(m, n), 2) * _ten_to(-1, 1.3, count)
    others = points + _normal(points.shape) * (torch.rand(count, 1, 1) < 0.5)
    return (-torch.cdist(points[:, :m], others[:, :n]).square()).exp()


KINDS: dict[str, Callable[[Shape], Tensor]] = {
    "dense": _normal,
    "nearly diagonal": _nearly_diagonal,
    "triangular": _triangular,
    "sparse": _sparse,
    "permuted": lambda shape: _shuffled(_nearly_diagonal(shape), -2),
    "integer": _integers,
    "singular integer": _singular_integers,
    "repeated row": partial(_repeated_line, -2),
    "repeated column": partial(_repeated_line, -1),
    "low rank": _low_rank,
    "kernel": _kernel,
    "softmax": lambda shape: (_normal(shape) * _ten_to(0, 1.8, shape[0])).softmax(-1),
}
SINGULAR_KINDS = ("singular integer", "repeated row", "repeated column")


def exponents_of(dtype: torch.dtype) -> range:
    """Of every power of two that the type holds."""
    limits = torch.finfo(dtype)
    return range(round(math.log2(limits.tiny * limits.eps)), math.frexp(limits.max)[1])


def _units(count: int, n: int, dtype: torch.dtype) -> Tensor:
    """Exponents for n lines: in half the matrices all 0, or else falling, rising or in no order."""
    widest = exponents_of(dtype).stop
    spreads = torch.tensor([0, 0, 0, 0, 0, 7, 14, 30, widest / 2, widest])
    steps = (torch.rand(count, n) * -spreads[torch.randint(len(spreads), (count, 1))]).round()
    rising = steps.sort().values
    return torch.stack([steps, rising, rising.flip(-1)])[torch.randint(3, (count,)), range(count)]


def structured(
    kind: str, exponents: Tensor, m: int, n: int, dtype: torch.dtype, form: Form = "general"
) -> Tensor:
    """One matrix of that kind for each exponent, which becomes that of its largest entry.

    Three in four are graded by rows, columns or both, by powers of two. If the form is "symmetric"
    half of them are Gram matrices, and if it is "definite" all are, so some are only semidefinite.
    """
    count = len(exponents)
    a, rows = KINDS[kind]((count, m, n)), _units(count, m, dtype)
    if form == "general":
        columns = _units(count, n, dtype)
    else:
        is_gram = torch.rand(count, 1, 1) < (1 if form == "definite" else 0.5)
        a = torch.where(is_gram, a @ a.mT, a + a.mT)
        a, columns = a.tril() + a.tril(-1).mT, rows
    mantissas, own = a.frexp()
    own = own + rows[:, :, None].int() + columns[:, None].int()
    top = own.masked_fill(a == 0, -(10**4)).amax((-2, -1), keepdim=True)
    powers = (own - top + exponents[:, None, None]).clamp(max=1023).double().exp2()
    return (
        (mantissas.to(dtype) * 2 * powers)
        .clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max)
        .to(dtype)
    )

"""For testing the derivatives of a decomposition where its values tie."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.func import grad, jacfwd, jacrev

from ._matrix_case import with_singular_values

Loss = Callable[[Tensor], Tensor]


def once(loss: Loss) -> Loss:
    """A gradient that cannot be differentiated again, which a kernel may therefore compute."""

    def gradient(a: Tensor) -> Tensor:
        a = a.detach().requires_grad_()
        return torch.autograd.grad(loss(a), a)[0]

    return gradient


def _composed(outer: Any, inner: Any) -> Callable[[Loss], Loss]:
    return lambda loss: outer(inner(loss))


REVERSE = [once, grad]
FIRST_ORDER = [*REVERSE, jacfwd]
SECOND_ORDER = [
    *(_composed(outer, inner) for outer in (jacrev, jacfwd) for inner in (jacrev, jacfwd)),
    lambda loss: lambda a: torch.autograd.functional.hessian(loss, a),  # type: ignore[no-untyped-call]
]


def dominant_projector(a: Tensor) -> Tensor:
    """Onto the eigenvector of the largest value. Squaring is smooth whatever other values tie."""
    for _ in range(8):
        a = a @ a
        a = a / a.diagonal().sum()
    return a


def with_a_split_tie(n: int) -> Tensor:
    """Definite float32 matrices whose two largest values are equal but for rounding."""
    values = torch.rand(200, n, dtype=torch.float64) * 0.8 + 0.1
    values[:, :2] = 1
    return with_singular_values(values * (1 + torch.rand(200, 1)), symmetric=True).float()


def placed(a: Tensor, device: str) -> Tensor:
    """`a` on the device, in a type that our kernels take there."""
    return a if device == "cpu" else a.float().to(device)


def assert_right(found: Tensor, exact: Tensor) -> None:
    eps = torch.finfo(found.dtype).eps
    tolerance = (8 if eps > 1e-4 else 500) * eps * max(exact.abs().max().item(), 1)
    torch.testing.assert_close(found.cpu().to(exact.dtype), exact, rtol=0, atol=tolerance)


def assert_right_or_nan(found: Tensor, exact: Tensor) -> None:
    found = found.cpu()
    assert_right(found.where(~found.isnan(), exact.to(found.dtype)), exact)

"""`select=`, which keeps a slice of a decomposition's values, with their vectors.

A schema has no slices, so an operator takes the *bounds* [start, stop] or [start, stop, step].
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from .._elementwise.arguments import ArgumentError
from .._host.spec import NAMESPACE, Derivative, Operator
from .matrices import product

_FAR = 2**62  # past any end, and still safe to add to in 64 bits


def bounds_of(name: str, select: slice | None) -> list[int] | None:
    """The operator's argument for the function's. `name` is the user's function."""
    if select is None:
        return None
    if not isinstance(select, slice):
        raise ArgumentError(f"{name}: select must be a slice, such as slice(1), got {select!r}")
    bounds = []
    for given, default in (select.start, 0), (select.stop, _FAR), (select.step, 1):
        if not (given is None or isinstance(given, Integral | torch.SymInt)):
            raise ArgumentError(f"{name}: select must be a slice of integers, got {select!r}")
        bounds.append(default if given is None else int(given))
    return [max(-_FAR, min(bound, _FAR)) for bound in bounds]


def check(name: str, bounds: Sequence[int] | None) -> None:
    """Raise unless `bounds` describes a slice that torch can take."""
    if bounds is None:
        return
    if len(bounds) not in (2, 3):
        raise RuntimeError(
            f"{name}: takes select as [start, stop] or [start, stop, step], got {list(bounds)}"
        )
    if len(bounds) == 3 and bounds[2] < 1:
        raise RuntimeError(f"{name}: select must have a positive step, got {bounds[2]}")


def columns(x: Tensor, bounds: Sequence[int] | None) -> Tensor:
    """The selected part of the last dimension, as a view."""
    return x if bounds is None else x[..., slice(*bounds)]


def resolvent(
    name: str,
    constants: str,
    *,
    solve: Callable[..., Tensor],
    times: Callable[[Tensor, Tensor], Tensor],
    gradient: Callable[[Tensor, Tensor, Tensor], Tensor],
) -> Operator:
    """The operator `name(a, row, basis, b, *constants)`: how selected vectors turn to the rest.

    Let H be a Hermitian matrix that is linear in `a`, with the selected eigenvalues W in `row` and
    an invariant subspace spanned by the orthonormal `basis`. The result Y lies outside that space,
    and Y W - H Y is the part of `b` that does. Y is smooth whatever ties H has out there, and its
    derivatives are of the same form, so those of every order are right.

    `solve(b, *constants)` gives Y from a whole decomposition. `times(a, y)` is H y, and
    `gradient(a, z, y)` is that of Re⟨z, H y⟩ in `a`.
    """

    def fake(*arguments: Any) -> Tensor:
        batches = [x.shape[:-2] for x in arguments if isinstance(x, Tensor)]
        return arguments[3].new_empty(*torch.broadcast_shapes(*batches), *arguments[3].shape[-2:])

    def solved(saved: tuple[Any, ...], b: Tensor) -> Tensor:
        return getattr(getattr(torch.ops, NAMESPACE), name).default(*saved[1:4], b, *saved[5:])

    def backward(saved: tuple[Any, ...], of_y: Tensor) -> tuple[Tensor, ...]:
        y, a, _, basis, b = saved[:5]
        z = solved(saved, of_y)
        of_row = -torch.real((y.conj() * z).sum(-2, keepdim=True))
        of_basis = -product(z, product(b.mH, basis)) - product(y, product(of_y.mH, basis))
        return gradient(a, z, y), of_row, of_basis, z

    def forward(saved: tuple[Any, ...], *tangents: Tensor | None) -> Tensor:
        y, _, _, basis, b = saved[:5]
        da, d_row, d_basis, db = (
            torch.zeros_like(x) if tangent is None else tangent
            for x, tangent in zip(saved[1:5], tangents, strict=False)
        )
        moved = db - y * d_row + times(da, y) - product(d_basis, product(basis.mH, b))
        return solved(saved, moved) - product(basis, product(d_basis.mH, y))

    return Operator(
        schema=f"{name}(Tensor a, Tensor row, Tensor basis, Tensor b, {constants}) -> Tensor",
        compute=lambda *arguments: fake(*arguments).copy_(solve(*arguments[3:])),
        fake=fake,
        derivative=Derivative(
            save=lambda arguments, y: (y, *arguments), backward=backward, forward=forward
        ),
        core_dims=2,
    )

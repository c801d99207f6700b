"""f(a) from a decomposition that is held constant, with the derivatives of its Taylor series.

With X = Vᴴ da V, f(a + da) = V (diag f(w) + F ∘ X + C(X, X) / 2 + ...) Vᴴ. F is the first table of
divided differences, and C(X, Y)ᵢⱼ = Σₖ f[wᵢ, wₖ, wⱼ] (Xᵢₖ Yₖⱼ + Yᵢₖ Xₖⱼ). Both terms are their own
adjoints. Parameters of f reach the result through f(w) and F.

A first derivative that may be differentiated again has terms in the change of `a`, which is zero.
Operators stand for those, so that C is computed only when a second derivative is taken.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Derivative, Operator, matrices, ties

from ._curves import ANY, LOG, SQRT, Curve, diagonal

_product, _hermitian_part = matrices.product, matrices.hermitian_part
_ours = torch.ops.ops_multimodal_fusion


def _into_basis(vectors: Tensor, x: Tensor) -> Tensor:
    return _product(_product(vectors.mH, _hermitian_part(x)), vectors)


def _out_of_basis(vectors: Tensor, x: Tensor) -> Tensor:
    return _hermitian_part(_product(_product(vectors, x), vectors.mH)).contiguous()


def _real_diagonal(x: Tensor) -> Tensor:
    return torch.real(diagonal(x))


def portable_compose(vectors: Tensor, values: Tensor) -> Tensor:
    """What the kernel `_eigh_compose` computes."""
    return _hermitian_part(vectors * values @ vectors.mH)


def portable_differentiate(vectors: Tensor, change: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """What the kernel `_eigh_differentiate` computes."""
    x = _into_basis(vectors, change)
    return _out_of_basis(vectors, x * table), _real_diagonal(x)


def _of_triples(gaps: Tensor, second: Tensor) -> Tensor:
    """f[wᵢ, wₖ, wⱼ] at (k, i, j). For x ≤ y ≤ z it is the mean of f[x, y, y] and f[y, y, z],
    weighted by the gaps, in which nothing cancels."""
    left, right = gaps.unsqueeze(-1), gaps.unsqueeze(-2)
    span = left + right
    share = (left / span).masked_fill(matrices.is_tie(span), 0.5)
    rest = (right / span).masked_fill(matrices.is_tie(span), 0.5)
    around = second.unsqueeze(-1) * share + second.unsqueeze(-2) * rest
    places = torch.arange(gaps.shape[-1], device=gaps.device, dtype=torch.float32)
    steps = places - places.unsqueeze(-1)
    is_between = steps.unsqueeze(-1) * steps.unsqueeze(-2) <= 0
    others = around.transpose(-3, -2).where(is_between.transpose(-3, -2), around.transpose(-3, -1))
    return around.where(is_between, others)


def _curvature(triples: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """C(X, Y), for Hermitian X and Y."""
    half = (triples * x.mT.unsqueeze(-1) * y.unsqueeze(-2)).sum(-3)
    return half + half.mH


def _bend(curve: Curve) -> Any:
    """The operator for C(change, x), where `change` is zero."""
    return getattr(_ours, f"_{curve.name}_bend").default


def _bend_backward(curve: Curve, saved: tuple[Any, ...], gradient: Tensor) -> tuple[Any, ...]:
    change, x, values, *samples = saved
    y, triples = _hermitian_part(gradient), _of_triples(*curve.second(values.detach(), *samples))
    if not matrices.may_be_differentiated():
        return (_curvature(triples, x, y),)
    of_x, of_values = _bend(curve)(change, y, values, *samples), _ours._eigh_end(values, change)
    return _curvature(triples, x, y) + of_values, of_x, of_values


def _bend_forward(curve: Curve, saved: tuple[Any, ...], *tangents: Tensor | None) -> Tensor:
    (change, x, values, *samples), (moved, dx) = saved, tangents[:2]
    total = torch.zeros_like(x) + _ours._eigh_end(values, change)
    if moved is not None:
        triples = _of_triples(*curve.second(values.detach(), *samples))
        total = total + _curvature(triples, moved, x)
    return total if dx is None else total + _bend(curve)(change, dx, values, *samples)


def _first_order(curve: Curve, saved: tuple[Any, ...], given: Tensor) -> tuple[Tensor, ...]:
    """X, the change of `a`, and the derivative along X, all in the basis."""
    a, values, vectors, *samples = saved
    x, change = _into_basis(vectors, given), _into_basis(vectors, _ours._eigh_change(a, values))
    bent = _bend(curve)(change, x, values, *(sample.detach() for sample in samples))
    return x, change, x * curve.first(values, *samples) + bent


def _backward(curve: Curve, saved: tuple[Any, ...], gradient: Tensor) -> tuple[Any, ...]:
    _, values, vectors, *samples = saved
    if not matrices.may_be_differentiated():
        table = curve.first(values, *samples).to(vectors.dtype)
        of_a, of_values = _ours._eigh_differentiate.default(vectors, gradient, table)
        return of_a, torch.real(of_values)
    x, change, moved = _first_order(curve, saved, gradient)
    of_first = torch.real(x * change.conj()) if curve is ANY else None
    return _out_of_basis(vectors, moved), _real_diagonal(x), None, of_first


def _forward(curve: Curve, saved: tuple[Any, ...], *tangents: Tensor | None) -> Tensor:
    (a, values, vectors, *_), (da, of_values, _, of_first, *_) = saved, tangents
    terms = [] if da is None else [_first_order(curve, saved, da)[2]]
    if of_values is not None:
        terms.append(of_values.where(ties.on_diagonal(values), 0).to(a.dtype))
    if of_first is not None:
        terms.append(_into_basis(vectors, _ours._eigh_change(a, values)) * of_first)
    return _out_of_basis(vectors, sum(terms[1:], terms[0]))


def _composed(_: Tensor, values: Tensor, vectors: Tensor, *__: Tensor) -> Tensor:
    return _ours._eigh_compose.default(vectors, values.to(vectors.dtype))


def _zeros(*tensors: Tensor) -> Tensor:
    """Like the first, with the batch that all broadcast to. Under vmap theirs differ."""
    batch = torch.broadcast_shapes(*(x.shape[:-2] for x in tensors))
    return tensors[0].new_zeros((*batch, *tensors[0].shape[-2:]))


def _refuse(*_: Any) -> Any:
    raise NotImplementedError(
        "matrix_sqrt, matrix_log and matrix_function have derivatives to second order, got a third"
    )


def _operator(head: str, names: tuple[str, ...], compute: Any, fake: Any, *rules: Any) -> Operator:
    derivative = Derivative(
        save=lambda arguments, _: arguments, backward=rules[0], forward=rules[1], by_shard=True
    )
    schema = f"{head}({', '.join(f'Tensor {name}' for name in names)}) -> Tensor"
    return Operator(schema=schema, compute=compute, fake=fake, derivative=derivative, core_dims=2)


def _change_backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Tensor]:
    return (gradient + _ours._eigh_end(saved[1], saved[0]),)


def _change_forward(saved: tuple[Any, ...], da: Tensor | None, _: Tensor | None) -> Tensor:
    return _zeros(*saved) if da is None else _zeros(*saved) + _change_backward(saved, da)[0]


OPERATORS = [
    # Zero, as a - a.detach() is.
    _operator("_eigh_change", ("a", "values"), _zeros, _zeros, _change_backward, _change_forward),
    # A row of zeros that stands for the series' missing terms.
    _operator("_eigh_end", ("values", "a"), _zeros, _zeros, _refuse, _refuse),
]
for _curve in SQRT, LOG, ANY:
    OPERATORS += [
        _operator(
            f"_{_curve.name}",
            ("a", "values", "vectors", *_curve.samples),
            _composed,
            _zeros,
            partial(_backward, _curve),
            partial(_forward, _curve),
        ),
        _operator(
            f"_{_curve.name}_bend",
            ("change", "x", "values", *_curve.samples),
            _zeros,
            _zeros,
            partial(_bend_backward, _curve),
            partial(_bend_forward, _curve),
        ),
    ]

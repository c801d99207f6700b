"""The divided differences of a function f, between all eigenvalues w of a matrix.

The first table is f[wᵢ, wⱼ], and the second f[wᵢ, wᵢ, wⱼ]. Both are limits where values tie, and
lose no digits beside a tie. Values are held as rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ops_multimodal_fusion.plugin import matrices, ties

Elementwise = Callable[[Tensor], Tensor]


class Curve(NamedTuple):
    """Both functions take the row f(w), and then the tensors that `samples` names."""

    name: str
    samples: tuple[str, ...]
    first: Callable[..., Tensor]
    second: Callable[..., tuple[Tensor, Tensor]]
    """Gives the gaps |wᵢ - wⱼ|, in any unit, and the second table."""


def batch_innermost(row: Tensor) -> Tensor:
    """torch's loops follow the layout, and are slow along a short row."""
    return row.movedim(-1, 0).contiguous().movedim(0, -1) if row.shape[-1] < 16 else row


def _gaps_of_squares(roots: Tensor) -> Tensor:
    return (roots - roots.mT).abs() * ((roots + roots.mT) / roots[..., -1:])


def _sqrt_first(_: Tensor, roots: Tensor) -> Tensor:
    roots = batch_innermost(roots)
    return (roots + roots.mT).reciprocal()


def _sqrt_second(values: Tensor, roots: Tensor) -> tuple[Tensor, Tensor]:
    first = _sqrt_first(values, roots)
    return _gaps_of_squares(roots), first * (first * -0.5 / roots.mT)


def _log_first(_: Tensor, roots: Tensor) -> Tensor:
    """In log(r) / (r - 1), the rounding of r cancels."""
    roots = batch_innermost(roots)
    low, high = roots.minimum(roots.mT), roots.maximum(roots.mT)
    ratio = (high / low).clamp(min=1 + torch.finfo(roots.dtype).eps)
    return ratio.log() / (ratio - 1) / ((low + high) * 0.5) / low


def _log_second(values: Tensor, roots: Tensor) -> tuple[Tensor, Tensor]:
    """Beside a tie, by log(wⱼ / wᵢ) = 2 atanh z, for z = (wⱼ - wᵢ) / (wⱼ + wᵢ)."""
    first, ratio = _log_first(values, roots), (roots / roots.mT).square()
    slope, z = roots.mT.reciprocal().square(), (ratio - 1) / (ratio + 1)
    series = torch.zeros_like(z)
    for k in reversed(range(14 if z.dtype is torch.float64 else 6)):
        series = series * z * z + 1 / (2 * k + 3)
    near = (1 - z) * ((1 - z) * z * series - 1) * 0.5 * slope * slope
    apart = (first - slope) / (roots - roots.mT) / (roots + roots.mT)
    return _gaps_of_squares(roots), near.where(z.abs() < 0.25, apart)


# Any other f. The quotient of differences cancels beside a tie, where Gauss's rule for the mean of
# the derivative is exact. Which of them to take is judged from the two, since f may have any scale,
# and kinks or steps.


def _gauss_rule(dtype: torch.dtype) -> list[tuple[float, float]]:
    """The nodes below 1/2, with their weights. The others are in the transposed table."""
    if dtype is not torch.float64:
        return [(0.5 - math.sqrt(1 / 12), 0.5)]
    return [
        (0.5 - math.sqrt(3 / 28 + sign * math.sqrt(1.2) / 14), 0.25 - sign * math.sqrt(30) / 72)
        for sign in (1, -1)
    ]


def _slope(f: Elementwise, x: Tensor) -> Tensor:
    y = f(x)
    if not y.requires_grad:
        return torch.zeros_like(x)
    return torch.autograd.grad(y.sum(), x, create_graph=True, materialize_grads=True)[0]


def _needs_torch_func() -> bool:
    """Autograd cannot run under a transform or the compiler, nor torch.func under a checkpoint."""
    return torch.compiler.is_compiling() or matrices.is_transformed()


def gradient_of(f: Elementwise, x: Tensor) -> Tensor:
    """Of the sum of f's results."""
    if _needs_torch_func():
        return torch.func.grad(lambda x: f(x).sum())(x)
    with torch.enable_grad():
        return _slope(f, x.requires_grad_())


def _two_derivatives(f: Elementwise, x: Tensor) -> tuple[Tensor, Tensor]:
    if _needs_torch_func():

        def summed_slopes(x: Tensor) -> tuple[Tensor, Tensor]:
            slopes = gradient_of(f, x)
            return slopes.sum(), slopes

        bends, slopes = torch.func.grad(summed_slopes, has_aux=True)(x)
        return slopes, bends
    with torch.enable_grad():
        slopes = _slope(f, x.requires_grad_())
        try:
            return slopes, _slope(lambda _: slopes, x)
        except RuntimeError:  # torch has no second derivative of f, and the first needs none
            return slopes, torch.full_like(x, torch.nan)


def _noise(values: Tensor, row: Tensor, slopes: Tensor) -> Tensor:
    """The rounding error of (f(wⱼ) - f(wᵢ)) / 2, with that of f's argument."""
    eps = torch.finfo(row.dtype).eps
    moved = (row * eps * slopes).abs()
    errors = values.abs() * eps + moved.masked_fill(~(moved < torch.inf), 0)
    return errors + errors.mT


def diagonal(table: Tensor) -> Tensor:
    """As a row."""
    if hasattr(table, "placements"):  # a DTensor, which would gather its shards for the view
        return table.masked_fill(~ties.on_diagonal(table), 0).sum(-2, keepdim=True)
    return table.diagonal(0, -2, -1).unsqueeze(-2)


def may_vary(x: Tensor) -> bool:
    """Whether a derivative may be taken through x."""
    if (x.requires_grad and torch.is_grad_enabled()) or matrices.is_transformed():
        return True
    if torch.compiler.is_dynamo_compiling():
        return forward_ad.unpack_dual(x).tangent is not None
    return matrices.may_have_tangents()


def sample(f: Elementwise, values: Tensor, row: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The samples of `ANY`. Only the first table follows the parameters of f."""
    row, values = batch_innermost(row), batch_innermost(values)
    n, limits, rule = row.shape[-1], torch.finfo(row.dtype), _gauss_rule(row.dtype)
    gaps = ties.half_gaps(row)
    # f gets its further dimension in front, so that its parameters broadcast as they did.
    nodes = [(row.mT + gaps * (2 * node)).movedim(-2, 0) for node, _ in rule]
    found = _two_derivatives(f, torch.cat(nodes) if len(nodes) > 1 else nodes[0])
    slopes, bends = (x.movedim(0, -2) for x in found)
    if not may_vary(values):
        slopes = slopes.detach()
    half = slopes[..., :n, :] * rule[0][1]
    if len(rule) > 1:
        half = half + slopes[..., n:, :] * rule[1][1]
    mean, rise = half + half.mT, ties.half_gaps(values)

    ends, size = diagonal(mean.detach()), mean.detach().abs()
    miss = (rise.detach() - mean.detach() * gaps).abs()
    agrees = miss <= _noise(values.detach(), row, ends)
    # An f such as exp(w) - 1 has more noise than its size shows. A step would miss by far more.
    is_straight = (mean.detach() - (ends + ends.mT) * 0.5).abs() < size * limits.eps ** (1 / 3)
    is_straight = is_straight & (miss < (size + bends.detach()[..., :n, :].abs()) * limits.eps**0.5)
    is_near = agrees | is_straight | matrices.is_tie(gaps)
    return mean.where(is_near, rise / gaps.masked_fill(is_near, 1)), row, bends.detach()


def _any_second(values: Tensor, first: Tensor, row: Tensor, bends: Tensor) -> tuple[Tensor, Tensor]:
    gaps, slopes, eps = ties.half_gaps(row), diagonal(first), torch.finfo(row.dtype).eps
    mean = torch.zeros_like(first)
    parts = zip(_gauss_rule(row.dtype), bends.split(row.shape[-1], -2), strict=True)
    for (node, weight), part in parts:
        mean = mean + part * (weight * (1 - node)) + part.mT * (weight * node)
    rise = (first - slopes.mT) * 0.5
    noise = _noise(values, row, slopes) / gaps.abs() + first.abs() * (8 * eps)
    is_near = ((rise - mean * gaps).abs() <= noise) | matrices.is_tie(gaps)
    return gaps.abs(), mean.where(is_near, rise / gaps)


SQRT = Curve("matrix_sqrt", ("roots",), _sqrt_first, _sqrt_second)
LOG = Curve("matrix_log", ("roots",), _log_first, _log_second)
ANY = Curve("matrix_function", ("first", "row", "bends"), lambda _, first, *__: first, _any_second)

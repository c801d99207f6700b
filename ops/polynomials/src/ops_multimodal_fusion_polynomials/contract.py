"""The error bounds, references, benchmark input and demo of the orthogonal polynomials."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import scipy.special
import torch
from torch import Tensor

import ops_multimodal_fusion_polynomials as polynomials
from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs

from . import FAMILIES
from ._reference import climb, exact


def _interval(name: str) -> tuple[float, float]:
    """Where the zeros of a low degree lie."""
    known = {"shifted": (0, 1), "hermite": (-4, 4), "laguerre": (0, 24)}
    return known.get(name.partition("_")[0], (-1, 1))


def _ordinary(name: str, count: int) -> tuple[Tensor, Tensor]:
    """The degrees lie between whole numbers, where the slope in them exists."""
    x = torch.empty(count, dtype=torch.float64).uniform_(*_interval(name))
    return x, torch.randint(9, (count,)).double() + 0.5


def _hard(name: str, count: int) -> tuple[Tensor, Tensor]:
    """At every distance from an end, on both its sides, and at higher degrees."""
    ends = torch.tensor(_interval(name), dtype=torch.float64)[torch.randint(2, (count,))]
    distance = 2 ** torch.empty(count, dtype=torch.float64).uniform_(-26, 3)
    return ends + distance * torch.randn(count), torch.randint(-2, 64, (count,)).double()


def _derivative(name: str, order: int, x: Tensor, n: Any) -> Tensor:
    return polynomials._derivative(x, n, FAMILIES.index(name), order)


def function(name: str, order: int = 0) -> Function:
    """A family, or its derivative of that order in x."""

    def bound(x: Array, n: Array, device: str) -> Array:
        return 4 * (abs(n) + 1) + 4 * climb(name, order, x, n).sensitivity

    return Function(
        name=f"{name} derivative {order}" if order else name,
        ours=partial(_derivative, name, order) if order else getattr(polynomials, name),
        torch=None if order else getattr(torch.special, name),
        exact=partial(exact, name, order),
        reference=lambda x, n: climb(name, order, x, n).value,
        bound=bound,
        bound_adds="4n for the degree n, and the error that 4 ULP of x would cause",
        cancelling=lambda x, n, device: climb(name, order, x, n).largest,
        draw=partial(_ordinary, name),
        draw_hard=partial(_hard, name),
        npu_cycles=2.2,
    )


def at_degree(whole: Function, n: int) -> Function:
    """As a function of x alone."""

    def fixed(f: Any) -> Callable[..., Any]:
        return lambda x, *device: f(x, n, *device)

    return replace(
        whole,
        name=f"{whole.name} of degree {n}",
        ours=partial(whole.ours, n=n),
        torch=whole.torch and partial(whole.torch, n=n),
        exact=fixed(whole.exact),
        reference=fixed(whole.reference),
        bound=fixed(whole.bound),
        cancelling=fixed(whole.cancelling),
        draw=lambda count: whole.draw(count)[0],
        draw_hard=lambda count: whole.draw_hard(count)[0],
    )


VALUES = {name: function(name) for name in FAMILIES}
# One for each form of the recurrence.
FORMS = [
    "hermite_polynomial_h",
    "legendre_polynomial_p",
    "shifted_chebyshev_polynomial_w",
    "laguerre_polynomial_l",
]
FUNCTIONS = [*VALUES.values(), *(function(name, 1) for name in FORMS)]


_IN_SCIPY = {
    "chebyshev_polynomial_t": scipy.special.eval_chebyt,
    "chebyshev_polynomial_u": scipy.special.eval_chebyu,
    "shifted_chebyshev_polynomial_t": scipy.special.eval_sh_chebyt,
    "shifted_chebyshev_polynomial_u": scipy.special.eval_sh_chebyu,
    "hermite_polynomial_h": scipy.special.eval_hermite,
    "hermite_polynomial_he": scipy.special.eval_hermitenorm,
    "laguerre_polynomial_l": scipy.special.eval_laguerre,
    "legendre_polynomial_p": scipy.special.eval_legendre,
}


def _benchmark(name: str) -> Benchmark:
    eighth = at_degree(VALUES[name], 8)
    # Under 8 ns an element, since it runs a recurrence there and no cosine.
    is_quick_in_torch = name.startswith(("hermite", "chebyshev")) and not name.endswith("_t")
    return Benchmark(
        name=eighth.name,
        ours=eighth.ours,
        torch=partial(getattr(torch.special, name), n=8),
        scipy=partial(_IN_SCIPY[name], 8) if name in _IN_SCIPY else None,
        draw=eighth.inputs,
        over_torch={"float32": 2, "float64": 2}
        if is_quick_in_torch
        else {"float32": 8, "float64": 3},
    )


BENCHMARKS = [*map(_benchmark, FAMILIES)]


def demo() -> Jobs:
    """Legendre moments, up to degree 15, of the 30 measurements of 569 tumours."""
    from sklearn.datasets import load_breast_cancer

    data = torch.Tensor(load_breast_cancer().data)
    x, n = 2 * data / data.amax(0) - 1, torch.arange(16.0)[:, None, None]
    return (
        lambda: polynomials.legendre_polynomial_p(x, n).mean(1),
        lambda: torch.special.legendre_polynomial_p(x, n).mean(1),
    )

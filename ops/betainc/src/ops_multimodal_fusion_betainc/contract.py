"""The beta and Student functions' error bounds, references, benchmark input and demo."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Array, Benchmark, Function, Jobs, one_of

from . import (
    _exact,
    _reference,
    _student_exact,
    _student_reference,
    betainc,
    betaincinv,
    stdtr,
    stdtrit,
)

_PRIVATE = torch.ops.ops_multimodal_fusion
_Pair = tuple[Tensor, Tensor]
_Triple = tuple[Tensor, Tensor, Tensor]


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _ordinary(count: int) -> _Triple:
    """Shapes uniform on 0.1 to 20, and x drawn from their distribution."""
    a, b = _uniform(count, 0.1, 20), _uniform(count, 0.1, 20)
    generator = np.random.default_rng(int(torch.randint(1 << 62, ())))  # torch's is being timed
    return a, b, torch.from_numpy(generator.beta(a.numpy(), b.numpy()))


def _hard(count: int, reach: float = 20) -> _Triple:
    """Shapes out to 2^±reach, and x about the mean, in both tails and where methods meet."""

    def shape() -> Tensor:
        halves = _uniform(count, 1, 12).floor() / 2
        wide = (2 ** _uniform(count, -reach, reach) for _ in range(2))
        return one_of(*wide, 2 ** _uniform(count, -3, 9), halves)

    a, b = shape(), shape()
    total = a + b
    deviation = (a * b / (total + 1)).sqrt() / total
    x = one_of(
        a / total + deviation * _uniform(count, -4, 4),
        a / total + deviation * _uniform(count, -15, 15),
        a / total * 2 ** _uniform(count, -4, 4),
        1.5 / (b + 6) * 2 ** _uniform(count, -1, 1),
        2 ** _uniform(count, -5, 0) * 1.5 / (b + 6) * _uniform(count, 1, 400),
        2 ** -(2 ** _uniform(count, 0, 7.2)),
    )
    x = torch.where((x > 0) & (x < 1), x, _uniform(count, 0, 1))
    kept = (torch.rand(count) < 0.5) | (x < 2**-50)
    return a.where(kept, b), b.where(kept, a), x.where(kept, 1 - x)


def _hard_probabilities(count: int) -> Tensor:
    return one_of(
        _uniform(count, 0, 1),
        2 ** -(2 ** _uniform(count, 0, 7.2)),
        2 ** -(2 ** _uniform(count, 3, 10)),
        1 - 2 ** _uniform(count, -24, 0),
        0.5 + _uniform(count, -1, 1) * 2 ** _uniform(count, -24, -1),
    )


def _hard_quantiles(count: int) -> _Triple:
    """Any p, and those of hard x. Tiny shapes have few p whose x is not 0 or 1."""
    a, b, x = _hard(count)
    return (
        a,
        b,
        one_of(
            _hard_probabilities(count),
            torch.tensor(scipy.special.betainc(a.numpy(), b.numpy(), x.numpy())),
        ),
    )


def _hard_freedom(count: int) -> Tensor:
    whole = _uniform(count, 1, 34).floor()
    return one_of(2 ** _uniform(count, -20, 40), 2 ** _uniform(count, -3, 9), whole)


def _hard_student(count: int) -> _Pair:
    """The median, both kinds of tail, and where methods meet."""
    n = _hard_freedom(count)
    size = one_of(
        2 ** _uniform(count, -60, 120),
        2 ** _uniform(count, -6, 5.3),
        n.sqrt() * 2 ** _uniform(count, -2, 2),
    )
    return n, size.copysign(_uniform(count, -3, 1))


def _as_dirichlet(a: Tensor, b: Tensor, x: Tensor) -> _Triple:
    return x, a, a + b


def _bound(cpu: float) -> Callable[[Array, Array, Array, str], Array]:
    """For shapes from 2^-20 to 2^20, at 0 and inf, and outside the domain."""

    def bound(a: Array, b: Array, x: Array, device: str) -> Array:
        beyond = [(v > 0) & (v < 2.0**-20) | (v > 2.0**20) & (v < np.inf) for v in (a, b)]
        return np.where(beyond[0] | beyond[1], np.inf, cpu * {"cpu": 1, "npu": 4}[device])

    return bound


def _for_any_freedom(cpu: float) -> Callable[[Array, Array, str], float]:
    return lambda n, other, device: cpu * {"cpu": 1, "npu": 4}[device]


VALUE = Function(
    name="betainc",
    ours=betainc,
    exact=_exact.value,
    reference=_reference.value,
    bound=_bound(16),
    logarithmic=True,
    draw=_ordinary,
    draw_hard=_hard,
    orders=1,
    npu_cycles=7.5,
)
_SLOPE = replace(VALUE, bound=_bound(64), orders=0)
DERIVATIVES = [
    replace(
        _SLOPE,
        name="betainc derivative in a",
        ours=_PRIVATE._betainc_da,
        exact=_exact.slope_in_a,
        reference=_reference.slope_in_a,
        npu_cycles=11.5,
    ),
    replace(
        _SLOPE,
        name="betainc derivative in b",
        ours=_PRIVATE._betainc_db,
        exact=_exact.slope_in_b,
        reference=_reference.slope_in_b,
        npu_cycles=11.5,
    ),
    replace(
        _SLOPE,
        name="betainc derivative in x",
        ours=_PRIVATE._betainc_dx,
        exact=_exact.density,
        reference=_reference.density,
        npu_cycles=2.2,
    ),
]
DIRICHLET_GRAD = replace(
    _SLOPE,
    name="_dirichlet_grad",
    ours=_PRIVATE._dirichlet_grad,
    torch=torch.ops.aten._dirichlet_grad,
    exact=_exact.dirichlet_grad,
    reference=_reference.dirichlet_grad,
    bound=lambda x, alpha, total, device: _SLOPE.bound(alpha, total - alpha, x, device),
    draw=lambda count: _as_dirichlet(*_ordinary(count)),
    draw_hard=lambda count: _as_dirichlet(*_hard(count)),
    npu_cycles=10,
)
INVERSE = replace(
    VALUE,
    name="betaincinv",
    ours=betaincinv,
    exact=_exact.inverse,
    reference=_reference.inverse,
    bound=_bound(64),
    draw=lambda count: (*_ordinary(count)[:2], _uniform(count, 0, 1)),
    draw_hard=_hard_quantiles,
    npu_cycles=21,
)
STUDENT = Function(
    name="stdtr",
    ours=stdtr,
    exact=_student_exact.cdf,
    reference=_student_reference.cdf,
    bound=_for_any_freedom(16),
    logarithmic=True,
    draw=lambda count: (_uniform(count, 1, 40), 2 * torch.randn(count, dtype=torch.float64)),
    draw_hard=_hard_student,
    orders=1,
    npu_cycles=9.7,
)
STUDENT_INVERSE = replace(
    STUDENT,
    name="stdtrit",
    ours=stdtrit,
    exact=_student_exact.quantile,
    reference=_student_reference.quantile,
    bound=_for_any_freedom(64),
    draw=lambda count: (_uniform(count, 1, 40), _uniform(count, 0, 1)),
    draw_hard=lambda count: (_hard_freedom(count), _hard_probabilities(count)),
    npu_cycles=25.5,
)


def _slope_of(function: Function, place: str, formula: str, npu_cycles: float) -> Function:
    """`formula` is its name among both the exact functions and the references."""
    of_beta = function is INVERSE
    return replace(
        function,
        name=f"{function.name} derivative in {place}",
        ours=getattr(_PRIVATE, f"_{function.name}_d{place}"),
        exact=getattr(_exact if of_beta else _student_exact, formula),
        reference=getattr(_reference if of_beta else _student_reference, formula),
        bound=_bound(64) if of_beta else _for_any_freedom(64),
        orders=0,
        npu_cycles=npu_cycles,
    )


RELATIVES = [INVERSE, STUDENT, STUDENT_INVERSE]
RELATIVES_DERIVATIVES = [
    _slope_of(INVERSE, "a", "inverse_slope_in_a", 29.5),
    _slope_of(INVERSE, "b", "inverse_slope_in_b", 29.5),
    _slope_of(INVERSE, "p", "inverse_slope_in_p", 22.5),
    _slope_of(STUDENT, "df", "cdf_slope", 14.5),
    _slope_of(STUDENT, "t", "density", 1.5),
    _slope_of(STUDENT_INVERSE, "df", "quantile_slope_in_freedom", 39),
    _slope_of(STUDENT_INVERSE, "p", "quantile_slope_in_p", 27),
]
OF_BETAINC = [VALUE, *DERIVATIVES, DIRICHLET_GRAD]
FUNCTIONS = [*OF_BETAINC, *RELATIVES, *RELATIVES_DERIVATIVES]
BENCHMARKS = [
    Benchmark(
        name=VALUE.name,
        ours=betainc,
        scipy=scipy.special.betainc,
        jax=lambda jax, a, b, x: jax.lax.betainc(a, b, x),
        draw=_ordinary,
        size=1 << 18,
        hard={"tails": _hard},
        over_scipy={"float32": 5, "float64": 1},
    ),
    Benchmark(
        name=DIRICHLET_GRAD.name,
        ours=DIRICHLET_GRAD.ours,
        torch=torch.ops.aten._dirichlet_grad,
        draw=DIRICHLET_GRAD.inputs,
        size=1 << 18,
        over_torch={"float32": 1.5, "float64": 1},
        peer_error=1e-2,
    ),
    *(
        Benchmark(
            name=function.name,
            ours=function.ours,
            scipy=getattr(scipy.special, function.name),
            draw=function.inputs,
            size=1 << 18,
            hard={"tails": partial(function.inputs, hard=True)},
            over_scipy={"float32": 5, "float64": 1},
        )
        for function in RELATIVES
    ),
]


def demo() -> Jobs:
    """Posterior chances that 64 pixels of 10 digits are inked, at 200 rates, beside SciPy."""
    from sklearn.datasets import load_digits

    pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
    members = torch.nn.functional.one_hot(digits).T.float()
    inked = members @ (pixels > 8).float()
    a, b = inked[..., None] + 0.5, (members.sum(1, keepdim=True) - inked)[..., None] + 0.5
    rates = torch.linspace(0, 1, 200)
    arrays = [v.double().numpy() for v in (a, b, rates)]  # its float32 is good to 3e-4 here
    return lambda: betainc(a, b, rates), lambda: torch.from_numpy(scipy.special.betainc(*arrays))

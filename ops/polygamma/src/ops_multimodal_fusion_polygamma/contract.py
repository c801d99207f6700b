"""polygamma's error bounds, references, benchmark inputs and demo."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import Benchmark, Function, Jobs, Routed

from . import _reference, digamma, polygamma, polygamma_any
from ._reference import Array


def _bound(n: int, x: Array, device: str) -> Array:
    tight, loose = {"cpu": (4 + 2 * n, 16 + 2 * n), "npu": (8 + 3 * n, 32 + 4 * n)}[device]
    return np.where((x > 0) & (n <= 6), tight, loose).astype(np.float64)


def _float32_bound(n: int, x: Array, device: str) -> Array:
    """Orders 2 to 6 compute in float64 lanes on the CPU."""
    return np.ones_like(x) if 2 <= n <= 6 and device == "cpu" else _bound(n, x, device)


def _uniform(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, dtype=torch.float64).uniform_(low, high)


def _ordinary(n: int, count: int) -> Tensor:
    if n > 20:  # where the result fits in float32
        return _uniform(n / 4, n * 0.7, count)
    return _uniform({0: 0.1, 1: 0.1, 2: 0.25, 3: 0.5, 4: 0.5}.get(n, 0.75), 20, count)


def _negative(count: int) -> Tensor:
    return _uniform(-20, 0, count)


def _hard(count: int) -> Tensor:
    """Negative x, the neighbourhoods of poles, half-integers and digamma's root, and both tails."""
    nudge = 10 ** _uniform(-9, 0, count) * _uniform(-1, 1, count)
    halves = (10 ** _uniform(0, 4, count)).floor() / -2
    spread = 10 ** _uniform(-6, 6, count)
    kinds = torch.stack([_negative(count), halves + nudge, 1.461632145 + nudge, spread, -spread])
    return kinds[torch.randint(len(kinds), (count,)), torch.arange(count)]


def function(n: int) -> Function:
    """The contract of order n. mpmath has no -0, so digamma's pole at -0 is judged apart."""
    return Function(
        name=f"polygamma n={n}",
        ours=partial(polygamma_any, n=n),
        torch=partial(torch.polygamma, n),
        exact=partial(_reference.exact, n),
        reference=partial(_reference.reference, n),
        bound=partial(_float32_bound, n),
        float64_bound=partial(_bound, n),
        draw=partial(_ordinary, n),
        draw_hard=_hard,
        npu_cycles=1.15 if n <= 6 else 1.5,
        cancelling=None if n % 2 else partial(_reference.cancelling, n),
        exhaustive=n <= 6,
    )


def _by_scipy(n: int, x: Array) -> Array:
    """Faster than scipy.special.polygamma, which computes both branches, in float64."""
    if n == 0:
        return scipy.special.psi(x)
    return (-1.0) ** (n + 1) * math.factorial(n) * scipy.special.zeta(x.dtype.type(n + 1), x)


def _evidential_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """A Dirichlet's expected cross-entropy, and the KL from uniform of its misleading evidence."""
    alpha = torch.nn.functional.softplus(logits) + 1
    risk = (labels * (alpha.sum(-1, keepdim=True).digamma() - alpha.digamma())).sum(-1)
    rest = labels + (1 - labels) * alpha
    total = rest.sum(-1, keepdim=True)
    spread = ((rest - 1) * (rest.digamma() - total.digamma()) - rest.lgamma()).sum(-1)
    return (risk + spread + total.lgamma().squeeze(-1) - math.lgamma(logits.shape[-1])).mean()


def _ten_classes(rows: int) -> tuple[Tensor, Tensor]:
    return torch.randn(rows, 10).double(), torch.eye(10).double()[torch.randint(10, (rows,))]


def _benchmark(n: int) -> Benchmark:
    single, double = {0: (8, 2.5), 1: (8, 1.5)}.get(n, (150, 40))
    return Benchmark.special(
        function(n),
        ours=partial(polygamma, n=n) if n else digamma,
        torch=partial(torch.polygamma, n) if n else torch.digamma,
        scipy=partial(_by_scipy, n),
        jax=lambda jax, x: jax.scipy.special.polygamma(n, x) if n else jax.lax.digamma(x),
        # Not `_hard`: from n = 2, torch takes |x| steps for a negative x.
        hard={
            "tails": lambda size: (10 ** _uniform(-4, 4, size),),
            "negative": lambda size: (_negative(size),),
        },
        over_torch={"float32": single, "float64": double},
        avx2_over_torch=single,
        backward_over_torch={"float32": 50} if n == 2 else {},
        copy_cost=None if n else 3,
    )


FUNCTIONS = [function(n) for n in (*range(9), 17)]
OPINFO = dict.fromkeys(
    ["digamma", "polygamma", "special.polygamma"], lambda n=0: (function(n), function(n + 1))
)
BENCHMARKS = [
    *map(_benchmark, range(7)),
    Benchmark(
        name="polygamma n=12",
        ours=function(12).ours,
        torch=partial(torch.polygamma, 12),
        scipy=partial(_by_scipy, 12),
        jax=lambda jax, x: jax.scipy.special.polygamma(12, x),
        draw=lambda size: (_ordinary(12, size),),
    ),
]
ROUTED = [
    Routed(
        name="torch.digamma",
        torch=torch.digamma,
        draw=lambda size: (_uniform(0, 10, size),),
        size=8,
        over_torch=1 / 1.3,
    ),
    Routed(
        name="Beta.entropy and backward",
        torch=lambda a, b: torch.distributions.Beta(a, b).entropy(),
        draw=lambda size: (_uniform(0.1, 10, size), _uniform(0.1, 10, size)),
        size=10,
        backward=True,
        over_torch=0.85,
    ),
    Routed(
        name="An evidential loss on 80 values, and backward",
        torch=_evidential_loss,
        draw=_ten_classes,
        size=8,
        backward=True,
        compiled_over_torch=0.9,
    ),
]


def demo() -> Jobs:
    """Posterior skewness of the log-odds of ink, across 1,797 handwritten digits."""
    from sklearn.datasets import load_digits

    counts = torch.tensor(load_digits().data, dtype=torch.float32)  # inked pixels, out of 16
    inked, blank = counts + 0.5, 16 - counts + 0.5  # the posterior, from Jeffreys' prior

    def skewness(psi: Callable[[Tensor, int], Tensor]) -> Tensor:
        # Under Beta(a, b), the log-odds have the cumulants psi_n(a) - (-1)^n psi_n(b).
        variance = psi(inked, 1) + psi(blank, 1)
        return (psi(inked, 2) - psi(blank, 2)) / (variance * variance.sqrt())

    return partial(skewness, polygamma), partial(skewness, Tensor.polygamma)

"""What a plugin's `contract` module declares: the lists FUNCTIONS and BENCHMARKS, and `demo`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, autograd, dtype, special

Array = NDArray[np.float64]
Jobs = tuple[Callable[[], Tensor], Callable[[], Tensor]]
"""What `demo()` returns: a real job done by us and by torch. Its docstring is the job's title."""


def contract_of(plugin: str) -> ModuleType:
    """An installed plugin's `contract` module, which `omf new` 0.1 named `_contract`."""
    current, older = (f"ops_multimodal_fusion_{plugin}.{m}" for m in ("contract", "_contract"))
    return import_module(older if find_spec(older) and not find_spec(current) else current)


@dataclass(frozen=True, kw_only=True)
class Function:
    """One real function of one tensor, and how accurate it promises to be."""

    name: str
    ours: Callable[[Tensor], Tensor]
    torch: Callable[[Tensor], Tensor]
    exact: Callable[[Any], Any]
    """In mpmath, for any input but NaN."""
    reference: Callable[[Array], Array]
    """Fast, in float64, and good enough to judge float32."""
    bound: Callable[[Array, str], Array | float]
    """The most error in float32 or float64 ULP, given x and "cpu" or "npu"."""
    draw: Callable[[int], Tensor]
    """That many ordinary inputs, in float64."""
    draw_hard: Callable[[int], Tensor]
    """That many inputs from the tails or other rare ranges, in float64."""
    cancelling: Callable[[Array, str], Array] | None = None
    """Beside a zero, the size of the terms that cancel: ULP are measured there. Elsewhere 0."""
    vector_calls: tuple[str, int] | None = None
    """The NPU formula's C++ name, and the most calls it may take per tile of ordinary float32."""
    exhaustive: bool = False
    """Whether `make accuracy` tries every float32 bit pattern, rather than a sample."""


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """One job, done by us and by our peers, and how fast it promises to be on the CPU."""

    name: str
    ours: Callable[..., Any]
    torch: Callable[..., Any]
    scipy: Callable[..., Any] | None = None
    """The same job on NumPy arrays."""
    jax: Callable[..., Any] | None = None
    """The same job, given the jax module and then its arrays."""
    draw: Callable[[int], tuple[Tensor, ...]]
    """Ordinary float64 arguments of that size: a count of elements or matrices."""
    size: int = 1 << 20
    other_sizes: tuple[int, ...] = ()
    hard: Mapping[str, Callable[[int], tuple[Tensor, ...]]] = field(default_factory=dict)
    """Like `draw`, for each kind of rare input."""
    sweep: bool = False
    """Whether to vary the type, strides and threads too, and to check how cost grows with size."""

    over_torch: Mapping[str, float] = field(default_factory=dict)
    """The least speed-up on one thread, by type's name. The targets below are for float32."""
    over_jax: float | None = None
    hard_over_torch: float | None = None
    batches_over_torch: float | None = None
    """The least speed-up at any size from 8 that takes torch over 100 µs."""
    two_threads: float | None = None
    """The least speed-up over one thread."""
    half_cost: float | None = None
    """The most time that a half type may take, as a multiple of float32's."""
    call_cost: tuple[Callable[[Tensor], Tensor], float] | None = None
    """A torch function, and the most time for 8 elements as a multiple of that function's."""

    def inputs(self, dtype: dtype) -> tuple[Tensor, ...]:
        return tuple(x.to(dtype) for x in self.draw(self.size))

    @staticmethod
    def special(function: Function, **fields: Any) -> "Benchmark":
        """A special function's case, with the sizes and targets that all of them share."""
        shared: dict[str, Any] = {
            "name": function.name,
            "ours": function.ours,
            "torch": function.torch,
            "draw": lambda size: (function.draw(size),),
            "hard": {"tails": lambda size: (function.draw_hard(size),)},
            "other_sizes": (8, 1 << 10, 1 << 14, 1 << 24),
            "sweep": True,
            "over_jax": 3,
            "hard_over_torch": 2,
            "two_threads": 1.6,
            "half_cost": 1.2,
            "call_cost": (special.ndtri, 5),
        }
        return Benchmark(**shared | fields)

    def with_backward(self, over_torch: float) -> "Benchmark":
        """This elementwise case as a training step runs it."""
        forward = self.jax

        def by_jax(jax: Any, x: Any) -> Any:
            y, backward = jax.vjp(forward and partial(forward, jax), x)
            return y, backward(jax.numpy.ones_like(y))

        return Benchmark(
            name=f"{self.name} and backward",
            ours=gradient(self.ours),
            torch=gradient(self.torch),
            jax=by_jax if forward else None,
            draw=self.draw,
            over_torch={"float32": over_torch},
        )


def gradient(f: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Forward and then backward through `f`, as a training step does."""

    def run(x: Tensor) -> Tensor:
        x = x.detach().requires_grad_()
        y = f(x)
        return autograd.grad(y, x, y.new_ones(()).expand_as(y))[0]

    return run

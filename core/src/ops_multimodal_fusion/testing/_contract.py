"""What a plugin's `contract` module declares: the lists FUNCTIONS and BENCHMARKS, and `demo`.

It may also map the names of torch's OpInfo entries that it routes, in `OPINFO`. An elementwise one
has a function of the entry's scalars, which gives the `Function` of the value and of the slope in
each input. Any other has None. `ROUTED` may list jobs to time under `override()`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, autograd, dtype, float64, random, special

Array = NDArray[np.float64]
Inputs = Tensor | tuple[Tensor, ...]
"""A tensor for each input of a function. A lone one needs no tuple."""
Jobs = tuple[Callable[[], Tensor], Callable[[], Tensor]]
"""What `demo()` returns: a real job done by us and by torch. Its docstring is the job's title."""


def contract_of(plugin: str) -> ModuleType:
    """An installed plugin's `contract` module."""
    return import_module(f"ops_multimodal_fusion_{plugin}.contract")


def as_tuple(x: Inputs) -> tuple[Tensor, ...]:
    return (x,) if isinstance(x, Tensor) else tuple(x)


@dataclass(frozen=True, kw_only=True)
class Function:
    """One real elementwise function, and how accurate it promises to be.

    `ours`, `torch`, `exact` and `reference` take one argument for each input.
    """

    name: str
    ours: Callable[..., Tensor]
    torch: Callable[..., Tensor] | None = None
    """None if torch lacks the function."""
    exact: Callable[..., Any]
    """In mpmath, for any input but NaN."""
    reference: Callable[..., Array]
    """Fast, in float64, and good enough to judge float32."""
    bound: Callable[..., Array | float]
    """The most error in float32 or float64 ULP, given each input's array and "cpu" or "npu".
    Where it is infinite nothing is promised, in the half types either."""
    float64_bound: Callable[..., Array | float] | None = None
    """Takes the place of `bound` in float64, if the two types differ."""
    bound_adds: str = ""
    """If the bound is a formula: what it adds to its least value, in words, for the manual."""
    draw: Callable[[int], Inputs]
    """That many ordinary values of each input, in float64."""
    draw_hard: Callable[[int], Inputs]
    """That many from the tails or other rare ranges, in float64."""
    logarithmic: bool = False
    """Whether `bound` counts steps of 1 + |ln r| ULP, where r is the exact value."""
    cancelling: Callable[..., Array] | None = None
    """Beside a zero, the size of the terms that cancel: ULP are measured there. Elsewhere 0.
    Takes what `bound` takes."""
    orders: int = 3
    """Every derivative up to this order exists, if any. A higher one is right or raises."""
    npu_cycles: float | None = None
    """The most that the simulated dav-3510 may take on ordinary input, over its memory floor."""
    exhaustive: bool = False
    """Whether `make accuracy` tries every float32 bit pattern, rather than a sample.
    Only for one input, and a bound that is not logarithmic."""

    @property
    def arity(self) -> int:
        with random.fork_rng(devices=[]):
            return len(as_tuple(self.draw(1)))

    def inputs(
        self, count: int, dtype: dtype = float64, device: str = "cpu", *, hard: bool = False
    ) -> tuple[Tensor, ...]:
        """What `draw` or `draw_hard` gives, always as a tuple."""
        drawn = (self.draw_hard if hard else self.draw)(count)
        return tuple(x.to(dtype).to(device) for x in as_tuple(drawn))


def _not_in_torch(*inputs: Tensor) -> Tensor:
    """`Benchmark.torch` for a job that torch cannot do."""
    raise NotImplementedError("torch has no such function")


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """One job, done by us and by our peers, and how fast it promises to be on the CPU."""

    name: str
    ours: Callable[..., Any]
    """A public function, or a `partial` of one, is also timed in `torch.ops` and with backward.
    Its first case is timed at every size and in every type."""
    torch: Callable[..., Any] = _not_in_torch
    scipy: Callable[..., Any] | None = None
    """The same job on NumPy arrays."""
    jax: Callable[..., Any] | None = None
    """The same job, given the jax module and then its arrays."""
    mkl: str | None = None
    """The same job's name in MKL's vector library, such as "J0", or in tools/bench/mkl.py."""
    peer_error: float = 1e-6
    """How far a peer's float64 results may be from ours, relatively, and still be the same job."""
    draw: Callable[[int], tuple[Tensor, ...]]
    """Ordinary float64 arguments of that size: a count of elements or matrices."""
    size: int = 1 << 20
    other_sizes: tuple[int, ...] = ()
    hard: Mapping[str, Callable[[int], tuple[Tensor, ...]]] = field(default_factory=dict)
    """Like `draw`, for each kind of rare input."""
    sweep: bool = False
    """Whether to vary the type, strides and threads one by one, and check how cost grows."""
    wrt: int | None = None
    """The input to differentiate in, if torch lacks the others' derivatives."""
    bound_by_memory: bool = False
    """Whether a peer may be as fast on large input, since both only move the bytes."""

    over_torch: Mapping[str, float] = field(default_factory=dict)
    """The least speed-up on one thread, by type's name."""
    backward_over_torch: Mapping[str, float] = field(default_factory=dict)
    """The same, for forward and backward together."""
    over_mkl: Mapping[str, float] = field(default_factory=dict)
    over_scipy: Mapping[str, float] = field(default_factory=dict)
    """The same, for a job that torch cannot do. The targets below are for float32."""
    over_jax: float | None = None
    copy_cost: float | None = None
    """The most time, as a multiple of a copy's that moves as many bytes."""
    tiny_over_torch: float | None = None
    """The least speed-up on 8 elements."""
    hard_over_torch: float | None = None
    batches_over_torch: float | None = None
    """The least speed-up at any size from 8 that takes torch over 100 µs."""
    strided_over_torch: float | None = None
    strided_over_dense: float | None = None
    """The least speed on every second element, as a share of our speed on as many dense ones."""
    largest_over_torch: float | None = None
    """At the largest size. Judged only where huge pages are on `madvise`."""
    avx2_over_torch: float | None = None
    over_avx2: float | None = None
    """The least speed-up of AVX-512 over AVX2."""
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
        """A special function's case, with the targets that all of them share."""
        shared: dict[str, Any] = {
            "name": function.name,
            "ours": function.ours,
            "torch": function.torch or _not_in_torch,
            "draw": function.inputs,
            "hard": {"tails": partial(function.inputs, hard=True)},
            "sweep": True,
            "over_jax": 3,
            "hard_over_torch": 2 if function.torch else None,
            "tiny_over_torch": 0.55 if function.torch else None,
            "two_threads": 1.6,
            "half_cost": 1.2,
            "call_cost": (special.ndtri, 5),
            "over_avx2": 1.6,
        }
        return Benchmark(**shared | fields)


@dataclass(frozen=True, kw_only=True)
class Routed:
    """A job that calls torch alone, and how fast it promises to be under `override()`."""

    name: str
    torch: Callable[..., Any]
    draw: Callable[[int], tuple[Tensor, ...]]
    size: int
    backward: bool = False
    over_torch: float | None = None
    """The least speed-up in float32 on one CPU thread."""
    compiled_cost: float | None = None
    """The most time under `torch.compile`, as a multiple of the routed eager job's."""
    compiled_over_torch: float | None = None
    """The least speed-up under `torch.compile`, over the same without the override."""


def _ones(y: Tensor) -> Tensor:
    """Dense for matrices, since torch multiplies expanded ones on a slow path."""
    return y.new_ones(y.shape) if y.dim() > 2 else y.new_ones(()).expand_as(y)


def gradient(f: Callable[..., Inputs], wrt: int | None = None) -> Callable[..., Any]:
    """Forward and then backward through `f`, as a training step does.

    Gives the gradient in the input at `wrt`, or else in all: a tuple, if there are several.
    What is differentiated is the sum of all results.
    """

    def run(*inputs: Tensor) -> Inputs:
        leaves = [x.detach().requires_grad_(wrt in (None, i)) for i, x in enumerate(inputs)]
        results = as_tuple(f(*leaves))
        ys = [y for y in results if y.requires_grad] or results  # so that autograd says why not
        wanted = [x for x in leaves if x.requires_grad]
        found = autograd.grad(ys, wanted, [_ones(y) for y in ys])
        return found if len(found) > 1 else found[0]

    return run

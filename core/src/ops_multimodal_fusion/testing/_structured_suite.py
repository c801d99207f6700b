"""The test of a solver on structured matrices: its bound, its `info`, and torch as a rival."""

import itertools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath
import pytest
import torch
from torch import Tensor

from ._structured import KINDS, Form, exponents_of, structured
from .routes import routed

Tensors = tuple[Tensor, ...]
# Relative errors. Between the two an answer is neither.
RIGHT, WRONG = 2.0**-13, 2.0**-7
# How many times CI's sample to draw. At 45, each function gets a million matrices of each type.
_ROUNDS = int(os.environ.get("OMF_MATRIX_ROUNDS", "1"))


def tensors_of(result: Any) -> Tensors:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


@dataclass(frozen=True, kw_only=True)
class StructuredCase:
    name: str
    """The operator's, which errors begin with."""
    ours: Callable[..., Any]
    torch: Callable[..., Any]
    exact: Callable[..., Any]
    """`answer` for one problem, from mpmath's matrices to one. ZeroDivisionError or ValueError says
    that there is none."""
    answer: Callable[..., Tensor] = lambda *results: results[0]
    """From the results, the part that is unique: a number, a vector or a matrix."""
    error: Callable[..., Tensor] | None = None
    """From the arguments and then the results, each problem's error as a share of the bound."""
    form: Form = "general"
    arguments: Callable[[Tensor], Tensors] = lambda a: (a,)
    shapes: tuple[tuple[int, int], ...] = ((2, 2), (3, 3), (4, 4), (7, 7), (16, 16))
    info: Callable[..., Tensor] | None = None
    """torch's, for a function that some matrices make fail."""
    must_succeed: Callable[[Tensor], Tensor] = lambda a: torch.ones(len(a), dtype=torch.bool)
    """Which matrices are too far from failing for that to be excused."""
    least_on_npu: float = 0
    """The share of a matrix's largest entry below which the NPU promises no digits."""


def _as_matrices(x: Tensor) -> Tensor:
    return x.cpu().double()[(..., *[None] * (3 - x.dim()))]


def _is_within(x: Tensor, exact: Tensor, tolerance: float, floor: float) -> Tensor:
    """Entry by entry. The size of one is the lesser of its row's and its column's largest."""
    sizes = exact.abs().nan_to_num(0, 0, 0)
    sizes = torch.minimum(sizes.amax(-1, keepdim=True), sizes.amax(-2, keepdim=True))
    return (x == exact) | ((x - exact).abs() <= sizes * tolerance + floor)


def _exponents_of_units(a: Tensor) -> Tensor:
    """Of each entry's row unit times its column unit, in which every line's largest entry is 1."""
    sizes, units = a.abs().log2(), torch.zeros_like(a)
    units += sizes.max().nan_to_num(0, 0, 0)
    for _ in range(30):
        rows, columns = ((sizes - units).amax(dim, keepdim=True) for dim in (1, 0))
        units += (rows.nan_to_num(0, 0, 0) + columns.nan_to_num(0, 0, 0)) / 2
    return units.round()


class _Trial:
    """One batch, with our answers and torch's."""

    def __init__(self, case: StructuredCase, a: Tensor, device: str) -> None:
        self.case, self.inputs, self.limits = case, case.arguments(a), torch.finfo(a.dtype)
        self.on_device = tuple(x.to(device) for x in self.inputs)
        self.results = tuple(x.cpu() for x in tensors_of(case.ours(*self.on_device)))
        self.ours = self.answer(self.results)
        self.theirs = self.torchs_answer(self.inputs)
        self.is_finite = self.ours.isfinite().all((-2, -1))
        self.least = case.least_on_npu if device == "npu" else 0

    def answer(self, results: Any) -> Tensor:
        return _as_matrices(self.case.answer(*tensors_of(results)))

    def torchs_answer(self, inputs: Tensors) -> Tensor:
        try:
            found = self.answer(self.case.torch(*inputs))
        except RuntimeError:  # LAPACK did not converge for one of them
            if len(inputs[0]) == 1:
                return torch.full_like(self.ours[:1], torch.nan)
            halves = zip(*(x.chunk(2) for x in inputs), strict=True)
            return torch.cat([self.torchs_answer(half) for half in halves])
        if self.case.info:
            found[self.case.info(*inputs) != 0] = torch.nan
        return found

    def require(self, holds: Tensor, rule: str) -> None:
        for index in (~holds).nonzero()[:1, 0]:
            given = [x[index].tolist() for x in self.inputs]
            pytest.fail(
                f"{self.case.name} breaks the rule that {rule}, in {self.limits.dtype}: for "
                f"{given} it gives {self.ours[index].tolist()}, "
                f"and torch {self.theirs[index].tolist()}"
            )

    def exact(self, index: int, wobble: float = 0, seed: int = 0) -> Tensor | None:
        """With a `wobble`, each entry first changes by up to that share of its unit."""
        generator = torch.Generator().manual_seed(seed)
        given = [x[index].double() for x in self.inputs]
        exponents = torch.cat([x[x != 0].frexp().exponent for x in given]).tolist() or [0]
        with mpmath.workprec(300 + 3 * (max(exponents) - min(exponents))):
            matrices = [mpmath.matrix(x.tolist()) for x in given]
            for matrix, x in zip(matrices, given if wobble else (), strict=False):
                least = x.abs().max() * (self.least / self.limits.eps)
                units = _exponents_of_units(x).maximum(least.log2())
                changes = torch.rand(x.shape, generator=generator) * 2 - 1
                if self.case.form != "general":
                    changes = (changes + changes.T) / 2
                for i, j in torch.ones_like(changes).nonzero().tolist():
                    matrix[i, j] += mpmath.ldexp(changes[i, j].item() * wobble, int(units[i, j]))
            try:
                found = mpmath.matrix(self.case.exact(*matrices))
            except (ZeroDivisionError, ValueError):
                return None
        return torch.tensor([[*map(float, row)] for row in found.tolist()], dtype=torch.float64)

    def check_bound(self) -> None:
        if not self.case.error:
            return
        sizes = (
            self.ours.abs().amax(-2).amin(-1)
            if self.ours.shape[-1] > 1
            else self.ours.abs().amax((-2, -1))
        )
        judged = self.is_finite & (sizes > self.limits.tiny / self.limits.eps)
        within = ~judged
        if judged.any():
            within[judged] = self.case.error(*(x[judged] for x in self.inputs + self.results)) <= 1
        self.require(within, "the error is within the bound")

    def check_failures(self, patience: int) -> None:
        """Only what `info` flags or the type cannot hold is not finite."""
        flagged = torch.zeros_like(self.is_finite)
        if info := self.case.info:
            flagged = routed(lambda: info(*self.on_device)).cpu() != 0
            self.require(~(flagged & self.is_finite), "a flagged matrix has no finite result")
            self.require(~(flagged & self.case.must_succeed(self.inputs[0])), "a sound one passes")
        explained = self.is_finite | flagged | ~self.case.must_succeed(self.inputs[0])
        for index in _some(~explained, patience):
            exact = self.exact(index)
            holds = torch.arange(len(explained)) != index
            holds |= exact is None or bool(exact.abs().max() > self.limits.max * (1 - WRONG))
            self.require(holds, "a result that fits is finite")

    def check_against_torch(self, patience: int) -> None:
        """Where torch is right or gives up, ours is not finite and wrong.

        A number that rounding the input would change is excused: either may be right by luck.
        """
        ours, theirs = self.ours, self.theirs
        suspect = ours.isfinite() & ~_is_within(ours, theirs, WRONG / 2, self.limits.tiny)
        if self.limits.bits < 64:  # LAPACK in float64 settles most
            wide = self.torchs_answer(tuple(x.double() for x in self.inputs))
            suspect &= ~_is_within(ours, wide, WRONG / 2, self.limits.tiny)
            suspect &= ~theirs.isfinite() | _is_within(theirs, wide, WRONG, self.limits.tiny)
        for index in _some(suspect.any(-1).any(-1), patience):
            others = torch.arange(len(ours)) != index
            self.require(others | (not self.is_beaten(index)), "torch is never more right")

    def is_beaten(self, index: int) -> bool:
        ours, theirs, floor = self.ours[index], self.theirs[index], self.limits.tiny
        if (exact := self.exact(index)) is None:  # rounding decides where Cholesky fails
            return self.case.form == "general" and not theirs.isfinite().all()

        def is_right(x: Tensor | None, share: float = RIGHT) -> Tensor:
            """A vector's numbers are judged one by one, and a matrix's together."""
            within = torch.tensor(x is not None and _is_within(x, exact, share, floor).tolist())
            return within if exact.shape[-1] == 1 else within.all()

        beaten = ours.isfinite() & ~_is_within(ours, exact, WRONG, floor * WRONG / RIGHT)
        beaten &= ~theirs.isfinite() | is_right(theirs)
        # Two draws can both cancel by luck. Further ones excuse only what they make plainly wrong.
        for seed, sign in itertools.product(range(8), (1, -1)):
            if beaten.any():
                wobbled = self.exact(index, sign * self.limits.eps, seed)
                beaten &= is_right(wobbled, RIGHT if seed < 2 else WRONG)
        return bool(beaten.any())


def _some(mask: Tensor, count: int) -> list[int]:
    places = mask.nonzero()[:, 0]
    return places[torch.randperm(len(places))[:count]].tolist()


class StructuredSuite:
    """Give a subclass a fixture `case` that yields each `StructuredCase`."""

    @pytest.mark.parametrize("kind", KINDS)
    def test_structured_matrices_at_every_scale(
        self, case: StructuredCase, kind: str, device: str
    ) -> None:
        for dtype in (torch.float32, torch.float64)[: 1 + (device == "cpu")]:
            every = torch.tensor(exponents_of(dtype))
            for (m, n), _ in [(shape, turn) for shape in case.shapes for turn in range(_ROUNDS)]:
                count = math.ceil((3000 if device == "cpu" else 300) / (m * n))
                exponents = every.repeat(math.ceil(count / len(every)))
                if m * n > 4:
                    exponents = exponents[torch.randperm(len(exponents))[:count]]
                trial = _Trial(case, structured(kind, exponents, m, n, dtype, case.form), device)
                patience = 40 // (m * n) if m * n <= 16 else 0
                trial.check_bound()
                trial.check_failures(patience)
                trial.check_against_torch(patience)

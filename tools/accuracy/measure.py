"""The worst error of each function, ours and torch's, and the input that gives it."""

import math
import sys
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from ops_multimodal_fusion.testing import Array, Function, contract_of, exact_error, reference_error
from ops_multimodal_fusion.testing._samples import Sample, joined, moved, picked, spread
from ops_multimodal_fusion.testing._ulp import arrays, bounds, share_of_bound

from .exhaustive import BINADES, worst_in_binade

TORCH_FROM = -1000  # torch takes a step for every integer between a negative x and 0
_AGREEMENT = 0.02  # in ULP, between the float64 reference and mpmath
_MOST_RANGES = 4  # a bound with more values than this is a formula


class Worst(NamedTuple):
    error: float
    at: tuple[float, ...]
    bound: float


def functions_of(plugin: str) -> list[Function]:
    return contract_of(plugin).FUNCTIONS


def sample(function: Function, dtype: torch.dtype, count: int) -> Sample:
    """A quarter ordinary inputs, then a quarter hard ones, then half spread over bit patterns."""
    torch.manual_seed(0)
    drawn = [function.inputs(count // 4, dtype, hard=hard) for hard in (False, True)]
    return joined(*drawn, spread(function, dtype, count // 2))


def worst_cases(function: Function, x: Sample, error: Array) -> list[Worst]:
    """The worst case under each value of the bound, tightest first, or the nearest to a formula."""
    values, bound = arrays(x), bounds(function, x)
    limits = np.unique(bound[np.isfinite(bound)])
    if len(limits) > _MOST_RANGES:
        places = [np.argmax(share_of_bound(error, bound))]
    else:
        places = [np.argmax(np.where(bound == limit, error, -1)) for limit in limits]
    return [
        Worst(float(error[i]), tuple(float(v[i]) for v in values), float(bound[i])) for i in places
    ]


def text_of(point: tuple[float, ...]) -> str:
    return ", ".join(map(repr, point))


def _confirmed(function: Function, case: Worst, device: str) -> Worst:
    if case.error == 0 or math.isinf(case.error):
        return case
    x = tuple(torch.tensor([value], dtype=torch.float32).to(device) for value in case.at)
    error = float(exact_error(function, x, function.ours(*x))[0])
    if not math.isclose(error, case.error, rel_tol=1e-6, abs_tol=_AGREEMENT):
        raise RuntimeError(
            f"{function.name}({text_of(case.at)}) is {case.error:.2f} ULP off by the float64 "
            f"reference, but {error:.2f} by mpmath"
        )
    return case._replace(error=error)


def _every_pattern(function: Function) -> tuple[Sample, Array]:
    cases = []
    for binade in range(BINADES):
        print(f"{function.name}: {binade / BINADES:.0%}", end="\r", file=sys.stderr, flush=True)
        cases.append(worst_in_binade(function, binade))
    x, error = np.array(cases).T
    return (torch.from_numpy(x).float(),), error


def float32(function: Function, count: int | None, device: str) -> list[Worst]:
    """The worst cases, on `count` points or on all."""
    if count is None:
        x, error = _every_pattern(function)
    else:
        x = moved(sample(function, torch.float32, count), device)
        error = reference_error(function, x, function.ours(*x))
    return [_confirmed(function, case, device) for case in worst_cases(function, x, error)]


def float64(function: Function, count: int) -> list[Worst]:
    x = sample(function, torch.float64, count)
    return worst_cases(function, x, exact_error(function, x, function.ours(*x)))


def half(function: Function, dtype: torch.dtype, device: str) -> list[Worst]:
    """Each input takes every value."""
    x = moved(spread(function, dtype, (function.arity + 1) << 16), device)
    return worst_cases(function, x, reference_error(function, x, function.ours(*x)))


def torch_errors(function: Function, dtype: torch.dtype, count: int) -> tuple[Sample, Array]:
    """The sample as far down as TORCH_FROM, and torch's error on it."""
    assert function.torch
    x = sample(function, dtype, count)
    x = picked(x, (torch.stack(x) >= TORCH_FROM).all(0))
    judge = exact_error if dtype is torch.float64 else reference_error
    return x, judge(function, x, function.torch(*x))


def remembering(function: Function) -> Function:
    """So that mpmath works once for ours and torch's."""
    return replace(function, exact=cache(function.exact))


def report(function: Function, cases: dict[str, list[Worst]]) -> bool:
    """Print the worst cases of each type, and return whether they all keep their bounds."""
    for dtype, found in cases.items():
        label = f"{function.name:19} {dtype:10}"
        unit = "(1 + |ln r|) ULP" if function.logarithmic and "16" not in dtype else "ULP"
        for error, at, bound in found:
            verdict = "" if error <= bound else "  BROKEN"
            print(f"{label}{error:7.2f} {unit} of {bound:<3g} at {text_of(at)}{verdict}")
    return all(case.error <= case.bound for found in cases.values() for case in found)

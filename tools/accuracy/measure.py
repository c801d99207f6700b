"""The worst error of each function, ours and torch's, and the input that gives it."""

import math
import sys
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ops_multimodal_fusion.testing import (
    Array,
    Function,
    bit_sweep,
    contract_of,
    exact_error,
    reference_error,
)

from .exhaustive import BINADES, worst_in_binade

TORCH_FROM = -1000  # torch takes a step for every integer between a negative x and 0
_AGREEMENT = 0.02  # in ULP, between the float64 reference and mpmath


class Worst(NamedTuple):
    error: float
    x: float
    bound: float


def functions_of(plugin: str) -> list[Function]:
    return contract_of(plugin).FUNCTIONS


def sample(function: Function, dtype: torch.dtype, count: int) -> Tensor:
    """A quarter ordinary inputs, then a quarter hard ones, then half spread over bit patterns."""
    torch.manual_seed(0)
    drawn = torch.cat([function.draw(count // 4), function.draw_hard(count // 4)])
    return torch.cat([drawn.to(dtype), bit_sweep(dtype, count // 2)])


def worst_cases(function: Function, x: Tensor, error: Array) -> list[Worst]:
    """The worst case under each value that the bound takes, tightest first."""
    values = x.cpu().double().numpy()
    bound = 1.0 if x.dtype.itemsize == 2 else function.bound(values, x.device.type)
    bounds = np.broadcast_to(bound, error.shape)
    places = [np.argmax(np.where(bounds == limit, error, -1)) for limit in np.unique(bounds)]
    return [Worst(float(error[i]), float(values[i]), float(bounds[i])) for i in places]


def by_binade(x: Tensor, error: Array) -> list[float]:
    """The worst error for each sign and exponent of float32, or NaN where x has none."""
    worst = np.full(BINADES, np.nan)
    np.fmax.at(worst, x.cpu().numpy().view(np.uint32) >> 23, error)
    return worst.tolist()


def _confirmed(function: Function, case: Worst, device: str) -> Worst:
    if case.error == 0 or math.isinf(case.error):
        return case
    x = torch.tensor([case.x], dtype=torch.float32).to(device)
    error = float(exact_error(function, x, function.ours(x))[0])
    if not math.isclose(error, case.error, rel_tol=1e-6, abs_tol=_AGREEMENT):
        raise RuntimeError(
            f"{function.name}({case.x!r}) is {case.error:.2f} ULP off by the float64 reference, "
            f"but {error:.2f} by mpmath"
        )
    return case._replace(error=error)


def _every_pattern(function: Function) -> tuple[Tensor, Array]:
    cases = []
    for binade in range(BINADES):
        print(f"{function.name}: {binade / BINADES:.0%}", end="\r", file=sys.stderr, flush=True)
        cases.append(worst_in_binade(function, binade))
    x, error = np.array(cases).T
    return torch.from_numpy(x).float(), error


def float32(function: Function, count: int | None, device: str) -> tuple[list[Worst], list[float]]:
    """The worst cases and the error by binade, on `count` inputs or else on every pattern."""
    if count is None:
        x, error = _every_pattern(function)
    else:
        x = sample(function, torch.float32, count).to(device)
        error = reference_error(function, x, function.ours(x))
    cases = [_confirmed(function, case, device) for case in worst_cases(function, x, error)]
    return cases, by_binade(x, error)


def float64(function: Function, count: int) -> list[Worst]:
    x = sample(function, torch.float64, count)
    return worst_cases(function, x, exact_error(function, x, function.ours(x)))


def half(function: Function, dtype: torch.dtype, device: str) -> list[Worst]:
    x = bit_sweep(dtype, 1 << 16).to(device)
    return worst_cases(function, x, reference_error(function, x, function.ours(x)))


def torch_errors(function: Function, dtype: torch.dtype, count: int) -> tuple[Tensor, Array]:
    """The sample as far down as TORCH_FROM, and torch's error on it."""
    x = sample(function, dtype, count)
    x = x[x >= TORCH_FROM]
    judge = exact_error if dtype is torch.float64 else reference_error
    return x, judge(function, x, function.torch(x))


def remembering(function: Function) -> Function:
    """So that mpmath works once for ours and torch's."""
    return replace(function, exact=cache(function.exact))


def report(name: str, cases: dict[str, list[Worst]]) -> bool:
    """Print the worst cases of each type, and return whether they all keep their bounds."""
    for dtype, found in cases.items():
        for error, x, bound in found:
            verdict = "" if error <= bound else "  BROKEN"
            print(f"{name:20}{dtype:10}{error:7.2f} ULP of {bound:<3g} at {x!r}{verdict}")
    return all(case.error <= case.bound for found in cases.values() for case in found)

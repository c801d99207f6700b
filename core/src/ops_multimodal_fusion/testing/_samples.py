"""Inputs to try a function on. Each sample is a tuple of vectors, one for each input."""

import math

import numpy as np
import torch
from torch import Tensor

from ._contract import Function

Sample = tuple[Tensor, ...]

_WORDS = {2: np.uint16, 4: np.uint32, 8: np.uint64}


def bit_sweep(dtype: torch.dtype, count: int) -> Tensor:
    """At most `count` values, evenly spread over bit patterns: every value of a half type."""
    patterns = 1 << (8 * dtype.itemsize)
    count = min(count, patterns)
    step = (patterns // count - 1) | 1  # odd, so that low bits vary too
    bits = (np.arange(count, dtype=np.uint64) * np.uint64(step)).astype(_WORDS[dtype.itemsize])
    return torch.from_numpy(bits).view(dtype)


def one_of(*choices: Tensor) -> Tensor:
    """Each element from one of the vectors, chosen at random."""
    return torch.stack(choices).gather(0, torch.randint(len(choices), (1, len(choices[0]))))[0]


def any_positive(dtype: torch.dtype, count: int) -> Tensor:
    """Random values of the type, in float64: of every size, and many at each end and near 1."""
    info = torch.finfo(dtype)
    digits, top = -math.log2(info.eps), math.log2(info.max) - 1e-6
    least = math.log2(info.tiny) - digits
    ranges = [(least, top), (least, least + digits + 5), (top - 5, top), (-4, 9)]
    ranges += [(-3 * digits, 3 * digits)] * 2
    powers = [torch.empty(count, dtype=torch.float64).uniform_(*ends) for ends in ranges]
    return (2 ** one_of(*powers, powers[0].floor(), powers[3].floor())).to(dtype).double()


def joined(*samples: Sample) -> Sample:
    return tuple(torch.cat(parts) for parts in zip(*samples, strict=True))


def picked(sample: Sample, index: Tensor | slice) -> Sample:
    return tuple(x[index] for x in sample)


def moved(sample: Sample, device: str) -> Sample:
    return tuple(x.to(device) for x in sample)


def _each_in_turn(function: Function, values: Tensor) -> Sample:
    """Each input takes all the values, beside ordinary ones in the others."""
    ordinary = function.inputs(len(values), values.dtype)
    return joined(*((*ordinary[:i], values, *ordinary[i + 1 :]) for i in range(len(ordinary))))


def spread(function: Function, dtype: torch.dtype, count: int) -> Sample:
    """At most `count` points, spread over bit patterns: of each input alone, and of all at once."""
    arity = function.arity
    if arity == 1:
        return (bit_sweep(dtype, count),)
    values = bit_sweep(dtype, max(count // (arity + 1), 1))
    together = tuple(values[torch.randperm(len(values))] for _ in range(arity))
    return joined(_each_in_turn(function, values), together)


def edges(function: Function, dtype: torch.dtype, limit: int) -> Sample:
    """The type's special values, in every combination, or in `limit` of them."""
    info, arity = torch.finfo(dtype), function.arity
    sizes = [0, info.tiny * info.eps, info.tiny, 0.5, 1 - info.eps / 2, 1, 2, info.max, math.inf]
    values = torch.tensor([*sizes, math.nan], dtype=dtype)
    values = torch.cat([values, -values])
    if arity == 1:
        return (values,)
    combined = torch.cartesian_prod(*[values] * arity)
    some = combined[torch.randperm(len(combined))[:limit]]
    return joined(_each_in_turn(function, values), some.unbind(1))


def mixed(function: Function, count: int, dtype: torch.dtype) -> Sample:
    """Ordinary, hard and special inputs, shuffled."""
    special = torch.tensor([0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan], dtype=dtype)
    pool = joined(
        function.inputs(count, dtype),
        function.inputs(count // 8, dtype, hard=True),
        _each_in_turn(function, special),
        spread(function, dtype, count // 8),
    )
    return picked(pool, torch.randperm(len(pool[0]))[:count])

"""One measure of error, defined for zero, subnormals, overflow and NaN too."""

import mpmath as mp
import numpy as np
import torch
from torch import Tensor

from ._contract import Array, Function

_WORDS = {2: np.uint16, 4: np.uint32, 8: np.uint64}


def bit_sweep(dtype: torch.dtype, count: int) -> Tensor:
    """At most `count` values, evenly spread over bit patterns: every value of a half type."""
    patterns = 1 << (8 * dtype.itemsize)
    count = min(count, patterns)
    step = (patterns // count - 1) | 1  # odd, so that low bits vary too
    bits = (np.arange(count, dtype=np.uint64) * np.uint64(step)).astype(_WORDS[dtype.itemsize])
    return torch.from_numpy(bits).view(dtype)


def _array(x: Tensor) -> Array:
    return x.detach().cpu().double().numpy().ravel()


@np.errstate(all="ignore")
def _error(function: Function, x: Tensor, got: Tensor, high: Array, low: Array | float) -> Array:
    """The distance of `got` from high + low, in units of the last place of that value."""
    info, device, values = torch.finfo(got.dtype), got.device.type, _array(got)
    size = np.abs(high)
    if function.cancelling:
        size = np.fmax(size, function.cancelling(_array(x), device))
    exponent = np.frexp(np.clip(size, info.tiny, info.max))[1]
    ulp = np.ldexp(info.eps, exponent - 1)
    # Infinity counts as the step after the largest value.
    beyond = info.max * (1 + info.eps / 2)
    low = np.where(np.abs(high) > beyond, 0, low)
    error = np.abs(np.clip(values, -beyond, beyond) - np.clip(high, -beyond, beyond) - low) / ulp
    error[np.isnan(error) | (np.isinf(high) & (values != high))] = np.inf
    error[(values == high) & np.isinf(high) | np.isnan(values) & np.isnan(high)] = 0
    if device == "npu":  # which may flush float32's subnormal results
        error[(values == 0) & (np.abs(high) < torch.finfo(torch.float32).tiny)] = 0
    return error


def reference_error(function: Function, x: Tensor, got: Tensor) -> Array:
    """The error in ULP of each result, against the float64 reference."""
    with np.errstate(all="ignore"):
        return _error(function, x, got, function.reference(_array(x)), 0.0)


def exact_error(function: Function, x: Tensor, got: Tensor) -> Array:
    """The error in ULP of each result, against mpmath."""
    with mp.workdps(40):
        exact = [mp.nan if np.isnan(v) else mp.mpf(function.exact(mp.mpf(v))) for v in _array(x)]
        high = np.array([float(e) for e in exact])
        low = [float(e - h) if np.isfinite(h) else 0.0 for e, h in zip(exact, high, strict=True)]
    return _error(function, x, got, high, np.array(low))


def assert_within(function: Function, x: Tensor, *, exact: bool = False) -> None:
    """Fail unless our function keeps its bound on `x`. float64 is always judged by mpmath."""
    got = function.ours(x)
    assert (got.shape, got.dtype, got.device) == (x.shape, x.dtype, x.device)
    measure = exact_error if exact or x.dtype is torch.float64 else reference_error
    error = measure(function, x, got)
    bound = 1.0 if x.dtype.itemsize == 2 else function.bound(_array(x), x.device.type)
    worst = int(np.argmax(error / bound))
    limit = np.broadcast_to(bound, error.shape)[worst]
    assert error[worst] <= limit, (
        f"{function.name}({_array(x)[worst]!r}) in {x.dtype} on {x.device} gave "
        f"{_array(got)[worst]!r}: {error[worst]:.2f} ULP off, and the bound is {limit}"
    )

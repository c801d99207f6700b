"""One measure of error, defined for zero, subnormals, overflow and NaN too."""

import mpmath as mp
import numpy as np
import torch
from torch import Tensor

from ._contract import Array, Function, Inputs, as_tuple


def arrays(x: Inputs) -> list[Array]:
    """The tensors broadcast and flattened, in float64."""
    on_host = [part.detach().cpu().double() for part in as_tuple(x)]
    return [part.numpy().ravel() for part in torch.broadcast_tensors(*on_host)]


@np.errstate(all="ignore")
def _error(function: Function, x: Inputs, got: Tensor, high: Array, low: Array | float) -> Array:
    """The distance of `got` from high + low, in units of the last place of that value."""
    info, device, values = torch.finfo(got.dtype), got.device.type, arrays(got)[0]
    size = np.abs(high)
    if function.cancelling:
        size = np.fmax(size, function.cancelling(*arrays(x), device))
    exponent = np.frexp(np.clip(size, info.tiny, info.max))[1]
    ulp = np.ldexp(info.eps, exponent - 1)
    if function.logarithmic and got.dtype.itemsize > 2:
        # Clipped, or an exact zero would excuse any answer.
        ulp *= 1 + np.abs(np.log(np.clip(np.abs(high), info.tiny * info.eps, info.max)))
    # Infinity counts as the step after the largest value.
    beyond = info.max * (1 + info.eps / 2)
    low = np.where(np.abs(high) > beyond, 0, low)
    error = np.abs(np.clip(values, -beyond, beyond) - np.clip(high, -beyond, beyond) - low) / ulp
    error[np.isnan(error) | (np.isinf(high) & (values != high))] = np.inf
    error[(values == high) & np.isinf(high) | np.isnan(values) & np.isnan(high)] = 0
    if device == "npu":  # which may flush float32's subnormal results
        error[(values == 0) & (np.abs(high) < torch.finfo(torch.float32).tiny)] = 0
    return error


def reference_error(function: Function, x: Inputs, got: Tensor) -> Array:
    """The error in ULP of each result, against the float64 reference."""
    with np.errstate(all="ignore"):
        return _error(function, x, got, function.reference(*arrays(x)), 0.0)


def exact_error(function: Function, x: Inputs, got: Tensor) -> Array:
    """The error in ULP of each result, against mpmath."""
    with mp.workdps(40):
        exact = [
            mp.nan if np.isnan(point).any() else mp.mpf(function.exact(*map(mp.mpf, point)))
            for point in zip(*arrays(x), strict=True)
        ]
        high = np.array([float(e) for e in exact])
        low = [float(e - h) if np.isfinite(h) else 0.0 for e, h in zip(exact, high, strict=True)]
    return _error(function, x, got, high, np.array(low))


@np.errstate(all="ignore")
def bounds(function: Function, x: Inputs) -> Array:
    """The most error that each result may have, in ULP of the inputs' type."""
    first, values = as_tuple(x)[0], arrays(x)
    stated = (first.dtype is torch.float64 and function.float64_bound) or function.bound
    bound = np.broadcast_to(stated(*values, first.device.type), values[0].shape)
    if first.dtype.itemsize == 2:
        return np.where(np.isinf(bound), np.inf, 1.0)
    # A bound that grows with the result is NaN where that is, and there the answer must be exact.
    return np.where(np.isnan(bound), 0.0, bound)


@np.errstate(all="ignore")
def share_of_bound(error: Array, bound: Array) -> Array:
    """Over 1 where the bound is broken, and never NaN, which would hide the worst case."""
    return np.where((error == 0) | np.isinf(bound), 0.0, error / bound)


def assert_within(function: Function, x: Inputs, *, exact: bool = False) -> None:
    """Fail unless our function keeps its bound on `x`. float64 is always judged by mpmath."""
    inputs = as_tuple(x)
    got, dtype, device = function.ours(*inputs), inputs[0].dtype, inputs[0].device
    shape = np.broadcast_shapes(*(part.shape for part in inputs))
    assert (got.shape, got.dtype, got.device) == (shape, dtype, device)
    measure = exact_error if exact or dtype is torch.float64 else reference_error
    error, bound = measure(function, x, got), bounds(function, x)
    worst = int(np.argmax(share_of_bound(error, bound)))
    unit = "(1 + |ln r|) ULP" if function.logarithmic and dtype.itemsize > 2 else "ULP"
    assert error[worst] <= bound[worst], (
        f"{function.name}({', '.join(repr(float(part[worst])) for part in arrays(x))}) in {dtype} "
        f"on {device} gave {float(arrays(got)[0][worst])!r}: {error[worst]:.2f} {unit} off, "
        f"and the bound is {bound[worst]:g}"
    )

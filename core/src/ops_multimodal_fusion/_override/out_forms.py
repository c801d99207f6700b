"""The functional, `out=` and in-place forms of a route, from its `compute`."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._host.layout import share_addresses
from .._host.spec import Route
from . import scalar_forms

# Takes the arguments of one form. Gives its result, or else None or a reason to leave it to torch.
Attempt = Callable[..., Any]
_REFUSED = "torch refuses this output"
_RESIZE_BY_OWN_RULES = frozenset({"linalg_lstsq"})


@cache
def _out_overloads(aten: str) -> dict[Any, list[str]]:
    """With the names of their outputs. Each override asks several times, and schemas are slow."""
    packet, found = getattr(torch.ops.aten, aten), {}
    inputs = len(_torch.schema_of(packet.default).arguments)
    for overload in (getattr(packet, name) for name in packet.overloads()):
        if overload in scalar_forms.overloads(aten):
            continue
        parameters = _torch.schema_of(overload).arguments
        names = [parameter.name for parameter in parameters if parameter.is_out]
        if names and len(parameters) == inputs + len(names):  # bmm.dtype_out is another function
            found[overload] = names
    return found


@cache
def attempts(route: Route) -> dict[Any, Attempt]:
    functional = getattr(torch.ops.aten, route.aten).default
    found: dict[Any, Attempt] = {functional: route.compute}
    for overload, names in _out_overloads(route.aten).items():
        found[overload] = _out_form(route, names, torch.Tag.pointwise in functional.tags)
    if in_place := in_place_overload(route):
        found[in_place] = _in_place_form(route, order_in_place(route))
    return found


@cache
def in_place_overload(route: Route) -> Any:
    return getattr(getattr(torch.ops.aten, route.aten + "_", None), "default", None)


def order_in_place(route: Route) -> list[int]:
    """Where each argument is in the in-place form: polygamma(n, self), but polygamma_(self, n)."""
    functional, in_place = (
        [argument.name for argument in _torch.schema_of(overload).arguments]
        for overload in (getattr(torch.ops.aten, route.aten).default, in_place_overload(route))
    )
    return [in_place.index(name) for name in functional]


def _out_form(route: Route, names: list[str], casts: bool) -> Attempt:
    def attempt(*arguments: Any, **keywords: Any) -> Any:
        outs = [keywords.pop(name) for name in names]
        return _compute_into(outs, casts, route, *arguments, **keywords)

    return attempt


def _in_place_form(route: Route, order: list[int]) -> Attempt:
    def attempt(*arguments: Any) -> Any:
        return _compute_into([arguments[0]], True, route, *(arguments[i] for i in order))

    return attempt


def _compute_into(
    outs: list[Tensor], casts: bool, route: Route, *arguments: Any, **keywords: Any
) -> Any:
    """Leaves every output that torch might refuse to the original, so the error is torch's own."""
    inputs = [argument for argument in arguments if isinstance(argument, Tensor)]
    if not all(may_write(out, x) for out in outs for x in inputs):
        return _REFUSED
    if any(share_addresses(*pair) for pair in combinations(outs, 2)):
        return _REFUSED
    results = route.compute(*arguments, **keywords)
    if results is None or isinstance(results, str):
        return results
    pairs = list(zip(outs, [results] if len(outs) == 1 else results, strict=True))
    for out, result in pairs:
        if not (torch.can_cast(result.dtype, out.dtype) if casts else result.dtype is out.dtype):
            return _REFUSED
        if out.shape != result.shape and not _has_its_storage_alone(out, [*inputs, *outs]):
            return _REFUSED
        if route.aten in _RESIZE_BY_OWN_RULES and out.shape not in (result.shape, (0,)):
            return "an output has another shape"
    for out, result in pairs:
        if out.shape != result.shape:
            by_rows = route.resizes_to_row_major(out)
            _torch.resize_out(out, result.shape)
            if out.stride() != result.stride() and not by_rows:
                steps = zip(result.shape, result.stride(), strict=True)
                out.resize_(1 + sum((size - 1) * stride for size, stride in steps))  # with gaps
                out.as_strided_(result.shape, result.stride())
        out.copy_(result)
    return outs[0] if len(outs) == 1 else tuple(outs)


def _has_its_storage_alone(out: Tensor, tensors: list[Tensor]) -> bool:
    """If not, a resize could spread it over the others. An in-place form's is among them twice."""
    storage = out.untyped_storage()
    return sum(x.untyped_storage() is storage for x in tensors) == 1


def may_write(out: Tensor, x: Tensor) -> bool:
    """torch's rules for device and overlap. Like torch, it judges overlap between dense tensors."""
    if _torch.internal_overlap(out) == 1:
        return False
    if out.device != x.device:
        return x.is_cpu and x.dim() == 0
    if out is x or not share_addresses(out, x):
        return True
    if (out.data_ptr(), out.nbytes, out.stride()) == (x.data_ptr(), x.nbytes, x.stride()):
        return True
    return not all(map(torch.ops.aten.is_non_overlapping_and_dense, (out, x)))

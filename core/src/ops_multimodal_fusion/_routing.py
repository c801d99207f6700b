"""The kernels that stand in for torch's under `override()`, one for each form of a route."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _torch
from ._native import Native
from ._operands import FLOATS
from ._sharding import is_dtensor
from ._spec import Route

_INTEGERS = frozenset(
    {torch.bool, torch.int8, torch.int16, torch.int32, torch.int64}
    | {torch.uint8, torch.uint16, torch.uint32, torch.uint64}
)
# The modules that build or run graphs. This one is the caller while an original kernel runs, so
# that what the original calls in turn is torch's as well.
_NOT_EAGER = (
    "torch._functorch._aot_autograd.",
    "torch._inductor.",
    "torch._subclasses.",
    "torch.export.",
    "torch.fx.",
    __name__,
)
_FX_FILE = "<eval_with_key>"
_HOOKS = ("__torch_function__", "__torch_dispatch__")  # they pass on someone else's call

# Takes the arguments of one form. Gives its result, or None if the call is the original's.
_Attempt = Callable[..., Any]


def serves_elementwise(native: Native, x: Tensor) -> bool:
    """Whether an `elementwise` operator computes `x` with our kernels, on its own device."""
    if x.dtype in _INTEGERS:
        return native.serves(x, torch.get_default_dtype())
    return x.dtype in FLOATS and native.serves(x)


def forms(route: Route) -> dict[Any, _Attempt]:
    """The functional, `out=` and in-place overloads of the route's operator, with our part."""
    packet = getattr(torch.ops.aten, route.aten)
    found: dict[Any, _Attempt] = {packet.default: route.compute}
    for overload in (getattr(packet, name) for name in packet.overloads()):
        if names := [
            argument.name for argument in _torch.schema_of(overload).arguments if argument.is_out
        ]:
            found[overload] = _out_form(route, names, torch.Tag.pointwise in packet.default.tags)
    if in_place := getattr(torch.ops.aten, route.aten + "_", None):
        found[in_place.default] = _in_place_form(route, _order(packet, in_place))
    return found


def autograd_forms(route: Route) -> dict[Any, _Attempt]:
    """The overloads that get our derivative. `out=` is left to torch, which refuses it one."""
    if not route.own_derivative or _torch.problem_with("derivatives"):
        return {}
    packet = getattr(torch.ops.aten, route.aten)
    found: dict[Any, _Attempt] = {packet.default: route.compute}
    if in_place := getattr(torch.ops.aten, route.aten + "_", None):
        found[in_place.default] = _differentiable_in_place_form(route, _order(packet, in_place))
    return found


def _order(functional: Any, in_place: Any) -> list[int]:
    """Where each argument is in the in-place form: polygamma(n, self), but polygamma_(self, n)."""
    given = [argument.name for argument in _torch.schema_of(in_place.default).arguments]
    return [
        given.index(argument.name) for argument in _torch.schema_of(functional.default).arguments
    ]


def kernel(attempt: _Attempt, original: Any) -> Callable[..., Any]:
    def routed(keyset: Any, *arguments: Any, **keywords: Any) -> Any:
        if _is_eager() and (result := attempt(*arguments, **keywords)) is not None:
            return result
        return original.call_boxed(keyset, *arguments, **keywords)

    return _hidden_from_compiler(routed)


def autograd_kernel(attempt: _Attempt, original: Any) -> Callable[..., Any]:
    def differentiated(keyset: Any, *arguments: Any) -> Any:
        wanted = (
            torch.is_grad_enabled() and _torch.any_requires_grad(*arguments)
        ) or _torch.tangents_are_possible()
        eligible = wanted and _is_eager() and _may_see_our_operators(arguments)
        if eligible and (result := attempt(*arguments)) is not None:
            return result
        return original.call_boxed(keyset, *arguments)

    return _hidden_from_compiler(differentiated)


def _may_see_our_operators(arguments: tuple[Any, ...]) -> bool:
    """Tracers and tensor subclasses lie below autograd, and must be given torch's operator."""
    keys = _torch.ModeKey
    if any(_torch.dispatch_mode(k) is not None for k in (keys.FAKE, keys.PROXY, keys.FUNCTIONAL)):
        return False
    x = next(argument for argument in arguments if isinstance(argument, Tensor))
    while _torch.is_functorch_wrapper(x):
        x = _torch.functorch_unwrapped(x)
    if x.layout is not torch.strided or not x.is_floating_point():
        return False
    return is_dtensor(x) or not _torch.dispatch_keys(x).has(torch.DispatchKey.Python)


def _hidden_from_compiler(function: Callable[..., Any]) -> Callable[..., Any]:
    # Where torch.compile gives up on a function it still traces the Python that this one calls,
    # which would include ours. torch.compiler.disable says the same, but imports the compiler.
    skip = _torch.FrameAction.SKIP
    _torch.set_frame_strategy(function.__code__, _torch.FrameStrategy(skip, skip))
    return function


def _is_eager() -> bool:
    """False while this thread compiles, which folds constants, and when a graph is the caller."""
    if _torch.TracingContext.try_get() or _torch.CompileContext.try_get():
        return False
    caller = sys._getframe(1).f_back
    while caller:
        code, module = caller.f_code, str(caller.f_globals.get("__name__"))
        if (module, code.co_name) != (__name__, "differentiated"):  # which passes on a call too
            if module.startswith(_NOT_EAGER) or code.co_filename.startswith(_FX_FILE):
                return False
            if module != "torch._ops" and code.co_name not in _HOOKS:
                break
        caller = caller.f_back
    return True


def _out_form(route: Route, names: list[str], casts: bool) -> _Attempt:
    def attempt(*arguments: Any, **keywords: Any) -> Any:
        outs = [keywords.pop(name) for name in names]
        return _compute_into(outs, casts, route, *arguments, **keywords)

    return attempt


def _in_place_form(route: Route, order: list[int]) -> _Attempt:
    def attempt(*arguments: Any) -> Any:
        return _compute_into([arguments[0]], True, route, *(arguments[i] for i in order))

    return attempt


def _differentiable_in_place_form(route: Route, order: list[int]) -> _Attempt:
    def attempt(x: Tensor, *others: Any) -> Any:
        arguments = (x.clone(), *others)  # the derivative needs the values that are overwritten
        result = route.compute(*(arguments[i] for i in order))
        return None if result is None else x.copy_(result)

    return attempt


def _compute_into(
    outs: list[Tensor], casts: bool, route: Route, *arguments: Any, **keywords: Any
) -> Any:
    """Leaves every output that torch would refuse to the original, so the error is torch's own."""
    inputs = [argument for argument in arguments if isinstance(argument, Tensor)]
    if not all(_may_write(out, x) for out in outs for x in inputs):
        return None
    results = route.compute(*arguments, **keywords)
    if results is None:
        return None
    pairs = list(zip(outs, [results] if len(outs) == 1 else results, strict=True))
    for out, result in pairs:
        if not (torch.can_cast(result.dtype, out.dtype) if casts else result.dtype is out.dtype):
            return None
    for out, result in pairs:
        if out.shape != result.shape:
            _torch.resize_out(out, result.shape)
            if out.stride() != result.stride():
                out.as_strided_(result.shape, result.stride())
        out.copy_(result)
    return outs[0] if len(outs) == 1 else tuple(outs)


def _may_write(out: Tensor, x: Tensor) -> bool:
    """torch's rules for device and overlap. Like torch, it judges overlap between dense tensors."""
    if out.device != x.device or _torch.internal_overlap(out) == 1:
        return False
    if out is x or not (out.numel() and x.numel()):
        return True
    (out_begin, out_end), (x_begin, x_end) = (
        (t.data_ptr(), t.data_ptr() + t.nbytes) for t in (out, x)
    )
    if out_end <= x_begin or x_end <= out_begin:
        return True
    if (out_begin, out_end, out.stride()) == (x_begin, x_end, x.stride()):
        return True
    return not all(map(torch.ops.aten.is_non_overlapping_and_dense, (out, x)))

"""The kernel on a device's autograd key, for a route that has its own derivative."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .. import _torch
from .._elementwise.chain_rule import kernel_rule
from .._elementwise.operands import FLOATS
from .._host.spec import Derivative, Operator, Route
from .._matrix.matrices import HALVES
from .._transforms.autograd import apply, device_alone, recorder
from .._transforms.dtensor import is_dtensor
from . import out_forms, state


def kernels(route: Route, device: str) -> dict[Any, Callable[..., Any]]:
    """For each overload, what makes its kernel from torch's. `out=` has no derivative."""
    functional = getattr(torch.ops.aten, route.aten).default
    if not route.own_derivative and route.adds_halves:
        return {functional: partial(_widening_halves, functional, device)}
    if not route.own_derivative or _torch.problem_with("derivatives"):
        return {}
    record = _recorder(route) if route.derivative else None

    def attempt(keyset: Any, *arguments: Any) -> Any:
        if not record:
            return route.compute(*arguments)
        return route.refusal(*arguments) or record(keyset, arguments, {})

    def in_place_attempt(keyset: Any, x: Tensor, *others: Any) -> Any:
        inputs = [other for other in others if isinstance(other, Tensor)]
        if all(map(_has_addresses, (x, *inputs))) and not all(
            out_forms.may_write(x, y) for y in inputs
        ):
            return None
        given = (x.clone(), *others)  # the derivative needs the values that are overwritten
        result = functional(*(given[i] for i in out_forms.order_in_place(route)))
        fits = result.shape == x.shape and torch.can_cast(result.dtype, x.dtype)
        return x.copy_(result) if fits else None

    def around(attempt: Callable[..., Any]) -> Callable[..., Any]:
        def run(original: Any, keyset: Any, arguments: tuple[Any, ...], _: Any) -> Any:
            if _wants_derivative(*arguments) and _is_ours(route, device, keyset, arguments):
                result = attempt(keyset, *arguments)
                if result is not None and not isinstance(result, str):
                    return result
            return original.call_boxed(keyset, *arguments)

        return run

    general = around(attempt)
    plain = _plain_function(route) if record and device == "cpu" else None

    def run_plain(original: Any, keyset: Any, arguments: tuple[Tensor], keywords: Any) -> Any:
        (x,), below = arguments, device_alone(keyset)
        wanted = x.requires_grad and torch.is_grad_enabled() and x.dtype in FLOATS
        if not wanted or below is None or state.thread.paused or _torch.tangents_are_possible():
            return general(original, keyset, arguments, keywords)
        return apply(plain, below, x)

    found = {functional: run_plain if plain else general}
    if in_place := out_forms.in_place_overload(route):
        found[in_place] = around(in_place_attempt)
    return found


def _widening_halves(
    functional: Any, device: str, original: Any, keyset: Any, arguments: tuple[Tensor], _: Any
) -> Any:
    """torch's formula may start from the result, so it gets one that is not yet rounded."""
    (x,) = arguments
    if x.dtype in HALVES and device not in state.thread.paused and _wants_derivative(x):
        return functional(x.float()).to(x.dtype)
    return original.call_boxed(keyset, x)


def _wants_derivative(*arguments: Any) -> bool:
    wanted = torch.is_grad_enabled() and _torch.any_requires_grad(*arguments)
    return wanted or _torch.tangents_are_possible()


def _torch_refuses(route: Route, x: Tensor) -> bool:
    """Then no graph can do without us, and torch's formula would lose every digit."""
    return route.adds_halves and x.dtype in HALVES


def _has_addresses(x: Tensor) -> bool:
    is_subclass = _torch.dispatch_keys(x).has(torch.DispatchKey.Python)
    return not (is_subclass or _torch.is_functorch_wrapper(x))


def _is_ours(route: Route, device: str, keyset: Any, arguments: tuple[Any, ...]) -> bool:
    """Tracers and tensor subclasses lie below autograd, and must be given torch's operators."""
    if device in state.thread.paused:
        return False
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    if device_alone(keyset) is not None or _torch_refuses(route, tensors[0]):
        return any(map(Tensor.is_floating_point, tensors))
    compiling = state.thread.compiling and route.derivative is not None
    keys = _torch.ModeKey
    modes = (_torch.dispatch_mode(key) for key in (keys.FAKE, keys.PROXY, keys.FUNCTIONAL))
    if not compiling and any(mode is not None for mode in modes):
        return False
    for x in tensors:
        while _torch.is_functorch_wrapper(x):
            x = _torch.functorch_unwrapped(x)
        if compiling:  # where every tensor is of a subclass, and the user's own can be flattened
            foreign = hasattr(x, "__tensor_flatten__")
        else:
            foreign = _torch.dispatch_keys(x).has(torch.DispatchKey.Python)
        if x.layout is not torch.strided or (foreign and not is_dtensor(x)):
            return False
    return any(x.is_floating_point() for x in tensors)


class _Place(NamedTuple):
    """Stands for a tensor, among those that torch saves."""

    at: int


@cache
def _recorder(route: Route) -> Callable[..., Any]:
    """Records torch's own operator with our derivative, and saves just what torch saves.

    So a checkpoint, a hook or a change in place meets the same tensors with and without us.
    """
    overload = getattr(torch.ops.aten, route.aten).default
    names = [argument.name for argument in _torch.schema_of(overload).arguments]
    further = [result.name for result in _torch.schema_of(overload).returns[1:]]
    ours = route.derivative
    assert ours

    def save(arguments: tuple[Any, ...], results: Any) -> tuple[Any, ...]:
        result, *others = results if further else [results]
        by_name = dict(zip(names + further, [*arguments, *others], strict=True), result=result)
        tensors = [by_name[name] for name in route.saves]
        places = {id(x): _Place(i) for i, x in enumerate(tensors)}
        needed = ours.save(arguments, result)
        return [places[id(x)] if isinstance(x, Tensor) else x for x in needed], *tensors

    def restore(saved: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(saved[1 + x.at] if isinstance(x, _Place) else x for x in saved[0])

    def backward(saved: tuple[Any, ...], gradient: Tensor, *_: Any) -> tuple[Any, ...]:
        if _is_being_recorded() and not _torch_refuses(route, saved[1]):
            by_name = dict(zip(route.saves, saved[1:], strict=True))
            return _torchs_gradients(overload, [by_name[name] for name in names], gradient)
        return ours.backward(restore(saved), gradient)

    def forward(saved: tuple[Any, ...], *tangents: Tensor | None) -> Any:
        tangent = ours.forward(restore(saved), *tangents)
        others = [torch.zeros_like(saved[1 + route.saves.index(name)]) for name in further]
        return (
            (tangent, *(x if x.is_floating_point() else None for x in others))
            if others
            else tangent
        )

    derivative = Derivative(save=save, backward=backward, forward=forward)
    operator = Operator(
        schema=f"{route.aten}(", compute=overload, fake=overload, derivative=derivative
    )
    record = recorder(operator, overload)

    def record_first(*call: Any) -> tuple[Tensor, ...]:
        result, *others = record(*call)
        return result, *(x.detach() for x in others)

    return record_first if further else record


@cache
def _plain_function(route: Route) -> Any:
    """What `_recorder` records for one plain CPU tensor, at half the cost.

    In a real job this Python has left the caches by each call, and outlasts a small kernel.
    """
    if not (slope := route.cpp.slope()):
        return None
    overload, rule = getattr(torch.ops.aten, route.aten).default, kernel_rule(slope.name)
    is_result = [name == "result" for name in route.saves]
    compute, place = slope.compute, is_result.index(False)

    def forward(ctx: Any, below: Any, x: Tensor) -> Tensor:
        result = overload.redispatch(below, x)
        ctx.save_for_backward(*[result if wanted else x for wanted in is_result])
        ctx.set_materialize_grads(False)
        return result

    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Any, ...]:
        if gradient is None:
            return None, None
        x = ctx.saved_tensors[place]
        if not is_dynamo_compiling() and _torch.nothing_is_watching((x, gradient)):
            return None, compute(x, gradient)
        if _is_being_recorded() and not _torch_refuses(route, x):
            return None, *_torchs_gradients(overload, [x], gradient)
        return None, rule(gradient, x)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return _torch.single_level_function(route.aten, methods)


def _is_being_recorded() -> bool:
    """These tracers lie above autograd and hide from its kernels, but not from a backward."""
    if is_dynamo_compiling():  # compiled autograd
        return False
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    traced = torch.jit.is_tracing()  # type: ignore[attr-defined]
    recorded = traced or (proxies and proxies.get_proxy_mode() is not None)
    return bool(recorded) and not state.thread.compiling


def _torchs_gradients(overload: Any, inputs: list[Tensor], gradient: Tensor) -> tuple[Any, ...]:
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad(), state.paused(state.on):
        views = [x.view_as(x) for x in inputs]  # which have none of the inputs' hooks
        wanted = [x for x in views if x.requires_grad]
        results = overload(*views)
        result = results if isinstance(results, Tensor) else results[0]
        total = (result * gradient).sum()  # jit.trace fails on `grad_outputs`
        found = iter(torch.autograd.grad(total, wanted, create_graph=create_graph))
    return tuple(next(found) if x.requires_grad else None for x in views)

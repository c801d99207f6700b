"""The kernel on a device's autograd key, for a route that has its own derivative."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .. import _torch
from .._host.spec import Route
from .._matrix.matrices import HALVES
from .._transforms.autograd import OfOneTensor, device_alone, recorder
from .._transforms.dtensor import is_dtensor
from . import cpp_routes, out_forms, scalar_forms, state
from .python_kernel import hidden_from_compiler


def kernels(route: Route, device: str) -> dict[Any, Callable[..., Any]]:
    """For each overload, what makes its kernel from torch's. `out=` has no derivative."""
    functional = getattr(torch.ops.aten, route.aten).default
    if not route.own_derivative and route.adds_halves:
        return {functional: partial(_widening_halves, functional, device)}
    if not route.own_derivative:
        return {}
    if problem := _torch.problem_with("derivatives"):  # torch's formula would be a wrong stand-in
        raise _torch.MissingNameError(problem)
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

    def scalar_attempt(_: Any, *arguments: Any) -> Any:
        return functional(*scalar_forms.with_tensors(arguments))

    found = {functional: around(attempt)}
    found |= dict.fromkeys(scalar_forms.functional_overloads(route.aten), around(scalar_attempt))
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


def _torch_refuses(route: Route, arguments: Sequence[Any]) -> bool:
    """Then no graph can do without us, and torch's formula is absent or would lose every digit."""
    if route.adds_derivative_in:
        x = arguments[_names(route).index(route.adds_derivative_in)]
        return _torch.any_requires_grad(x) or _torch.tangents_are_possible()
    return route.adds_derivative or (route.adds_halves and arguments[0].dtype in HALVES)


def _names(route: Route) -> list[str]:
    overload = getattr(torch.ops.aten, route.aten).default
    return [argument.name for argument in _torch.schema_of(overload).arguments]


def _has_addresses(x: Tensor) -> bool:
    is_subclass = _torch.dispatch_keys(x).has(torch.DispatchKey.Python)
    return not (is_subclass or _torch.is_functorch_wrapper(x))


def _is_ours(route: Route, device: str, keyset: Any, arguments: tuple[Any, ...]) -> bool:
    """Tracers and tensor subclasses lie below autograd, and must be given torch's operators."""
    if device in state.thread.paused:
        return False
    is_direct = device_alone(keyset) is not None
    if is_direct and isinstance(arguments[0], Tensor) and arguments[0].is_floating_point():
        return True
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    if is_direct or _torch_refuses(route, arguments):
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


class _Number(NamedTuple):
    """Keeps a tensor that was made of a number from being saved, since torch saves none for it."""

    tensor: Tensor


def _with_numbers(saved: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([x.tensor if isinstance(x, _Number) else x for x in saved])


@cache
def _recorder(route: Route) -> Callable[..., Any]:
    """Records torch's own operator with our derivative, and saves just what torch saves.

    So a checkpoint, a hook or a change in place meets the same tensors with and without us.
    """
    overload = getattr(torch.ops.aten, route.aten).default
    names = _names(route)
    further = [result.name for result in _torch.schema_of(overload).returns[1:]]
    ours = route.derivative
    assert ours
    places = [[*names, "result", *further].index(name) for name in route.saves]
    if isinstance(ours, OfOneTensor):
        ours = replace(ours, place=route.saves.index(names[0]))

    def save(arguments: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
        values = (*arguments, *result) if further else (*arguments, result)
        tensors = tuple([values[i] for i in places])
        if isinstance(ours, OfOneTensor):
            return tensors
        found = {id(x): _Place(i) for i, x in enumerate(tensors)}
        needed = ours.save(arguments, values[len(arguments)])
        kept = [_Number(x) if scalar_forms.stands_for_a_number(x) else x for x in tensors]
        return *kept, [found[id(x)] if isinstance(x, Tensor) else x for x in needed]

    def restore(saved: tuple[Any, ...]) -> tuple[Any, ...]:
        if isinstance(ours, OfOneTensor):
            return (saved[ours.place],)
        return tuple(saved[x.at] if isinstance(x, _Place) else x for x in saved[-1])

    def backward(saved: tuple[Any, ...], gradient: Tensor, *_: Any) -> tuple[Any, ...]:
        saved = _with_numbers(saved)
        if _is_being_recorded():
            inputs = [saved[route.saves.index(name)] for name in names]
            if not _torch_refuses(route, inputs):
                return _torchs_gradients(overload, inputs, gradient)
        return ours.backward(restore(saved), gradient)

    def forward(saved: tuple[Any, ...], *tangents: Tensor | None) -> Any:
        tangent = ours.forward(restore(_with_numbers(saved)), *tangents)
        others = [torch.zeros_like(saved[route.saves.index(name)]) for name in further]
        return (
            (tangent, *(x if x.is_floating_point() else None for x in others))
            if others
            else tangent
        )

    derivative = replace(ours, save=save, backward=backward, forward=forward)
    record = recorder(route.aten, overload, derivative)

    def record_first(*call: Any) -> tuple[Tensor, ...]:
        result, *others = record(*call)
        return result, *(x.detach() for x in others)

    return record_first if further else record


@cache
def operator_for_tracers(route: Route) -> str:
    """What omf/route/slopes.h asks for torch's gradients, while something may be tracing."""
    overload, name = getattr(torch.ops.aten, route.aten).default, f"gradients_of_{route.aten}"

    def gradients(inputs: list[Tensor], gradient: Tensor) -> list[Tensor] | None:
        if not _is_being_recorded() or _torch_refuses(route, inputs):
            return None
        return [gradient if x is None else x for x in _torchs_gradients(overload, inputs, gradient)]

    cpp_routes.LIBRARY.define(f"{name}(Tensor[] inputs, Tensor gradient) -> Tensor[]?")
    cpp_routes.LIBRARY.impl(name, hidden_from_compiler(gradients), "CPU")
    return f"{cpp_routes.NAMESPACE}::{name}"


def _is_being_recorded() -> bool:
    """These tracers lie above autograd and hide from its kernels, but not from a backward."""
    if is_dynamo_compiling() or _torch.autograd_is_being_compiled():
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

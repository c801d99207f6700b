"""The kernel on the Autograd key.

Both public ways to add a derivative give silent zeros: `register_autograd` under `jvp`, and a plain
`autograd.Function` under `grad(vmap(f))`. A single-level function inside the dispatcher does not.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .. import _torch
from .._host.schema import is_tensor, is_tensor_list
from .._host.spec import Derivative, Operator
from .npu_derivatives import for_npu

_NPU_KEY = torch.DispatchKey.PrivateUse1
_DEVICE_KEYS = (torch.DispatchKey.CPU, _NPU_KEY)
_device_keysets: dict[int, Any] = {}


@dataclass(frozen=True, kw_only=True)
class OfOneTensor(Derivative):
    """The derivative of a function of one tensor, whose rules need nothing but that tensor."""

    kernel: Callable[[], Callable[[Tensor, Tensor], Tensor] | None]
    """Gives all of `backward` as `kernel(x, gradient)` for CPU tensors, if there is one."""
    place: int = 0
    """Where that tensor is among the saved ones."""


def device_alone(keyset: Any) -> Any:
    """The keys below autograd, or None if they lead through a tracer, subclass or lazy view."""
    if (keys := keyset.raw_repr()) not in _device_keysets:
        below = None if _torch.problem_with("derivatives") else keyset & _torch.BELOW_AUTOGRAD
        is_direct = below is not None and below.highestPriorityTypeId() in _DEVICE_KEYS
        _device_keysets[keys] = below if is_direct else None
    return _device_keysets[keys]


def _redispatch(overload: Any, keyset: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with _torch.below_autograd():
        return overload.redispatch(keyset & _torch.BELOW_AUTOGRAD, *arguments, **keywords)


def _without_autocast(x: Tensor) -> Any:
    if is_dynamo_compiling():  # compiled autograd, which cannot trace the fast way
        return torch.autocast(x.device.type, enabled=False)
    return _torch.without_autocast()


@contextmanager
def _autocast_at_float32(tangents: list[Tensor | None]) -> Iterator[None]:
    """Under `torch.func`, each call inside a forward rule gets the caller's autocast back.

    That restores whether autocast is on, but not its type, and in float32 it rounds nothing.
    """
    device = next((x.device.type for x in tangents if x is not None), "cpu")
    if not torch.amp.is_autocast_available(device):
        yield
        return
    before = torch.get_autocast_dtype(device)
    torch.set_autocast_dtype(device, torch.float32)
    try:
        yield
    finally:
        torch.set_autocast_dtype(device, before)


def _function(name: str, overload: Any, derivative: Derivative | None) -> Any:
    """The autograd function for `overload`.

    It takes the dispatcher's key set, every argument by position, and then the tensors that are in
    lists, which autograd would otherwise take for constants.
    """
    parameters = _torch.schema_of(overload).arguments
    count = len(parameters)
    names = [parameter.name for parameter in parameters if parameter.kwarg_only]
    positional = count - len(names)
    tensor_places = [i for i, parameter in enumerate(parameters) if is_tensor(parameter)]
    plain = [i for i in tensor_places if isinstance(parameters[i].type, torch.TensorType)]
    required = sum(i <= max(plain, default=0) for i in tensor_places)
    # In a real job this Python has left the caches by each call, and outlasts a small kernel. So
    # the common cases are spelt out: only tensors are saved, and one kernel is all the derivative.
    kernel, place = None, 0
    if isinstance(derivative, OfOneTensor):
        kernel, place = derivative.kernel(), derivative.place

    def forward(ctx: Any, keyset: Any, *arguments: Any) -> Any:
        keywords = dict(zip(names, arguments[positional:count], strict=True)) if names else {}
        if (below := device_alone(keyset)) is not None:
            with _torch.below_autograd():
                result = overload.redispatch(below, *arguments[:positional], **keywords)
        else:
            # Applying a function turns both modes off, but outer torch.func levels still need them.
            with torch.enable_grad(), _torch.set_forward_mode(True):
                result = _redispatch(overload, keyset, *arguments[:positional], **keywords)
        tensors = values = derivative.save(arguments[:count], result) if derivative else ()
        ctx.others = None
        for value in values:
            if not isinstance(value, Tensor):
                tensors = tuple([x for x in values if isinstance(x, Tensor)])
                ctx.others = [Tensor if isinstance(x, Tensor) else x for x in values]
                break
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)
        return tuple(result) if isinstance(result, list) else result

    def rules(through_list: bool) -> Derivative:
        if derivative is None:
            raise NotImplementedError(f"{name}: this operator has no derivative")
        if through_list:
            raise NotImplementedError(f"{name}: has no derivative for tensors in a list")
        return derivative

    def restore(ctx: Any, tensors: Iterator[Tensor]) -> tuple[Any, ...]:
        if ctx.others is None:
            return tuple(tensors)
        return tuple(next(tensors) if value is Tensor else value for value in ctx.others)

    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        # `embedding` and `gather` can give sparse ones.
        gradients = tuple([x.to_dense() if x is not None and x.is_sparse else x for x in gradients])
        for gradient in gradients:
            if gradient is None:
                continue
            saved = ctx.saved_tensors
            if kernel and not is_dynamo_compiling():
                x = saved[place]
                if _torch.nothing_is_watching((x, gradient)):
                    return None, kernel(x, gradient)
            rule = rules(any(ctx.needs_input_grad[1 + count :])).backward
            with _without_autocast(gradient):
                found = rule(restore(ctx, iter(saved)), *gradients)
            break
        return None, *found, *[None] * (len(ctx.needs_input_grad) - 1 - len(found))

    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        rule = rules(any(tangent is not None for tangent in tangents[count:])).forward
        given = [tangents[i] for i in tensor_places]
        while len(given) > required and given[-1] is None:
            given.pop()
        # Outer levels need forward mode on, and this level must then see no tangents of its own.
        with _torch.set_forward_mode(True), _torch.without_autocast(), _autocast_at_float32(given):
            primals = (_torch.unpack_dual(x, 0).primal for x in ctx.saved_tensors)
            return rule(restore(ctx, primals), *given)

    hooks: list[Any] = [forward, backward, jvp]
    methods = {hook.__name__: staticmethod(hook) for hook in hooks}
    return _torch.single_level_function(name, methods)


def recorder(name: str, overload: Any, derivative: Derivative | None) -> Callable[..., Any]:
    """Applies the autograd function to a call as the dispatcher gives it."""
    function, schema = _function(name, overload, derivative), _torch.schema_of(overload)
    npu_function = _function(name, overload, derivative and for_npu(derivative))
    defaults = [(parameter.name, parameter.default_value) for parameter in schema.arguments]
    list_places = [i for i, parameter in enumerate(schema.arguments) if is_tensor_list(parameter)]
    gives_list = len(schema.returns) == 1 and is_tensor_list(schema.returns[0])

    def record(keyset: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if len(arguments) < len(defaults):  # the dispatcher leaves out those at their defaults
            arguments += tuple(keywords.get(*default) for default in defaults[len(arguments) :])
        for place in list_places:
            arguments += tuple(arguments[place] or ())
        was_allowed = _torch.single_level_is_allowed()
        _torch.allow_single_level(True)
        try:
            result = (npu_function if keyset.has(_NPU_KEY) else function).apply(keyset, *arguments)
        finally:
            _torch.allow_single_level(was_allowed)
        return list(result) if gives_list else result

    return record


def autograd_kernel(operator: Operator, overload: Any) -> Callable[..., Any]:
    compute, record = operator.compute, recorder(operator.name, overload, operator.derivative)
    is_grad_enabled, any_requires_grad = torch.is_grad_enabled, _torch.any_requires_grad
    tangents_are_possible = _torch.tangents_are_possible

    def kernel(keyset: Any, /, *arguments: Any, **keywords: Any) -> Any:
        wanted = is_grad_enabled() and any_requires_grad(*arguments, **keywords)
        if wanted or tangents_are_possible():
            return record(keyset, arguments, keywords)
        # A second trip through the dispatcher would cost more than a small kernel does.
        if device_alone(keyset) is not None:
            return compute(*arguments, **keywords)
        return _redispatch(overload, keyset, *arguments, **keywords)

    return kernel


def refusing_derivatives(function: Callable[..., Any], problem: str) -> Callable[..., Any]:
    """Where there can be no Autograd kernel, a call that needs a derivative must not succeed."""

    def refusing(*arguments: Any, **keywords: Any) -> Any:
        values = [*arguments, *keywords.values()]
        values += [x for value in values if isinstance(value, list) for x in value]
        for x in (x for x in values if isinstance(x, Tensor)):
            wanted = x.requires_grad and torch.is_grad_enabled()
            if wanted or forward_ad.unpack_dual(x).tangent is not None:
                raise _torch.MissingNameError(problem)
        return function(*arguments, **keywords)

    return refusing

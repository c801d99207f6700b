"""The kernel on the Autograd key. It needs private names of torch, and keeps them in this file.

Both public ways to add a derivative give silent zeros: `register_autograd` under `jvp`, and a plain
`autograd.Function` under `grad(vmap(f))`. A single-level function inside the dispatcher does not.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ._forward_mode import tangents_are_possible
from ._schema import is_tensor, is_tensor_list
from ._spec import Derivative, Operator

_BELOW_AUTOGRAD = torch._C._after_autograd_keyset
_DEVICE_KEYS = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.PrivateUse1)


def _redispatch(overload: Any, keyset: Any, /, *arguments: Any, **keywords: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return overload.redispatch(keyset & _BELOW_AUTOGRAD, *arguments, **keywords)


def _function(operator: Operator, overload: Any) -> Any:
    """The autograd function for `overload`.

    It takes the dispatcher's key set, every argument by position, and then the tensors that are in
    lists, which autograd would otherwise take for constants.
    """
    derivative = operator.derivative
    parameters = overload._schema.arguments
    count = len(parameters)
    names = [parameter.name for parameter in parameters if parameter.kwarg_only]
    positional = count - len(names)
    tensor_places = [i for i, parameter in enumerate(parameters) if is_tensor(parameter)]
    plain = [i for i in tensor_places if isinstance(parameters[i].type, torch.TensorType)]
    required = sum(place <= max(plain, default=0) for place in tensor_places)

    def forward(ctx: Any, keyset: Any, *arguments: Any) -> Any:
        keywords = dict(zip(names, arguments[positional:count], strict=True))
        # Applying a function turns both modes off, but outer torch.func levels still need them.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            result = _redispatch(overload, keyset, *arguments[:positional], **keywords)
        saved = derivative.save(arguments[:count], result) if derivative else ()
        tensors = [value for value in saved if isinstance(value, Tensor)]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.others = [Tensor if isinstance(value, Tensor) else value for value in saved]
        ctx.set_materialize_grads(False)
        return tuple(result) if isinstance(result, list) else result

    def rules(through_list: bool) -> Derivative:
        if derivative is None:
            raise NotImplementedError(f"{operator.name}: this operator has no derivative")
        if through_list:
            raise NotImplementedError(f"{operator.name}: has no derivative for tensors in a list")
        return derivative

    def restore(ctx: Any, tensors: Iterator[Tensor]) -> tuple[Any, ...]:
        return tuple(next(tensors) if value is Tensor else value for value in ctx.others)

    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        if any(gradient is not None for gradient in gradients):
            rule = rules(any(ctx.needs_input_grad[1 + count :])).backward
            with torch._C._DisableAutocast():
                found = rule(restore(ctx, iter(ctx.saved_tensors)), *gradients)
        return None, *found, *[None] * (len(ctx.needs_input_grad) - 1 - len(found))

    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        rule = rules(any(tangent is not None for tangent in tangents[count:])).forward
        given = [tangents[place] for place in tensor_places]
        while len(given) > required and given[-1] is None:
            given.pop()
        # Outer levels need forward mode on, and this level must then see no tangents of its own.
        with forward_ad._set_fwd_grad_enabled(True), torch._C._DisableAutocast():
            primals = (torch._unpack_dual(x, 0).primal for x in ctx.saved_tensors)
            return rule(restore(ctx, primals), *given)

    hooks: list[Any] = [forward, backward, jvp]
    methods = {hook.__name__: staticmethod(hook) for hook in hooks}
    return type(operator.name, (_SingleLevelFunction,), methods)


def _recorder(operator: Operator, overload: Any) -> Callable[..., Any]:
    """Applies the autograd function to a call as the dispatcher gives it."""
    function, schema = _function(operator, overload), overload._schema
    defaults = [(parameter.name, parameter.default_value) for parameter in schema.arguments]
    list_places = [i for i, parameter in enumerate(schema.arguments) if is_tensor_list(parameter)]
    gives_list = len(schema.returns) == 1 and is_tensor_list(schema.returns[0])

    def record(keyset: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        # The dispatcher leaves out arguments that equal their defaults.
        arguments += tuple([keywords.get(*default) for default in defaults[len(arguments) :]])
        listed = [x for place in list_places for x in arguments[place] or ()]
        with enable_single_level_autograd_function():
            result = function.apply(keyset, *arguments, *listed)
        return list(result) if gives_list else result

    return record


def autograd_kernel(operator: Operator, overload: Any) -> Callable[..., Any]:
    compute, record = operator.compute, _recorder(operator, overload)
    only_device_is_left: dict[int, bool] = {}
    is_grad_enabled, any_requires_grad = torch.is_grad_enabled, torch._C._any_requires_grad

    def kernel(keyset: Any, /, *arguments: Any, **keywords: Any) -> Any:
        wanted = is_grad_enabled() and any_requires_grad(*arguments, **keywords)
        if wanted or tangents_are_possible():
            return record(keyset, arguments, keywords)
        # A second trip through the dispatcher would cost more than a small kernel does.
        direct = only_device_is_left.get(keys := keyset.raw_repr())
        if direct is None:
            next_key = (keyset & _BELOW_AUTOGRAD).highestPriorityTypeId()
            direct = only_device_is_left[keys] = next_key in _DEVICE_KEYS
        if direct:
            return compute(*arguments, **keywords)
        return _redispatch(overload, keyset, *arguments, **keywords)

    return kernel

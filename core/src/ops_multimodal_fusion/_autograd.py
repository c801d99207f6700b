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

from ._spec import Derivative, Operator

_BELOW_AUTOGRAD = torch._C._after_autograd_keyset
_DEVICE_KEYS = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.PrivateUse1)


def _redispatch(overload: Any, keyset: Any, arguments: tuple[Any, ...]) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return overload.redispatch(keyset & _BELOW_AUTOGRAD, *arguments)


def _function(operator: Operator, overload: Any) -> Any:
    """The autograd function for `overload`. Its first argument is the dispatcher's key set."""
    derivative = operator.derivative
    parameters = overload._schema.arguments
    tensor_count = sum(isinstance(parameter.type, torch.TensorType) for parameter in parameters)

    def forward(ctx: Any, keyset: Any, *arguments: Any) -> Any:
        # Applying a function turns both modes off, but outer torch.func levels still need them.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            result = _redispatch(overload, keyset, arguments)
        # The dispatcher leaves out trailing arguments that equal their defaults.
        defaults = [parameter.default_value for parameter in parameters[len(arguments) :]]
        saved = derivative.save((*arguments, *defaults), result) if derivative else ()
        tensors = [value for value in saved if isinstance(value, Tensor)]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.others = [Tensor if isinstance(value, Tensor) else value for value in saved]
        ctx.set_materialize_grads(False)
        return result

    def rules() -> Derivative:
        if derivative is None:
            raise NotImplementedError(f"{operator.name}: this operator has no derivative")
        return derivative

    def restore(ctx: Any, tensors: Iterator[Tensor]) -> tuple[Any, ...]:
        return tuple(next(tensors) if value is Tensor else value for value in ctx.others)

    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        if any(gradient is not None for gradient in gradients):
            with torch._C._DisableAutocast():
                found = rules().backward(restore(ctx, iter(ctx.saved_tensors)), *gradients)
        return None, *found, *[None] * (len(ctx.needs_input_grad) - 1 - len(found))

    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        # Outer levels need forward mode on, and this level must then see no tangents of its own.
        with forward_ad._set_fwd_grad_enabled(True), torch._C._DisableAutocast():
            primals = (torch._unpack_dual(x, 0).primal for x in ctx.saved_tensors)
            return rules().forward(restore(ctx, primals), *tangents[:tensor_count])

    hooks: list[Any] = [forward, backward, jvp]
    methods = {hook.__name__: staticmethod(hook) for hook in hooks}
    return type(operator.name, (_SingleLevelFunction,), methods)


def autograd_kernel(operator: Operator, overload: Any) -> Callable[..., Any]:
    compute, function = operator.compute, _function(operator, overload)
    only_device_is_left: dict[int, bool] = {}

    def kernel(keyset: Any, *arguments: Any) -> Any:
        if forward_ad._current_level >= 0 or (
            torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
        ):
            with enable_single_level_autograd_function():
                return function.apply(keyset, *arguments)
        # A second trip through the dispatcher would cost more than a small kernel does.
        direct = only_device_is_left.get(keys := keyset.raw_repr())
        if direct is None:
            next_key = (keyset & _BELOW_AUTOGRAD).highestPriorityTypeId()
            direct = only_device_is_left[keys] = next_key in _DEVICE_KEYS
        if direct:
            return compute(*arguments)
        return _redispatch(overload, keyset, arguments)

    return kernel

"""The kernel on the Autograd key. It needs private names of torch, and keeps them in this file.

Both public ways to add a derivative give silent zeros: `register_autograd` under `jvp`, and a plain
`autograd.Function` under `grad(vmap(f))`. A single-level function inside the dispatcher does not.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ._spec import Operator

_BELOW_AUTOGRAD = torch._C._after_autograd_keyset
_DEVICE_KEYS = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.PrivateUse1)


def autograd_kernel(operator: Operator, overload: Any) -> Callable[..., Any]:
    compute = operator.compute
    only_device_is_left: dict[int, bool] = {}

    def redispatch(keyset: Any, arguments: tuple[Any, ...]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return overload.redispatch(keyset & _BELOW_AUTOGRAD, *arguments)

    def forward(ctx: Any, keyset: Any, *arguments: Any) -> Any:
        # Applying a function turns both modes off, but outer torch.func levels still need them.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return redispatch(keyset, arguments)

    def refuse(ctx: Any, *_: Any) -> Any:
        raise NotImplementedError(f"{operator.name}: this operator has no derivative")

    methods = {"forward": forward, "backward": refuse, "jvp": refuse}
    function: Any = type(
        operator.name, (_SingleLevelFunction,), {k: staticmethod(v) for k, v in methods.items()}
    )

    def kernel(keyset: Any, *arguments: Any) -> Any:
        if forward_ad._current_level >= 0 or (
            torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
        ):
            with enable_single_level_autograd_function():
                return function.apply(keyset, *arguments)
        # A second trip through the dispatcher would cost more than a small kernel does.
        keys = keyset.raw_repr()
        if keys not in only_device_is_left:
            next_key = (keyset & _BELOW_AUTOGRAD).highestPriorityTypeId()
            only_device_is_left[keys] = next_key in _DEVICE_KEYS
        return compute(*arguments) if only_device_is_left[keys] else redispatch(keyset, arguments)

    return kernel

"""For `omf run --report`: counts the calls that reach torch_npu's CPU fallback."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from _omf_cli.run import tally

from .. import _torch
from .python_kernel import count, dispatched

_LIBRARY = torch.library.Library("aten", "IMPL")
_SERVING = (
    *("PrivateUse1", "CompositeImplicitAutograd"),
    *("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"),
)


def watch() -> None:
    """Stands before the fallback of each operator that the CPU has and the NPU lacks."""
    lacking = set(_torch.operators_with_kernel("CPU"))
    lacking = lacking.difference(*map(_torch.operators_with_kernel, _SERVING))
    for name in lacking:
        namespace, _, full = name.partition("::")
        if namespace == "aten":
            base, _, form = full.partition(".")
            overload = getattr(getattr(torch.ops.aten, base), form or "default")
            fallback = torch.library.get_kernel(overload, "PrivateUse1")
            run = dispatched(partial(_count_and_call, base, overload, fallback))
            _LIBRARY.impl(overload, run, "PrivateUse1", with_keyset=True)


def _count_and_call(
    name: str, overload: Any, fallback: Any, keyset: Any, arguments: Any, keywords: Any
) -> Any:
    count(tally.HOST, name, "npu", arguments)
    tensors = [x for x in arguments if isinstance(x, Tensor)]

    def restored(x: Any, parameter: Any) -> Any:
        """A Python kernel gets a wrapped number as a number, which few operators take back."""
        if isinstance(parameter.type, torch.TensorType) and isinstance(x, int | float | complex):
            return torch.tensor(x, dtype=torch.result_type(tensors[0], x) if tensors else None)
        return x

    given = map(restored, arguments, _torch.schema_of(overload).arguments)
    return fallback.call_boxed(keyset, *given, **keywords)

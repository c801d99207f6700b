"""torch_npu's blocked formats, such as NZ, which most of its operators refuse on the 950.

Kernels get their operands through omf/npu/queue.h, which does the same. This is for Python that
hands an operand to torch_npu first.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_PLAIN = frozenset({0, 1, 2, 30})  # NCHW, NHWC, ND and NCDHW
_ND = 2


def _is_blocked(x: Any) -> bool:
    if type(x) not in (Tensor, torch.nn.Parameter) or x.device.type != "npu":
        return False
    try:
        return torch.ops.npu.get_npu_format.default(x) not in _PLAIN
    except RuntimeError:  # memory that torch_npu did not allocate, or a wrapper of torch.func's
        return False


def in_plain_format(x: Any) -> Any:
    """A tensor with the values and strides of a blocked `x`. Anything else is left as it is."""
    if torch.compiler.is_dynamo_compiling() or not _is_blocked(x):
        return x
    # torch_npu casts only a whole tensor rightly, not a view of one.
    torch_npu = sys.modules["torch_npu"]
    whole = torch_npu._C._tensor_construct_from_storage(x.untyped_storage())
    plain = torch_npu.npu_format_cast(x.as_strided(whole.shape, whole.stride(), 0), _ND)
    return plain.as_strided(x.shape, x.stride(), x.storage_offset())


def taking_any_format(compute: Callable[..., Any]) -> Callable[..., Any]:
    def on_plain_tensors(*arguments: Any, **keywords: Any) -> Any:
        return compute(*map(in_plain_format, arguments), **keywords)

    return on_plain_tensors

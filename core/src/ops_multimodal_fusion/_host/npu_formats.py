"""torch_npu's blocked formats, such as NZ, which most of its operators refuse on the 950.

Kernels get their operands through omf/npu/queue.h, which does the same. This is for Python that
hands an operand to torch_npu first.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from .. import _torch

_PLAIN = frozenset({0, 1, 2, 30})  # NCHW, NHWC, ND and NCDHW
_ND = 2
_REAL_TENSORS = frozenset({Tensor, torch.nn.Parameter})


@cache
def _format_query() -> Callable[[Tensor], int]:
    return _torch.unhooked(torch.ops.npu.get_npu_format.default)


def _is_blocked(x: Any) -> bool:
    if type(x) not in _REAL_TENSORS or x.is_cpu:
        return False
    try:
        return _format_query()(x) not in _PLAIN
    except (RuntimeError, AttributeError):  # another device, foreign memory, or under torch.func
        return False


def in_plain_format(x: Any) -> Any:
    """A tensor with the values and strides of a blocked `x`. Anything else is left as it is."""
    if torch.compiler.is_dynamo_compiling() or not (torch_npu := sys.modules.get("torch_npu")):
        return x
    if torch.jit.is_tracing():  # type: ignore[attr-defined]
        return x
    with _torch.without_dispatch_modes():  # or a tracer would record the question
        if not _is_blocked(x):
            return x
    # torch_npu casts only a whole tensor rightly, not a view of one.
    base = torch_npu._C._tensor_construct_from_storage(x.untyped_storage())
    plain = torch_npu.npu_format_cast(x.as_strided(base.shape, base.stride(), 0), _ND)
    return plain.as_strided(x.shape, x.stride(), x.storage_offset())


def taking_any_format(compute: Callable[..., Any]) -> Callable[..., Any]:
    def on_plain_tensors(*arguments: Any, **keywords: Any) -> Any:
        for x in arguments:
            if _is_blocked(x):
                return compute(*map(in_plain_format, arguments), **keywords)
        return compute(*arguments, **keywords)

    return on_plain_tensors

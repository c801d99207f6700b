"""The type, device and layout of an elementwise result, as they follow from the operands."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from .._host.layout import dense, dense_layout, require_strided
from .._host.npu_formats import in_plain_format

FLOATS = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64})


def common_type(operands: Sequence[Tensor]) -> torch.dtype:
    """`torch.result_type`, for any number of operands."""
    if all(x.dtype is operands[0].dtype for x in operands):
        return operands[0].dtype

    def widest(rank: int) -> Tensor:
        types = [x.dtype for x in operands if min(x.dim(), 1) == rank] or [torch.bool]
        return torch.empty([1] * rank, dtype=reduce(torch.promote_types, types), device="meta")

    return torch.result_type(widest(0), widest(1))


def float_type(name: str, operands: Sequence[Tensor]) -> torch.dtype:
    """The result's type for a real function."""
    for x in operands:
        require_strided(name, x)
        if x.dtype not in FLOATS and (x.is_floating_point() or x.is_complex() or x.is_quantized):
            raise RuntimeError(
                f"{name}: takes float16, bfloat16, float32, float64, integers or bool, "
                f"got {x.dtype}"
            )
    floats = [x for x in operands if x.dtype in FLOATS]
    return common_type(floats) if floats else torch.get_default_dtype()


def deciding_operand(name: str, operands: Sequence[Tensor]) -> Tensor:
    """An operand on the result's device."""
    placed = [x for x in operands if not (x.is_cpu and x.dim() == 0)] or operands
    if any(x.device != placed[0].device for x in placed):
        devices = " and ".join(str(x.device) for x in operands)
        raise RuntimeError(
            f"{name}: takes tensors on one device, or a 0-d CPU tensor, got {devices}"
        )
    return placed[0]


def result_shape(name: str, operands: Sequence[Tensor]) -> torch.Size:
    if len(operands) == 1:
        return operands[0].shape
    try:
        return torch.broadcast_tensors(*operands)[0].shape
    except RuntimeError:
        shapes = " and ".join(str(tuple(x.shape)) for x in operands)
        raise RuntimeError(f"{name}: takes shapes that broadcast, got {shapes}") from None


def result_layout(name: str, operands: Sequence[Tensor], dtype: torch.dtype) -> Tensor:
    """A meta tensor, laid out like the first operand that needs no broadcast."""
    shape = result_shape(name, operands)
    for x in operands:
        if x.shape == shape:
            return dense_layout(x, dtype)
    return torch.empty(shape, dtype=dtype, device="meta")


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Keeps the order of the dimensions, and leaves an expanded one expanded."""
    if x.dtype is dtype:
        return x
    x = x if x.is_cpu else in_plain_format(x)
    if x.numel() == 0 or 0 not in x.stride():
        return dense(x, dtype)
    stored = [size if stride else 1 for size, stride in zip(x.shape, x.stride(), strict=True)]
    return dense(x.as_strided(stored, x.stride()), dtype).expand(x.shape)

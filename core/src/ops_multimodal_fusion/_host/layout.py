"""Kernels take flat buffers of one type. This is where any other tensor becomes one."""

import torch
from torch import Tensor


def require_strided(operator: str, x: Tensor) -> None:
    """Raise an error that names `operator` if `x` is sparse, or otherwise not strided."""
    if x.layout is not torch.strided:
        raise RuntimeError(f"{operator}: takes strided tensors, got {x.layout}; call .to_dense()")


def dense(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x` in the layout of `torch.empty_like(x, dtype=dtype)`, copied only if it must be."""
    if x.dtype is dtype and x.is_contiguous():
        return x
    return conform(x, dense_layout(x, dtype))


def dense_layout(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`torch.empty_like(x, dtype=dtype)` as a meta tensor."""
    if not x.is_cpu:  # torch_npu's empty_like forgets the order of dimensions on the way to meta
        x = torch.empty_strided(x.shape, x.stride(), device="meta")
    return torch.empty_like(x, dtype=dtype, device="meta")


def conform(x: Tensor, like: Tensor) -> Tensor:
    """`x` cast and broadcast to the type, shape and layout of the dense tensor `like`."""
    if x.dtype is like.dtype and x.shape == like.shape:
        steps = zip(x.shape, x.stride(), like.stride(), strict=True)
        if all(ours == theirs or size == 1 for size, ours, theirs in steps):
            return x
    return x.new_empty_strided(like.shape, like.stride(), dtype=like.dtype).copy_(x)


def share_addresses(x: Tensor, y: Tensor) -> bool:
    """Whether the ranges of memory from each one's first element to its last overlap."""
    if not (x.numel() and y.numel()) or x.device != y.device:
        return False
    return x.data_ptr() < _end_address(y) and y.data_ptr() < _end_address(x)


def _end_address(x: Tensor) -> int:
    if x.is_contiguous():
        return x.data_ptr() + x.nbytes
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.data_ptr() + (last + 1) * x.itemsize

"""The further forms of a declared function: with `out`, and on jagged tensors."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._host.layout import share_addresses
from .._transforms.autograd import device_alone
from .operands import deciding_operand, result_shape
from .operator import Elementwise


def register(elementwise: Elementwise, library: torch.library.Library, overload: Any) -> None:
    name, parameters = elementwise.name, elementwise.declared.parameters
    library.define(f"{name}.out({parameters}, *, Tensor(a!) out) -> Tensor(a!)")
    into = partial(_into, elementwise, overload)
    library.impl(f"{name}.out", into, "CompositeImplicitAutograd", with_keyset=True)
    jagged = partial(_on_jagged, name, overload)
    library.impl(name, jagged, "CompositeImplicitAutogradNestedTensor")


def _into(
    elementwise: Elementwise, overload: Any, keyset: Any, *arguments: Any, out: Tensor
) -> Tensor:
    name, operands = elementwise.name, elementwise.operands(arguments)
    if torch.is_grad_enabled() and _torch.any_requires_grad(out, *operands):
        raise RuntimeError(
            f"{name}: a call with out has no derivative, but got a tensor that requires grad; "
            "leave out `out`, or call it under torch.no_grad()"
        )
    if any(x.is_nested for x in (out, *operands)):
        jagged = _first_jagged(name, (out, *operands))
        if not out.is_nested:
            raise RuntimeError(f"{name}: out must be jagged like the input, got {out.layout}")
        *values, out_values = (_values(name, x, jagged) for x in (*arguments, out))
        overload.overloadpacket.out(*values, out=out_values)
        return out

    dtype = elementwise.result_type(operands)
    _prepare(name, out, operands, dtype)
    # Tracers, tensor subclasses and forward mode must see an operator that they know, and a copy.
    direct = device_alone(keyset) is not None and not _torch.tangents_are_possible()
    safe = direct and out.dtype is dtype and not any(_is_in_the_way(x, out) for x in operands)
    if safe and elementwise.compute_into(out, arguments):
        torch.autograd.graph.increment_version(out)
        return out
    return out.copy_(overload(*arguments))


def _prepare(name: str, out: Tensor, operands: list[Tensor], dtype: torch.dtype) -> None:
    """torch's rules for `out`, except that only an empty one is resized."""
    shape, device = result_shape(name, operands), deciding_operand(name, operands).device
    if out.layout is not torch.strided:
        raise RuntimeError(f"{name}: out must be a strided tensor, got {out.layout}")
    if out.device != device:
        raise RuntimeError(f"{name}: out must be on {device} like the input, got {out.device}")
    if out.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(f"{name}: out is an inference tensor, outside torch.inference_mode()")
    if not torch.can_cast(dtype, out.dtype):
        raise RuntimeError(f"{name}: out must be able to hold {dtype}, got {out.dtype}")
    if out.shape != shape:
        if out.numel() != 0:
            raise RuntimeError(
                f"{name}: out must have the shape {tuple(shape)} or be empty, "
                f"got {tuple(out.shape)}"
            )
        out.resize_(shape)
    elif not out.is_contiguous() and any(
        stride == 0 and size > 1 for size, stride in zip(shape, out.stride(), strict=True)
    ):
        raise RuntimeError(f"{name}: out must not be expanded, got strides {out.stride()}")


def _is_in_the_way(x: Tensor, out: Tensor) -> bool:
    """Whether writing an element of `out` could change another element of `x`."""
    if x is out or x.dtype is not out.dtype or not share_addresses(x, out):  # a cast is a copy
        return False
    return (x.data_ptr(), x.shape, x.stride()) != (out.data_ptr(), out.shape, out.stride())


def _on_jagged(name: str, overload: Any, *arguments: Any) -> Tensor:
    jagged = _first_jagged(name, arguments)
    values = overload(*(_values(name, x, jagged) for x in arguments))
    return torch.nested.nested_tensor_from_jagged(values, **_torch.jagged_structure(jagged))


def _first_jagged(name: str, arguments: tuple[Any, ...]) -> Tensor:
    nested = [x for x in arguments if isinstance(x, Tensor) and x.is_nested]
    if any(x.layout is not torch.jagged for x in nested):
        raise RuntimeError(
            f"{name}: takes nested tensors made with layout=torch.jagged, got torch.strided"
        )
    return nested[0]


def _values(name: str, x: Any, jagged: Tensor) -> Any:
    """`x` as it stands beside `jagged.values()`."""
    ragged = _torch.jagged_structure(jagged)["jagged_dim"]
    if not isinstance(x, Tensor) or (not x.is_nested and x.dim() < jagged.dim() - ragged):
        return x
    if x.is_nested:
        if x.dim() == jagged.dim() and x.shape[ragged] == jagged.shape[ragged]:
            return x.values()
    elif x.dim() <= jagged.dim() and x.shape[ragged - jagged.dim()] == 1:
        # torch's own broadcasting gives each sequence its row.
        return (torch.ones_like(jagged, dtype=x.dtype) * x).values()
    raise RuntimeError(
        f"{name}: takes shapes that broadcast, and jagged tensors that share their offsets, "
        f"got {tuple(jagged.shape)} and {tuple(x.shape)}"
    )

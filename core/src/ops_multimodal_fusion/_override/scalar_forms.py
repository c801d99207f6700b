"""The overloads that take a number for one of two tensors, such as `special_zeta.other_scalar`.

torch's own kernels for them pass the number on as a special tensor, which reaches a Python kernel
as a number again and cannot be handed back. So ours make a plain tensor of it.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from .. import _torch

_MARK = "_stands_for_a_number"


@cache
def overloads(aten: str) -> dict[Any, Any]:
    """Each with the overload that takes two tensors instead: the functional one, or `out=`."""
    packet = getattr(torch.ops.aten, aten)
    types = {
        overload: [str(parameter.type) for parameter in _torch.schema_of(overload).arguments]
        for overload in (getattr(packet, name) for name in packet.overloads())
    }
    if types[packet.default] != ["Tensor", "Tensor"]:
        return {}
    return {
        overload: packet.out if given[2:] else packet.default
        for overload, given in types.items()
        if sorted(given[:2]) == ["Tensor", "number"] and given[2:] in ([], ["Tensor"])
    }


def functional_overloads(aten: str) -> list[Any]:
    functional = getattr(torch.ops.aten, aten).default
    return [overload for overload, plain in overloads(aten).items() if plain is functional]


def with_tensors(arguments: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """The number becomes a 0-d CPU tensor that leaves a real function's type as it is."""
    tensor, number = arguments if isinstance(arguments[0], Tensor) else arguments[::-1]
    dtype = torch.result_type(tensor, number if isinstance(number, complex) else 1.0)
    if dtype.itemsize == 2 and tensor.dtype is dtype and tensor.dim():
        dtype = torch.float32  # which has no say either, and lets the route choose how to round
    elif (
        dtype.itemsize == 2
        and tensor.dtype is dtype
        and number % 1 == 0
        and 0 < abs(number) < 2**53
    ):
        dtype = torch.int64  # the same for a whole number, such as a degree, beside a 0-d tensor
    widest = torch.complex128 if dtype.is_complex else torch.float64
    made = torch.scalar_tensor(number, dtype=widest, device="cpu").to(dtype)
    setattr(made, _MARK, True)
    return tuple(x if x is tensor else made for x in arguments)


def stands_for_a_number(x: Tensor) -> bool:
    return hasattr(x, _MARK)


def run(plain: Any, _: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The kernel on a device's key."""
    return plain(*with_tensors(arguments), **keywords)

"""What a declared function does with arguments that are not tensors."""

from numbers import Complex, Integral, Real
from typing import Any

import torch
from torch import Tensor

from . import operands
from .declaration import Declared


class ArgumentError(TypeError, RuntimeError):
    """Python says TypeError for an argument of the wrong kind, and `torch.ops` RuntimeError."""


def with_tensors(declared: Declared, arguments: tuple[Any, ...], out: Any) -> list[Any]:
    """Python numbers beside a tensor become 0-d CPU tensors of the result's type."""
    inputs, rest = arguments[: len(declared.inputs)], arguments[len(declared.inputs) :]
    tensors = [x for x in inputs if isinstance(x, Tensor)]
    for name, x in zip(declared.inputs, inputs, strict=True):
        is_number = isinstance(x, Complex if declared.integers else Real)
        if not (isinstance(x, Tensor) or (tensors and is_number)):
            raise ArgumentError(_advice(declared, name, x, arguments))
    if not (out is None or isinstance(out, Tensor)):
        raise ArgumentError(_advice(declared, "out", out, arguments))

    numbers = {i: _builtin(x) for i, x in enumerate(inputs) if not isinstance(x, Tensor)}
    if declared.integers:
        dtype = operands.common_type(tensors)
        for number in numbers.values():
            dtype = torch.result_type(torch.empty(1, dtype=dtype, device="meta"), number)
    else:
        floats = [x for x in tensors if x.dtype in operands.FLOATS]
        dtype = operands.common_type(floats) if floats else torch.get_default_dtype()
    converted = {i: _as_tensor(declared.name, number, dtype) for i, number in numbers.items()}
    return [*(converted.get(i, x) for i, x in enumerate(inputs)), *rest]


def _builtin(number: Any) -> Any:
    """NumPy's scalars count as Python's."""
    if isinstance(number, int | float | complex):
        return number
    if isinstance(number, Real):
        return int(number) if isinstance(number, Integral) else float(number)
    return complex(number)


def _as_tensor(operator: str, number: Any, dtype: torch.dtype) -> Tensor:
    """Through the widest type of its kind, so that it wraps or overflows as it does in torch."""
    if dtype.is_floating_point or dtype.is_complex:
        widest = torch.complex128 if dtype.is_complex else torch.float64
        number = number + 0.0 if isinstance(number, int) else number
    elif not -(2**63) <= number < 2**63:
        raise OverflowError(f"{operator}: an integer must fit in 64 bits, got {number}")
    else:
        widest = torch.int64
    return torch.scalar_tensor(number, dtype=widest, device="cpu").to(dtype)


def _advice(declared: Declared, name: str, x: Any, arguments: tuple[Any, ...]) -> str:
    is_array = type(x).__module__ == "numpy" and type(x).__name__ == "ndarray"
    is_short = x is None or isinstance(x, Complex)
    got = "a NumPy array" if is_array else repr(x) if is_short else f"a {type(x).__name__}"
    rule = f"{declared.name}: {name} must be a tensor, got {got}"
    count = len(declared.inputs)
    if isinstance(x, Complex) and any(isinstance(s, Tensor) for s in arguments[count:]):
        numbers = [repr(value) for value in arguments if not isinstance(value, Tensor)]
        call = ", ".join([*declared.inputs, *numbers])
        return f"{rule}; the tensor comes first, unlike in torch: write {declared.name}({call})"
    if name == "out":
        takes = ", ".join([*declared.names, "out"])
        return f"{rule}; {declared.name} takes ({takes}): write out=torch.empty(0), or leave it out"
    if isinstance(x, Complex) and not isinstance(x, Real):
        return f"{rule}; a number may stand beside a tensor, but it must be real"
    if x is None:
        return f"{rule}; write {name}=torch.tensor([...]), or skip the call where it is None"
    return (
        f"{rule}; write {'torch.from_numpy' if is_array else 'torch.tensor'}({name}) in its place"
    )

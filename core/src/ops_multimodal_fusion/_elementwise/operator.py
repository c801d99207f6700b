"""The Python half of one declared kernel: checks, casts, and the choice of where it runs."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from .._host.layout import conform, require_strided
from .._host.libraries import Native
from .._host.npu_formats import in_plain_format
from .declaration import Declared
from .operands import (
    FLOATS,
    cast,
    common_type,
    deciding_operand,
    float_type,
    result_layout,
)

_INTEGERS = frozenset({torch.int32, torch.int64})
_STRIDED = torch.strided
_Kernel = Callable[..., Any]


class Elementwise:
    """Its methods take arguments as the dispatcher gives them, less those at their defaults."""

    def __init__(
        self,
        declared: Declared,
        native: Native,
        portable: Callable[..., Tensor] | None,
        unrounded: int | None = None,
    ) -> None:
        self._unrounded = unrounded
        self.declared, self.name = declared, declared.name
        self._native, self._portable = native, portable
        self._types = FLOATS | _INTEGERS if declared.integers else FLOATS
        self._inputs, self._factor = len(declared.inputs), len(declared.names)
        self._scalars = list(enumerate(declared.scalars, self._inputs))
        self._kernel, self._kernel_out = self._kernels()
        self._kernel_scalars = lru_cache(self._plain_scalars)

    def _kernels(self) -> tuple[_Kernel, _Kernel]:
        parameters = self.declared.kernel_parameters
        return (
            self._native.kernel(f"{self.name}({parameters}) -> Tensor"),
            self._native.kernel(f"{self.name}.out({parameters}, *, Tensor(a!) out) -> ()"),
        )

    def shortcut(self, inputs: tuple[Tensor, ...], scalars: tuple[Any, ...]) -> Tensor | None:
        """For CPU inputs. None if the operator must parse, cast or refuse the arguments."""
        dtype = inputs[0].dtype
        try:
            if self._factor == 1 and not scalars:
                return self._kernel(*inputs) if dtype in self._types else None
            for x in inputs:
                if x.dtype is not dtype:
                    return None
            for value in scalars:
                if type(value) is not int:
                    return None
            tail = self._kernel_scalars(dtype, scalars)
            return None if tail is None else self._kernel(*inputs, *tail)
        except NotImplementedError:  # sparse or nested
            return None

    def _plain_scalars(self, dtype: torch.dtype, scalars: tuple[int, ...]) -> list[Any] | None:
        if dtype not in self._types or len(scalars) != len(self._scalars):
            return None
        if any(value.bit_length() > 63 for value in scalars):
            return None
        return self._for_kernel((None,) * self._inputs + scalars, dtype)[self._inputs :]

    def compute(self, *arguments: Any) -> Tensor:
        # The common case is spelt out, because each further call is a few percent of a small one.
        dtype = arguments[0].dtype
        if dtype in self._types:
            for x in arguments[: self._inputs] + arguments[self._factor :]:
                if not (x.is_cpu and x.dtype is dtype and x.layout is _STRIDED):
                    break
            else:
                if self._scalars:
                    return self._kernel(*self._for_kernel(arguments, dtype))
                return self._kernel(*arguments)
        operands = self.operands(arguments)
        dtype, deciding = self.result_type(operands), deciding_operand(self.name, operands)
        if self._would_round(arguments, dtype):
            return cast(self.compute(*self._widened(arguments, dtype)), dtype)
        if dtype in self._types and self._native.serves(deciding, dtype):
            return self._kernel(*self._for_kernel(self._cast(arguments, dtype), dtype))
        layout = result_layout(self.name, operands, dtype)
        return conform(self._fall_back(arguments, dtype, deciding.device), layout)

    def compute_into(self, out: Tensor, arguments: tuple[Any, ...]) -> bool:
        """Writes `out`, which has the result's type, device and shape, if our kernel runs there."""
        served = out.dtype in self._types and self._native.serves(out)
        served = served and not self._would_round(arguments, out.dtype)
        if served:
            self._kernel_out(
                *self._for_kernel(self._cast(arguments, out.dtype), out.dtype), out=out
            )
        return served

    def fake(self, *arguments: Any) -> Tensor:
        operands = self.operands(arguments)
        dtype = self.result_type(operands)
        self._checked_scalars(arguments, dtype)
        if len(operands) == 1:
            return torch.empty_like(operands[0], dtype=dtype)
        device = deciding_operand(self.name, operands).device
        like = result_layout(self.name, operands, dtype)
        return torch.empty_strided(like.shape, like.stride(), dtype=dtype, device=device)

    def operands(self, arguments: tuple[Any, ...]) -> list[Tensor]:
        found = arguments[: self._inputs] + arguments[self._factor :]
        return [x for x in found if x is not None]

    def result_type(self, operands: Sequence[Tensor]) -> torch.dtype:
        if not self.declared.integers:
            return float_type(self.name, operands)
        for x in operands:
            require_strided(self.name, x)
        return common_type(operands)

    def _cast(self, arguments: tuple[Any, ...], dtype: torch.dtype) -> tuple[Any, ...]:
        return tuple(cast(x, dtype) if isinstance(x, Tensor) else x for x in arguments)

    def _would_round(self, arguments: tuple[Any, ...], dtype: torch.dtype) -> bool:
        place = self._unrounded
        return place is not None and dtype.itemsize == 2 and arguments[place].dtype is not dtype

    def _widened(self, arguments: tuple[Any, ...], dtype: torch.dtype) -> list[Any]:
        """In float32, with all but the unrounded input promoted to `dtype` first."""
        return [
            cast(x if place == self._unrounded else cast(x, dtype), torch.float32)
            if isinstance(x, Tensor)
            else x
            for place, x in enumerate(arguments)
        ]

    def _checked_scalars(self, arguments: tuple[Any, ...], dtype: torch.dtype) -> list[Any]:
        values = []
        for place, scalar in self._scalars:
            value = arguments[place] if place < len(arguments) else scalar.default
            if type(value) is not int or not scalar.min <= value <= scalar.max:
                if not scalar.allows(value):
                    raise scalar.refusal(self.name, value)
                self._require_kind(scalar.name, value, dtype)
            values.append(value)
        return values

    def _require_kind(self, name: str, value: Any, dtype: torch.dtype) -> None:
        """As torch asks of `alpha`: a scalar never changes the result's type."""
        if isinstance(value, complex) and not dtype.is_complex:
            kind = "real"
        elif isinstance(value, float) and not (dtype.is_floating_point or dtype.is_complex):
            kind = "an integer"
        else:
            return
        raise RuntimeError(f"{self.name}: {name} must be {kind} for {dtype} tensors, got {value}")

    def _for_kernel(self, arguments: tuple[Any, ...], dtype: torch.dtype) -> list[Any]:
        scalars = self._checked_scalars(arguments, dtype)
        if self.declared.integers:
            given, scalars = scalars, []
            for value, scalar in zip(given, self.declared.scalars, strict=True):
                if scalar.type == "float":
                    scalars.append(float(value))
                scalars.append(0 if scalar.type == "float" and dtype in FLOATS else int(value))
        return [*arguments[: self._inputs], *scalars, *arguments[self._factor :]]

    def _fall_back(
        self, arguments: tuple[Any, ...], dtype: torch.dtype, device: torch.device
    ) -> Tensor:
        arguments = tuple(map(in_plain_format, arguments))
        scalars, inputs = self._checked_scalars(arguments, dtype), arguments[: self._inputs]
        on_npu = device.type == "npu"
        if self._portable and self.declared.integers:
            if on_npu:
                self._native.hand_over(self.name, str(dtype), to="torch_npu's operators")
            return self._portable(*inputs, *scalars)
        if self._portable and not on_npu:
            wide = torch.promote_types(dtype, torch.float32)
            result = self._portable(*(x.to(dtype).to(device, wide) for x in inputs), *scalars)
            for factor in self.operands(arguments)[self._inputs :]:
                result = torch.where(factor == 0, 0, factor * result)
            return result
        if dtype not in self._types:
            raise RuntimeError(f"{self.name}: takes float types, int32 or int64, got {dtype}")
        if on_npu:
            self._native.hand_over(self.name, str(dtype), to="our CPU kernel")
        else:
            self._native._warn(self.name, f"there is no {device.type} kernel", "our CPU kernel")
        on_cpu = tuple(x.cpu() if isinstance(x, Tensor) else x for x in arguments)
        return self._kernel(*self._for_kernel(self._cast(on_cpu, dtype), dtype)).to(device)


class Alias(Elementwise):
    """Runs the kernel of `original` under another name, with `fixed` as its last arguments."""

    def __init__(self, declared: Declared, original: Elementwise, fixed: tuple[float, ...]) -> None:
        self._original, self._fixed = original, fixed
        portable = original._portable
        super().__init__(declared, original._native, portable and self._calling(portable))

    def _kernels(self) -> tuple[_Kernel, _Kernel]:
        return self._calling(self._original._kernel), self._calling(self._original._kernel_out)

    def _calling(self, kernel: _Kernel) -> _Kernel:
        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                return kernel(*arguments, *self._fixed, **keywords)
            except RuntimeError as error:  # the binding knows only the kernel's own name
                error.args = (str(error).replace(f"{self._original.name}:", f"{self.name}:", 1),)
                raise

        return call

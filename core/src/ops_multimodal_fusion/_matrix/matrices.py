"""What the plugins for small matrices share: checks, layouts, hand-overs and routes."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import _torch
from .._host.layout import require_strided
from .._host.libraries import Native
from .._host.spec import CppRoute, Derivative, Route
from .._override import state
from .._transforms.scripting import scripted_as_operator

__all__ = [
    "HALVES",
    "REALS",
    "Solver",
    "check_matrices",
    "check_squares",
    "column_major",
    "empty_column_major",
    "hermitian_part",
    "is_tie",
    "may_be_differentiated",
    "product",
    "real_type",
    "route",
    "scripted_as_operator",
    "size_limits",
    "unused_columns",
    "widened",
]

HALVES = frozenset({torch.float16, torch.bfloat16})
"""The set of float16 and bfloat16."""
REALS = HALVES | {torch.float32, torch.float64}
"""The set of the four real float types."""
_TYPES = REALS | {torch.complex64, torch.complex128}


def size_limits(module_file: str) -> dict[str, int]:
    """Each `constexpr int` of the size_limits.h that the wheel ships beside `module_file`."""
    header = Path(module_file).with_name("size_limits.h").read_text()
    return {name: int(n) for name, n in re.findall(r"constexpr int (\w+) = (\d+);", header)}


def check_matrices(name: str, a: Tensor) -> None:
    """Raise unless `a` holds strided float or complex matrices. `name` is the user's function."""
    require_strided(name, a)
    if a.dim() < 2:
        raise RuntimeError(f"{name}: takes at least 2 dimensions, got shape {tuple(a.shape)}")
    if a.dtype not in _TYPES:
        raise RuntimeError(
            f"{name}: takes float16, bfloat16, float32, float64, complex64 or complex128, "
            f"got {a.dtype}"
        )


def check_squares(name: str, a: Tensor) -> None:
    """As `check_matrices`, and the matrices must be square."""
    check_matrices(name, a)
    if a.shape[-2] != a.shape[-1]:
        raise RuntimeError(
            f"{name}: takes square matrices in the last two dimensions, got shape {tuple(a.shape)}"
        )


def real_type(a: Tensor) -> torch.dtype:
    """The type of `a`'s real part, and so of its singular values."""
    return {torch.complex64: torch.float32, torch.complex128: torch.float64}.get(a.dtype, a.dtype)


def widened(a: Tensor) -> Tensor:
    """`a` in float32 if it has a half type, and otherwise `a` itself."""
    return a.float() if a.dtype in HALVES else a


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. The backward of torch_npu's own `@` drops tangents, which that of `bmm` keeps."""
    return a @ b if a.is_cpu else torch.einsum("...ij,...jk->...ik", a, b)


def hermitian_part(x: Tensor) -> Tensor:
    """(x + xᴴ) / 2, without overflow."""
    return x * 0.5 + x.mH * 0.5


def empty_column_major(like: Tensor, shape: Sequence[int]) -> Tensor:
    """A dense batch of column-major matrices, as `torch.linalg` returns them."""
    strides = [1, torch.sym_max(shape[-2], 1)]
    step = strides[1] * torch.sym_max(shape[-1], 1)
    for size in reversed(shape[:-2]):
        strides.insert(0, step)
        step = step * torch.sym_max(size, 1)
    return like.new_empty_strided(shape, strides)


def column_major(a: Tensor) -> Tensor:
    """`a` as dense column-major matrices: a tangent must have the layout of its result."""
    return a.mT.contiguous().mT


def may_be_differentiated() -> bool:
    """Inside a derivative's rule: whether a further derivative may be taken of it."""
    if torch.is_grad_enabled():
        return True
    # Compiled autograd cannot trace the probe, and has no tangents.
    return not torch.compiler.is_dynamo_compiling() and _torch.tangents_are_possible()


def unused_columns(gradient: Tensor) -> Tensor:
    """Which columns of a gradient are all zero, with shape (..., 1, columns).

    A loss may still depend on such a vector, through a weight that is zero just there.
    """
    return (gradient == 0).all(-2, keepdim=True)


def is_tie(gaps: Tensor) -> Tensor:
    """Where a gap is zero or subnormal, which complex division and some chips take for zero."""
    return gaps.abs() < torch.finfo(gaps.dtype).tiny


class Solver:
    """A kernel bound with omf/matrix/call.h, and the one rule for when torch stands in for it.

    The kernel takes real matrices up to order `most`, on a device and in a type that `native`
    serves. Anything else goes to `by_torch`, but from an NPU it first goes to the CPU, with a
    warning. Both take the same arguments, never in a half type on the CPU, and give a list.
    `fake` gives that list's layouts. Where an input is empty, they are filled with `if_empty`.
    """

    def __init__(
        self,
        native: Native,
        signature: str,
        *,
        most: int,
        by_torch: Callable[..., Sequence[Tensor]],
        fake: Callable[..., Sequence[Tensor]],
        if_empty: Sequence[float] = (),
    ) -> None:
        self._native, self._most = native, most
        self._kernel = native.kernel(f"{signature} -> Tensor[]")
        self._by_torch, self._fake, self._if_empty = by_torch, fake, if_empty

    def takes(self, a: Tensor) -> bool:
        """Whether our kernel computes `a`, on its own device."""
        return a.dtype in REALS and a.shape[-1] <= self._most and self._native.serves(a)

    def __call__(self, name: str, a: Tensor, *others: Any) -> Sequence[Tensor]:
        """The list of results, for checked arguments. `name` is the user's function."""
        arguments = (a, *others)
        if any(isinstance(x, Tensor) and x.numel() == 0 for x in arguments):
            results = self._fake(*arguments)
            for result, value in zip(results, self._if_empty, strict=False):
                result.fill_(value)
            return results
        if self.takes(a):
            if a.dtype not in HALVES or not a.is_cpu:
                return self._kernel(*arguments)
            return [x.to(a.dtype) for x in self._kernel(*_each_tensor(widened, arguments))]
        given = arguments
        solve = self._by_torch
        if a.device.type == "npu":
            case = f"float64, complex types or orders above {self._most}"
            self._native.hand_over(name, case, "the CPU")
            given, solve = _each_tensor(Tensor.cpu, given), partial(self, name)
        # torch's last bits depend on the layout.
        found = solve(*_each_tensor(lambda x: widened(x).contiguous(), given))
        return [_filled(*pair) for pair in zip(self._fake(*arguments), found, strict=True)]


def _each_tensor(change: Callable[[Tensor], Tensor], values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(change(x) if isinstance(x, Tensor) else x for x in values)


def _filled(result: Tensor, values: Tensor) -> Tensor:
    if not (result.dim() > 1 and result.mT.is_contiguous()):
        return result.copy_(values)
    result.mT.copy_(values.mT)  # now contiguous, which a copy between devices wants
    return result


def _on_real_tensors(habit: Callable[[], bool]) -> bool:
    # override() may first be entered under fake tensors, and other routes may be on already.
    with _torch.without_dispatch_modes(), state.paused(["cpu"]):
        return habit()


def route(
    native: Native,
    aten: str,
    habit: Callable[[], bool] | None = None,
    *,
    derivative: Derivative | None = None,
    saves: Sequence[str] = (),
    most: int = 0,
) -> Route:
    """The route that `Binder::route` bound. On the CPU it is all in C++.

    `habit` finds out something in which torch's releases differ. It is called once, before the
    route is first used, and its answer is the kernel's last argument.

    A `derivative` of the first result replaces torch's formula for matrices up to order `most`.
    `saves` then names the arguments and results that torch saves, in its order.
    """
    habit = habit and cache(partial(_on_real_tensors, habit))
    schema = _torch.schema_of(getattr(torch.ops.aten, aten).default)
    parameters = str(schema).partition("(")[2].partition(") ->")[0]
    kernel = native.kernel(f"{aten}({parameters}{', bool habit' * bool(habit)}) -> Tensor[]")

    def compute(*arguments: Any, **keywords: Any) -> Any:
        if arguments[0].dtype is not torch.float32:  # torch documents that it refuses half types
            return "the type is not float32"
        if not native.serves(arguments[0]):
            return "this wheel has no kernels for the chip"
        if habit:
            keywords["habit"] = habit()
        try:
            results = kernel(*arguments, **keywords)
        except NotImplementedError as refusal:
            return str(refusal).partition("\n")[0].rpartition(": ")[2]
        return tuple(results) if len(schema.returns) > 1 else results[0]

    def refusal(a: Tensor, *_: Any) -> str | None:
        is_served = a.dtype in REALS - HALVES and native.serves(a)
        return None if is_served and a.dim() > 1 and 0 < a.shape[-1] <= most else "torch has it"

    return Route(
        aten=aten,
        compute=compute,
        cpp=CppRoute(scalars=lambda: (habit(),) if habit else ()),
        refusal=refusal,
        derivative=derivative,
        saves=saves,
    )

"""What the plugins for small matrices share: checks, layouts, and steps of their derivatives."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _torch
from .._host.layout import require_strided
from .._host.npu_formats import in_plain_format
from .._transforms.scripting import scripted_as_operator

__all__ = [
    "HALVES",
    "REALS",
    "check_matrices",
    "check_squares",
    "column_major",
    "detached",
    "empty_column_major",
    "hermitian_part",
    "holds_vectors",
    "in_plain_format",
    "is_tie",
    "is_transformed",
    "may_be_differentiated",
    "may_have_tangents",
    "product",
    "real_type",
    "scripted_as_operator",
    "suits_final_kernel",
    "unused_columns",
    "widened",
]

HALVES = frozenset({torch.float16, torch.bfloat16})
"""The set of float16 and bfloat16."""
REALS = HALVES | {torch.float32, torch.float64}
"""The set of the four real float types."""
_TYPES = REALS | {torch.complex64, torch.complex128}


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


def holds_vectors(name: str, a: Tensor, b: Tensor) -> bool:
    """Whether torch would take the right side `b` for vectors. Raises if their length is wrong.

    The rule reads shapes, which `vmap` and sharding change, so apply it in a composite operator.
    """
    if not (b.dim() == 1 or (b.dim() == a.dim() - 1 and b.shape == a.shape[:-1])):
        return False
    if a.dim() > 1 and b.shape[-1] != a.shape[-2]:
        shapes = f"{tuple(a.shape)} and {tuple(b.shape)}"
        raise RuntimeError(f"{name}: takes a vector b with as many rows as a, got shapes {shapes}")
    return True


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


def detached(change: Tensor) -> Tensor:
    """For a gradient or a tangent: `detach` fails on the batches of `jacobian(vectorize=True)`."""
    if torch.compiler.is_dynamo_compiling() or not _torch.is_in_batch_of_gradients(change):
        return change.detach()
    with torch.no_grad(), _torch.set_forward_mode(False):
        return change.clone()


def may_be_differentiated() -> bool:
    """Inside a derivative's rule: whether a further derivative may be taken of it."""
    return torch.is_grad_enabled() or may_have_tangents()


def suits_final_kernel(x: Tensor, max_side: int) -> bool:
    """Inside a derivative's rule: whether a CPU kernel with no derivative of its own can take x."""
    fits = x.is_cpu and not x.is_complex() and all(side <= max_side for side in x.shape[-2:])
    return fits and not may_be_differentiated()


def may_have_tangents() -> bool:
    """Whether forward mode may be on. A needless True is possible."""
    # Compiled autograd cannot trace the probe, and has no tangents.
    return not torch.compiler.is_dynamo_compiling() and _torch.tangents_are_possible()


def is_transformed() -> bool:
    """Whether a transform of `torch.func` runs this code, which then may not call autograd."""
    return _torch.transforms_are_active()


def unused_columns(gradient: Tensor) -> Tensor:
    """Which columns of a gradient are all zero, with shape (..., 1, columns).

    A loss may still depend on such a vector, through a weight that is zero just there.
    """
    return (gradient == 0).all(-2, keepdim=True)


def is_tie(gaps: Tensor) -> Tensor:
    """Where a gap is zero or subnormal, which complex division and some chips take for zero."""
    return gaps.abs() < torch.finfo(gaps.dtype).tiny

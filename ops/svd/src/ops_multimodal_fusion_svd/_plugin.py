from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Operator, Plugin, hookimpl, require_strided

from ._routes import routes

_Factors = tuple[Tensor, Tensor, Tensor]

if TYPE_CHECKING:  # torch's stubs lack this type

    class _Result(NamedTuple):
        U: Tensor
        S: Tensor
        Vh: Tensor
else:
    _Result = torch.return_types.linalg_svd

_HALVES = frozenset({torch.float16, torch.bfloat16})
_TYPES = _HALVES | {torch.float32, torch.float64, torch.complex64, torch.complex128}


def svd(a: Tensor, full_matrices: bool = True) -> _Result:
    """The named tuple (U, S, Vh) with a = U diag(S) Vh, for each matrix in the last two dimensions.

    Shapes and conventions are those of `torch.linalg.svd`. A matrix that holds NaN or inf gives
    NaN in its own outputs only. float16 and bfloat16 are computed in float32.
    """
    factors = torch.ops.ops_multimodal_fusion.svd.default(a, full_matrices)
    return _Result(factors)  # type: ignore[call-arg]


def svdvals(a: Tensor) -> Tensor:
    """The singular values of each matrix in the last two dimensions, largest first."""
    return torch.ops.ops_multimodal_fusion.svdvals.default(a)


def _check(name: str, a: Tensor) -> None:
    require_strided(name, a)
    if a.dim() < 2:
        raise RuntimeError(f"{name}: takes at least 2 dimensions, got shape {tuple(a.shape)}")
    if a.dtype not in _TYPES:
        raise RuntimeError(
            f"{name}: takes float16, bfloat16, float32, float64, complex64 or complex128, "
            f"got {a.dtype}"
        )


def _empty_factor(a: Tensor, rows: int, columns: int) -> Tensor:
    """Column-major matrices, as `torch.linalg.svd` returns them on the CPU."""
    shape = (*a.shape[:-2], rows, columns)
    strides = [1, torch.sym_max(rows, 1)]
    step = strides[1] * torch.sym_max(columns, 1)
    for size in reversed(shape[:-2]):
        strides.insert(0, step)
        step = step * torch.sym_max(size, 1)
    return a.new_empty_strided(shape, strides)


def _fake_svdvals(a: Tensor) -> Tensor:
    _check("svdvals", a)
    *batch, m, n = a.shape
    real = {torch.complex64: torch.float32, torch.complex128: torch.float64}.get(a.dtype, a.dtype)
    return a.new_empty((*batch, torch.sym_min(m, n)), dtype=real)


def _fake_svd(a: Tensor, full_matrices: bool = True) -> _Factors:
    _check("svd", a)
    m, n = a.shape[-2:]
    rank = torch.sym_min(m, n)
    u = _empty_factor(a, m, m if full_matrices else rank)
    vh = _empty_factor(a, n if full_matrices else rank, n)
    return u, _fake_svdvals(a), vh


def _widened(a: Tensor) -> Tensor:
    return a.float() if a.dtype in _HALVES else a


def _svd_of_empty(a: Tensor, full_matrices: bool) -> _Factors:
    u, s, vh = _fake_svd(a, full_matrices)
    for factor in (u, vh):
        factor.zero_().diagonal(dim1=-2, dim2=-1).fill_(1)
    return u, s, vh


def _portable_svd(a: Tensor, full_matrices: bool) -> _Factors:
    u, s, vh = _fake_svd(a, full_matrices)
    theirs = torch.linalg.svd(_widened(a), full_matrices)
    return u.copy_(theirs.U), s.copy_(theirs.S), vh.copy_(theirs.Vh)


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    svd_kernel = native.kernel("svd(Tensor a, bool full_matrices) -> (Tensor, Tensor, Tensor)")
    svdvals_kernel = native.kernel("svdvals(Tensor a) -> Tensor")

    def compute_svd(a: Tensor, full_matrices: bool = True) -> _Factors:
        _check("svd", a)
        if a.numel() == 0:
            return _svd_of_empty(a, full_matrices)
        if not native.serves(a):
            return _portable_svd(a, full_matrices)
        if a.dtype not in _HALVES:
            return svd_kernel(a, full_matrices)
        u, s, vh = svd_kernel(a.float(), full_matrices)
        return u.to(a.dtype), s.to(a.dtype), vh.to(a.dtype)

    def compute_svdvals(a: Tensor) -> Tensor:
        _check("svdvals", a)
        if a.numel() == 0:
            return _fake_svdvals(a)
        if not native.serves(a):
            return _fake_svdvals(a).copy_(torch.linalg.svdvals(_widened(a)))
        if a.dtype not in _HALVES:
            return svdvals_kernel(a)
        return svdvals_kernel(a.float()).to(a.dtype)

    operators = [
        Operator(
            schema="svd(Tensor a, bool full_matrices=True) -> (Tensor U, Tensor S, Tensor Vh)",
            compute=compute_svd,
            fake=_fake_svd,
            function=svd,
        ),
        Operator(
            schema="svdvals(Tensor a) -> Tensor",
            compute=compute_svdvals,
            fake=_fake_svdvals,
            function=svdvals,
        ),
    ]
    return Plugin(api=1, native=native, operators=operators, routes=routes(native))

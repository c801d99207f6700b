from typing import TYPE_CHECKING, Literal, NamedTuple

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
_NPU_TYPES = _HALVES | {torch.float32}
_NPU_MAX_SIDE = 32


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


def _laid_out(a: Tensor, full_matrices: bool, factors: _Factors) -> _Factors:
    """`factors` with the device, type and strides that svd gives for `a`."""
    u, s, vh = _fake_svd(a, full_matrices)
    # Transposed, they are contiguous, which a copy between devices wants.
    u.mT.copy_(factors[0].reshape(u.shape).mT)
    vh.mT.copy_(factors[2].reshape(vh.shape).mT)
    return u, s.copy_(factors[1].reshape(s.shape)), vh


def _tamed(a: Tensor) -> tuple[Tensor, Tensor]:
    """Finite float32 matrices with entries near 1, for a solver that promises nothing about others.

    Also each matrix's unit: a power of two, or NaN where zeros stand in for one with NaN or inf.
    """
    a = a.float().reshape(-1, *a.shape[-2:])  # aclnnSvd takes at most 8 dimensions
    finite = a.isfinite().flatten(-2).all(-1)[..., None, None]
    a = a.where(finite, 0.0)
    size = a.abs().amax((-2, -1), keepdim=True).clamp(2.0**-126, 2.0**126)
    bits = size.view(torch.int32) & 0x7F800000
    unit, inverse = bits.view(torch.float32), (0x7F000000 - bits).view(torch.float32)
    return a * inverse, unit.where(finite, torch.nan)


def _has_vendor_svd(device: torch.device) -> bool:
    """The vendor's documents disagree on whether CANN 9.1 has aclnnSvd for the 950."""
    return "Ascend950" not in torch.get_device_module("npu").get_device_name(device)


def _torch_npu_svd(a: Tensor, full_matrices: bool) -> _Factors:
    tame, unit = _tamed(a)
    u, s, vh = torch.linalg.svd(tame, full_matrices)
    poison = unit * 0
    return u + poison, s.abs() * unit[..., 0], vh + poison


def _torch_npu_svdvals(a: Tensor) -> Tensor:
    tame, unit = _tamed(a)
    return torch.linalg.svdvals(tame).abs() * unit[..., 0]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    svd_kernel = native.kernel("svd(Tensor a, bool full_matrices) -> (Tensor, Tensor, Tensor)")
    svdvals_kernel = native.kernel("svdvals(Tensor a) -> Tensor")

    def pick_solver(name: str, a: Tensor) -> Literal["ours", "cpu", "torch_npu", "torch"]:
        if a.device.type != "npu":
            return "ours" if native.serves(a) else "torch"
        if a.dtype not in _NPU_TYPES:
            native.hand_over(name, "float64 or complex types", "the CPU")
            return "cpu"
        if max(a.shape[-2:]) > _NPU_MAX_SIDE or not native.serves(a):
            case = f"more than {_NPU_MAX_SIDE} rows or columns"
            if not _has_vendor_svd(a.device):
                native.hand_over(name, case, "the CPU")
                return "cpu"
            native.hand_over(name, case, "torch_npu's svd, in float32")
            return "torch_npu"
        return "ours"

    def compute_svd(a: Tensor, full_matrices: bool = True) -> _Factors:
        _check("svd", a)
        if a.numel() == 0:
            return _svd_of_empty(a, full_matrices)
        solver = pick_solver("svd", a)
        if solver == "cpu":
            return _laid_out(a, full_matrices, svd_kernel(_widened(a.cpu()), full_matrices))
        if solver == "torch_npu":
            return _laid_out(a, full_matrices, _torch_npu_svd(a, full_matrices))
        if solver == "torch":
            return _laid_out(a, full_matrices, torch.linalg.svd(_widened(a), full_matrices))
        if a.dtype not in _HALVES or not a.is_cpu:
            return svd_kernel(a, full_matrices)
        u, s, vh = svd_kernel(a.float(), full_matrices)
        return u.to(a.dtype), s.to(a.dtype), vh.to(a.dtype)

    def compute_svdvals(a: Tensor) -> Tensor:
        _check("svdvals", a)
        if a.numel() == 0:
            return _fake_svdvals(a)
        solver = pick_solver("svdvals", a)
        if solver == "cpu":
            return _fake_svdvals(a).copy_(svdvals_kernel(_widened(a.cpu())))
        if solver == "torch_npu":
            return _fake_svdvals(a).copy_(_torch_npu_svdvals(a).view(*a.shape[:-2], -1))
        if solver == "torch":
            return _fake_svdvals(a).copy_(torch.linalg.svdvals(_widened(a)))
        if a.dtype not in _HALVES or not a.is_cpu:
            return svdvals_kernel(a)
        return svdvals_kernel(a.float()).to(a.dtype)

    operators = [
        Operator(
            schema="svd(Tensor a, bool full_matrices=True) -> (Tensor U, Tensor S, Tensor Vh)",
            compute=compute_svd,
            fake=_fake_svd,
            function=svd,
            core_dims=2,
        ),
        Operator(
            schema="svdvals(Tensor a) -> Tensor",
            compute=compute_svdvals,
            fake=_fake_svdvals,
            function=svdvals,
            core_dims=2,
        ),
    ]
    return Plugin(api=1, native=native, operators=operators, routes=routes(native))

"""Picks the solver for a device, type and shape, and runs it."""

from typing import Literal

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, matrices, selection

from . import _limits
from ._shapes import Factors, fake_svd, fake_svdvals

_NPU_TYPES = matrices.HALVES | {torch.float32}


def _svd_of_empty(a: Tensor, full_matrices: bool) -> Factors:
    u, s, vh = fake_svd(a, full_matrices)
    for factor in (u, vh):
        factor.zero_().diagonal(dim1=-2, dim2=-1).fill_(1)
    return u, s, vh


def _laid_out(a: Tensor, full_matrices: bool, factors: Factors) -> Factors:
    """`factors` with the device, type and strides that svd gives for `a`."""
    u, s, vh = fake_svd(a, full_matrices)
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


def _torch_npu_svd(a: Tensor, full_matrices: bool) -> Factors:
    tame, unit = _tamed(a)
    u, s, vh = torch.linalg.svd(tame, full_matrices)
    poison = unit * 0
    return u + poison, s.abs() * unit[..., 0], vh + poison


def _torch_npu_svdvals(a: Tensor) -> Tensor:
    tame, unit = _tamed(a)
    return torch.linalg.svdvals(tame).abs() * unit[..., 0]


class Solvers:
    def __init__(self, native: Native) -> None:
        self._native = native
        self._svd = native.kernel("svd(Tensor a, bool full_matrices) -> (Tensor, Tensor, Tensor)")
        self._svdvals = native.kernel("svdvals(Tensor a) -> Tensor")

    def _pick(
        self, name: str, a: Tensor, full_matrices: bool
    ) -> Literal["ours", "cpu", "torch_npu", "torch"]:
        if a.device.type != "npu":
            return "ours" if self._native.serves(a) else "torch"
        if a.dtype not in _NPU_TYPES:
            self._native.hand_over(name, "float64 or complex types", "the CPU")
            return "cpu"
        fits = _limits.suits_npu(a.size(-2), a.size(-1), full_matrices)
        if not (fits and self._native.serves(a)):
            case = f"(except in {_limits.NPU_REDUCED}) more than {_limits.NPU_SIDE} rows or columns"
            if not _has_vendor_svd(a.device):
                self._native.hand_over(name, case, "the CPU")
                return "cpu"
            self._native.hand_over(name, case, "torch_npu's svd, in float32")
            return "torch_npu"
        return "ours"

    def _selected(self, a: Tensor, select: list[int]) -> Factors:
        u, s, vh = fake_svd(a, False, select)
        whole = self.svd(a, False)
        for part, factor in (u, whole[0]), (s, whole[1]), (vh.mT, whole[2].mT):
            part.copy_(selection.columns(factor, select))
        return u, s, vh

    def svd(
        self,
        a: Tensor,
        full_matrices: bool = True,
        select: list[int] | None = None,
        name: str = "svd",
    ) -> Factors:
        if select is not None:
            return self._selected(a, select)
        matrices.check_matrices(name, a)
        if a.numel() == 0:
            return _svd_of_empty(a, full_matrices)
        solver = self._pick(name, a, full_matrices)
        if solver == "cpu":
            return _laid_out(a, full_matrices, self._svd(matrices.widened(a.cpu()), full_matrices))
        if solver == "torch_npu":
            return _laid_out(a, full_matrices, _torch_npu_svd(a, full_matrices))
        if solver == "torch":
            return _laid_out(a, full_matrices, torch.linalg.svd(matrices.widened(a), full_matrices))
        if a.dtype not in matrices.HALVES or not a.is_cpu:
            return self._svd(a, full_matrices)
        u, s, vh = self._svd(a.float(), full_matrices)
        return u.to(a.dtype), s.to(a.dtype), vh.to(a.dtype)

    def svdvals(self, a: Tensor) -> Tensor:
        matrices.check_matrices("svdvals", a)
        if a.numel() == 0:
            return fake_svdvals(a)
        solver = self._pick("svdvals", a, False)
        if solver == "cpu":
            return fake_svdvals(a).copy_(self._svdvals(matrices.widened(a.cpu())))
        if solver == "torch_npu":
            return fake_svdvals(a).copy_(_torch_npu_svdvals(a).view(*a.shape[:-2], -1))
        if solver == "torch":
            return fake_svdvals(a).copy_(torch.linalg.svdvals(matrices.widened(a)))
        if a.dtype not in matrices.HALVES or not a.is_cpu:
            return self._svdvals(a)
        return self._svdvals(a.float()).to(a.dtype)

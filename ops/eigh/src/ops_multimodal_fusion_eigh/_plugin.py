from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Native, Operator, Plugin, hookimpl, matrices, selection

from . import _derivatives, _phase
from ._functions import eigh, eigvalsh

MAX_ORDER = matrices.size_limits(__file__)["kMaxOrder"]


def _is_upper(name: str, a: Tensor, triangle: str) -> bool:
    """Checks the arguments too."""
    matrices.check_squares(name, a)
    if triangle not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{name}: takes UPLO 'L' or 'U', got {triangle!r}")
    return triangle in "Uu"


def _layouts(a: Tensor, upper: bool, with_vectors: bool) -> list[Tensor]:
    values = a.new_empty((*a.shape[:-2], a.shape[-1]), dtype=matrices.real_type(a))
    return [values, matrices.empty_column_major(a, a.shape) if with_vectors else a.new_empty(0)]


def _by_torch(a: Tensor, upper: bool, with_vectors: bool) -> list[Tensor]:
    """A matrix that is not finite is set aside, since torch would fail the whole batch for it."""
    read = a.triu() if upper else a.tril()
    if read.is_complex():
        read.diagonal(0, -2, -1).imag.zero_()
    sound = read.isfinite().all(-1).all(-1, keepdim=True)
    read, triangle = read.where(sound.unsqueeze(-1), 0), "U" if upper else "L"
    if not with_vectors:
        return [torch.linalg.eigvalsh(read, triangle).where(sound, torch.nan), a.new_empty(0)]
    values, vectors = torch.linalg.eigh(read, triangle)
    return [values.where(sound, torch.nan), vectors.where(sound.unsqueeze(-1), torch.nan)]


def _fake_eigh(a: Tensor, UPLO: str = "L", select: list[int] | None = None) -> tuple[Tensor, ...]:
    upper = _is_upper("eigh", a, UPLO)
    selection.check("eigh", select)
    return tuple(_layouts(selection.columns(a, select), upper, True))


def _fake_eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    return _layouts(a, _is_upper("eigvalsh", a, UPLO), False)[0]


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    return eigh(torch.tensor([[5.0, 2.0], [2.0, 2.0]]).to(device)).eigenvalues, [1.0, 6.0]


@hookimpl
def omf_plugin() -> Plugin:
    native = Native(__file__)
    signature = "eigh(Tensor a, bool upper, bool with_vectors)"
    solve = matrices.Solver(native, signature, most=MAX_ORDER, by_torch=_by_torch, fake=_layouts)

    def compute_eigh(a: Tensor, UPLO: str = "L", select: list[int] | None = None) -> Any:
        if select is None:
            return tuple(solve("eigh", a, _is_upper("eigh", a, UPLO), True))
        pairs = zip(_fake_eigh(a, UPLO, select), compute_eigh(a, UPLO), strict=True)
        return tuple(part.copy_(selection.columns(whole, select)) for part, whole in pairs)

    def compute_eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
        return solve("eigvalsh", a, _is_upper("eigvalsh", a, UPLO), False)[0]

    operators = [
        Operator(
            schema='eigh(Tensor a, str UPLO="L", int[]? select=None)'
            " -> (Tensor eigenvalues, Tensor eigenvectors)",
            compute=compute_eigh,
            fake=_fake_eigh,
            function=eigh,
            derivative=_derivatives.EIGH,
            core_dims=2,
            autocast_to_float32=True,
        ),
        Operator(
            schema='eigvalsh(Tensor a, str UPLO="L") -> Tensor',
            compute=compute_eigvalsh,
            fake=_fake_eigvalsh,
            function=eigvalsh,
            derivative=_derivatives.EIGVALSH,
            core_dims=2,
            autocast_to_float32=True,
        ),
        _derivatives.GUARD,
        _derivatives.RESOLVENT,
        _derivatives.gradient_operator(native, MAX_ORDER),
        _phase.OPERATOR,
    ]
    routes = [matrices.route(native, "_linalg_eigh")]
    return Plugin(api=1, self_test=_self_test, native=native, operators=operators, routes=routes)

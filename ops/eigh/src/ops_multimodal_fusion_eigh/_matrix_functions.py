"""The square root, the logarithm and any other function of a symmetric matrix."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import Operator, matrices

from . import _curves, _guards
from ._declared import solvers

_ours = torch.ops.ops_multimodal_fusion


@matrices.scripted_as_operator
def matrix_sqrt(a: Tensor) -> Tensor:
    """The semidefinite square root of each symmetric or Hermitian matrix.

    Only the lower triangle is read. An eigenvalue that rounding has left just below zero counts as
    zero, so a singular covariance has a root. A matrix that is clearly indefinite, or not finite,
    gives NaN in its own result only. Derivatives are right at equal eigenvalues too.
    """
    return torch.ops.ops_multimodal_fusion.matrix_sqrt.default(a)


@matrices.scripted_as_operator
def matrix_log(a: Tensor) -> Tensor:
    """The logarithm of each symmetric or Hermitian positive definite matrix.

    Only the lower triangle is read. A matrix with an eigenvalue that is not positive gives NaN or
    inf in its own result only. Derivatives are right at equal eigenvalues too.
    """
    return torch.ops.ops_multimodal_fusion.matrix_log.default(a)


def matrix_function(a: Tensor, f: Callable[[Tensor], Tensor]) -> Tensor:
    """V diag(f(w)) Vᴴ, for the eigenvalues w and vectors V of each symmetric or Hermitian matrix.

    Only the lower triangle is read. `f` is an elementwise torch function, real or complex. It gets
    w with shape (..., n), and for derivatives other points with one more dimension in front.
    Parameters that it closes over get their gradients. With shape (..., 1) they may differ from
    matrix to matrix, and broadcast with the batch. Derivatives are right at equal eigenvalues too.
    """
    matrices.check_squares("matrix_function", a)
    if _leaves_npu("matrix_function", a):
        return _on_host(lambda host: matrix_function(host, lambda w: f(w.to(a.device)).cpu()), a)
    wide = matrices.widened(matrices.in_plain_format(a))
    may_vary = _curves.may_vary(a)
    w, vectors = _ours.eigh.default(wide.detach() if may_vary else wide)
    values = f(w.clone())  # f may work in place
    if not isinstance(values, Tensor) or not _keeps_shape(values, w):
        got = f"shape {tuple(values.shape)}" if isinstance(values, Tensor) else repr(values)
        raise RuntimeError(
            f"matrix_function: takes an elementwise f, got {got} from shape {tuple(w.shape)}"
        )
    is_sampled = a.numel() != 0 and may_vary and not _is_exported()
    mixes = _guards.mixes_entries(f, w, values) if is_sampled else None
    if values.shape != w.shape:
        shape = (*values.shape, w.shape[-1])
        wide, vectors, w = wide.expand(shape), vectors.expand(shape), w.expand(values.shape)

    def of_part(part: Callable[[Tensor], Tensor]) -> Tensor:
        row, found = w.unsqueeze(-2), part(values).to(w.dtype).unsqueeze(-2)
        if mixes is not None:
            first, row, bends = _curves.sample(lambda x: part(f(x.clone())).to(w.dtype), found, row)
            first = first.masked_fill(mixes, torch.nan)
        else:
            first = bends = torch.full_like(row, torch.nan).expand_as(vectors)
            if a.numel():  # should a graph that was traced here be differentiated in a after all
                found = found + torch.real(_ours._matrix_function_unsampled.default(wide))
        return _ours._matrix_function.default(wide, found, vectors, first, row, bends)

    if values.is_complex():
        return of_part(torch.real) + 1j * of_part(torch.imag)
    return _narrowed(of_part(lambda x: x), a)


def _leaves_npu(name: str, a: Tensor) -> bool:
    leaves = a.device.type == "npu" and (a.dtype is torch.float64 or a.is_complex())
    if leaves and not torch.compiler.is_compiling():
        solvers.native.hand_over(name, "float64 or complex types", "the CPU")
    return leaves


def _on_host(function: Callable[[Tensor], Tensor], a: Tensor) -> Tensor:
    # torch_npu's copies to the host miss a lazy negation, and may conjugate twice.
    return function(matrices.in_plain_format(a).resolve_conj().resolve_neg().cpu()).to(a.device)


def _keeps_shape(values: Tensor, w: Tensor) -> bool:
    pairs = zip(reversed(values.shape), reversed(w.shape), strict=False)
    fits = values.dim() >= w.dim() and all(own in (size, 1) for size, own in pairs)
    return fits and values.shape[-1] == w.shape[-1]


def _is_exported() -> bool:
    """torch cannot export the derivative of f."""
    return torch.compiler.is_exporting() and not torch.compiler.is_dynamo_compiling()


def _narrowed(result: Tensor, a: Tensor) -> Tensor:
    """Under autocast it stays in float32, as the results of `eigh` do."""
    if a.dtype not in matrices.HALVES:
        return result
    is_cast = torch.amp.is_autocast_available(a.device.type)
    return result if is_cast and torch.is_autocast_enabled(a.device.type) else result.to(a.dtype)


def _decomposed(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A row of eigenvalues, in units of u², the vectors, and u.

    u is 1 unless an eigenvalue might overflow or be subnormal, though its root is not.
    """
    a = matrices.widened(a)
    limits = torch.finfo(a.dtype)
    diagonal = _curves.batch_innermost(torch.real(_curves.diagonal(a)))
    trace = diagonal.sum(-1, keepdim=True)
    has_tiny = (diagonal < math.sqrt(limits.tiny)).any(-1, keepdim=True)
    units = torch.ones_like(trace).masked_fill(trace > limits.max / 4, 256)
    units = units.masked_fill(has_tiny & (trace < limits.max * limits.eps**4 / 4), limits.eps**2)
    w, vectors = _ours.eigh.default(a * units.square().reciprocal())
    return w.unsqueeze(-2), vectors, units


def _rounding(a: Tensor) -> float:
    """How far below zero rounding may leave an eigenvalue, as a share of the largest."""
    n, is_half = a.shape[-1], a.dtype in matrices.HALVES
    of_solver = 10 * torch.sym_min(n, 32) * torch.finfo(torch.float32 if is_half else a.dtype).eps
    return of_solver + 2 * torch.finfo(a.dtype).eps * is_half


def _sqrt_parts(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    row, vectors, units = _decomposed(a)
    is_indefinite = row[..., :1] < row[..., -1:] * -_rounding(a)
    roots = row.clamp(min=0).sqrt() * units.masked_fill(is_indefinite, torch.nan)
    return roots.clone(), vectors, roots


def _log_parts(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    row, vectors, units = _decomposed(a)
    return row.log() + units.square().log(), vectors, row.sqrt() * units


def _checked(name: str, parts: Callable[..., Any], a: Tensor) -> Any:
    matrices.check_squares(name, a)
    if _leaves_npu(name, a):
        return tuple(x.to(a.device) for x in parts(a.cpu()))
    return parts(a)


def _from_parts(name: str, a: Tensor) -> Tensor:
    matrices.check_squares(name, a)
    if _leaves_npu(name, a):
        return _on_host(partial(_from_parts, name), a)
    parts = getattr(_ours, f"_{name}_parts").default(a.detach())
    wide = matrices.widened(matrices.in_plain_format(a))
    return _narrowed(getattr(_ours, f"_{name}").default(wide, *parts), a)


def _operators(function: Callable[..., Tensor], parts: Callable[..., Any]) -> list[Operator]:
    """The parts have an operator of their own, so that DTensor and vmap see one step."""
    name, whole = function.__name__, partial(_from_parts, function.__name__)
    parts = partial(_checked, name, parts)
    results = "(Tensor values, Tensor vectors, Tensor roots)"
    return [
        Operator(
            schema=f"_{name}_parts(Tensor a) -> {results}", compute=parts, fake=parts, core_dims=2
        ),
        Operator(
            schema=f"{name}(Tensor a) -> Tensor",
            compute=whole,
            fake=whole,
            function=function,
            core_dims=2,
            composite=True,
        ),
    ]


OPERATORS = [*_operators(matrix_sqrt, _sqrt_parts), *_operators(matrix_log, _log_parts)]

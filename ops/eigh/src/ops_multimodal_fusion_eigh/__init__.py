"""The eigh plugin of ops_multimodal_fusion."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ops_multimodal_fusion.plugin import matrices, selection

from . import _derivatives, _expansion, _guards, _matrix_functions, _phase
from ._declared import solvers as _solvers
from ._functions import eigh, eigvalsh
from ._matrix_functions import matrix_function, matrix_log, matrix_sqrt

__all__ = ["eigh", "eigvalsh", "matrix_function", "matrix_log", "matrix_sqrt"]


def _portable(decompose: Callable[..., Any], a: Tensor, upper: bool) -> list[Tensor]:
    """A matrix that is not finite is set aside, since torch would fail the whole batch for it."""
    read = a.triu() if upper else a.tril()
    if read.is_complex():
        read.diagonal(0, -2, -1).imag.zero_()
    sound = read.isfinite().all(-1).all(-1, keepdim=True)
    found = decompose(read.where(sound.unsqueeze(-1), 0), "U" if upper else "L")
    values, *vectors = [found] if isinstance(found, Tensor) else found
    spoilt = [x.where(sound.unsqueeze(-1), torch.nan) for x in vectors]
    return [values.where(sound, torch.nan), *spoilt]


def _is_upper(name: str, triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise RuntimeError(f"{name}: takes UPLO 'L' or 'U', got {triangle!r}")
    return triangle in "Uu"


def _eigh(run: Callable[..., Any], a: Tensor, UPLO: str = "L", select: Any = None) -> Any:
    if select is None:
        return run(a, _is_upper("eigh", UPLO))
    selection.check("eigh", select)
    values, vectors = (selection.columns(x, select) for x in _eigh(run, a, UPLO))
    copies = values.new_empty(values.shape), matrices.empty_column_major(vectors, vectors.shape)
    return copies[0].copy_(values), copies[1].copy_(vectors)


def _eigvalsh(run: Callable[..., Tensor], a: Tensor, UPLO: str = "L") -> Tensor:
    return run(a, _is_upper("eigvalsh", UPLO))


def _self_test(device: str) -> tuple[Tensor, list[float]]:
    return eigh(torch.tensor([[5.0, 2.0], [2.0, 2.0]]).to(device)).eigenvalues, [1.0, 6.0]


_both = _solvers.operator(
    "eigh",
    function=eigh,
    portable=partial(_portable, torch.linalg.eigh),
    derivative=_derivatives.EIGH,
)
_values = _solvers.operator(
    "eigvalsh",
    function=eigvalsh,
    portable=partial(_portable, torch.linalg.eigvalsh),
    derivative=_derivatives.EIGVALSH,
)
omf_plugin = _solvers.hook(
    replace(
        _both,
        schema='eigh(Tensor a, str UPLO="L", int[]? select=None)'
        " -> (Tensor eigenvalues, Tensor eigenvectors)",
        compute=partial(_eigh, _both.compute),
        fake=partial(_eigh, _both.fake),
    ),
    replace(
        _values,
        schema='eigvalsh(Tensor a, str UPLO="L") -> Tensor',
        compute=partial(_eigvalsh, _values.compute),
        fake=partial(_eigvalsh, _values.fake),
    ),
    _solvers.operator(
        "_eigh_gradient", portable=_derivatives.portable_gradient, reported_as="eigh"
    ),
    _derivatives.GUARD,
    _derivatives.RESOLVENT,
    _phase.OPERATOR,
    _solvers.operator("_eigh_compose", portable=_expansion.portable_compose, reported_as="eigh"),
    _solvers.operator(
        "_eigh_differentiate", portable=_expansion.portable_differentiate, reported_as="eigh"
    ),
    *_expansion.OPERATORS,
    *_guards.OPERATORS,
    *_matrix_functions.OPERATORS,
    self_test=_self_test,
    functions=[matrix_function],
)

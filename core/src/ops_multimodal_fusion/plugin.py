"""What an operator's package uses to describe itself to core."""

from ._elementwise.kernels import Kernels
from ._host.layout import conform, dense, dense_layout, require_strided
from ._host.libraries import Native
from ._host.spec import Derivative, Operator, Plugin, Route, hookimpl
from ._matrix import matrices, selection, ties
from ._matrix.solvers import Solvers

__all__ = [
    "Derivative",
    "Kernels",
    "Native",
    "Operator",
    "Plugin",
    "Route",
    "Solvers",
    "conform",
    "dense",
    "dense_layout",
    "hookimpl",
    "matrices",
    "require_strided",
    "selection",
    "ties",
]

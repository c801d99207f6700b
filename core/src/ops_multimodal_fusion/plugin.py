"""What an operator's package uses to describe itself to core."""

from ._compat import elementwise
from ._elementwise.kernels import Kernels
from ._elementwise.route import serves_elementwise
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
    "elementwise",
    "hookimpl",
    "matrices",
    "require_strided",
    "selection",
    "serves_elementwise",
    "ties",
]

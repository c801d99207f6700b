"""What an operator's package uses to describe itself to core."""

from . import _matrices as matrices
from . import _selection as selection
from . import _ties as ties
from ._compat import elementwise
from ._kernels import Kernels
from ._layout import conform, dense, dense_layout, require_strided
from ._native import Native
from ._routes.declared import serves_elementwise
from ._spec import Derivative, Operator, Plugin, Route, hookimpl

__all__ = [
    "Derivative",
    "Kernels",
    "Native",
    "Operator",
    "Plugin",
    "Route",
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

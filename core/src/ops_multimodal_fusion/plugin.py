"""What an operator's package uses to describe itself to core."""

from ._elementwise import elementwise
from ._layout import conform, dense, require_strided
from ._native import Native
from ._spec import Operator, Plugin, hookimpl

__all__ = [
    "Native",
    "Operator",
    "Plugin",
    "conform",
    "dense",
    "elementwise",
    "hookimpl",
    "require_strided",
]

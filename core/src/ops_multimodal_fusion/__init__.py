"""PyTorch operators for Ascend NPUs and CPUs.

Importing this package registers each installed operator in `torch.ops.ops_multimodal_fusion` and
as a function of this module. `omf list` shows which those are.
"""

from collections.abc import Callable as _Callable
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from ._host import forking as _forking
from ._host import registry as _registry
from ._host import torchair as _torchair
from ._override.switch import override as override

__version__ = "0.3.0"

_forking.protect_children()
_torchair.keep_our_operators_out()
_registry.load_installed_plugins()
if _TYPE_CHECKING:
    from ._operators import *  # noqa: F403 (written when core is built)


def __getattr__(name: str) -> _Callable[..., _Any]:
    raise AttributeError(_registry.explain_missing(name))

"""Routes whose results differ from torch's by more than rounding: in signs, pivots or samples.

A backward pass that repeats such a call must reach the kernel that the forward pass did. So a
kernel of ours stays on the operator after the override, and asks which one that was.
"""

from typing import Any

import torch

from .._host.spec import Route
from . import origins
from .python_kernel import Kernel

_NOT_UNIQUE = frozenset(
    {"_linalg_svd", "_linalg_eigh", "linalg_lu_factor_ex", "linalg_lu", "linalg_qr"}
)


def must_be_repeatable(route: Route) -> bool:
    tags = getattr(torch.ops.aten, route.aten).default.tags
    return route.aten in _NOT_UNIQUE or torch.Tag.nondeterministic_seeded in tags


class RepeatableKernel(Kernel):
    def run(
        self, keyset: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], reason: str = ""
    ) -> Any:
        if self.device in origins.devices_in_force():
            return super().run(keyset, arguments, keywords, reason)
        return self.original.call_boxed(keyset, *arguments, **keywords)

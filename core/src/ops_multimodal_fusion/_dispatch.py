"""Registers operators with torch's dispatcher."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ._autograd import autograd_kernel
from ._batching import vmap_rule
from ._sharding import shardable
from ._spec import NAMESPACE, Operator

# Registrations last as long as their Library does.
_libraries: list[torch.library.Library] = []
_AUTOCAST_KEYS = ("AutocastCPU", "AutocastCUDA", "AutocastPrivateUse1")


def _in_float32(overload: Any, /, *arguments: Any, **keywords: Any) -> Any:
    halves = (torch.float16, torch.bfloat16)
    widened = [a.float() if getattr(a, "dtype", None) in halves else a for a in arguments]
    with torch._C._DisableAutocast():
        return overload(*widened, **keywords)


def register(operators: Sequence[Operator]) -> None:
    """Register all of one plugin's operators, or none."""
    library = torch.library.Library(NAMESPACE, "FRAGMENT")
    try:
        for operator in operators:
            library.define(operator.schema, tags=(torch.Tag.pt2_compliant_tag,))
            overload = getattr(getattr(torch.ops, NAMESPACE), operator.name).default
            library.impl(operator.name, operator.compute, "CompositeExplicitAutograd")
            library.impl(operator.name, operator.fake, "Meta")
            kernel = autograd_kernel(shardable(operator, overload), overload)
            library.impl(operator.name, kernel, "Autograd", with_keyset=True)
            if rule := vmap_rule(operator, overload):
                torch.library.register_vmap(overload, rule, lib=library)
            if operator.autocast_to_float32:
                for key in _AUTOCAST_KEYS:
                    library.impl(operator.name, partial(_in_float32, overload), key)
    except Exception:
        library._destroy()
        raise
    _libraries.append(library)

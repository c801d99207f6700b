"""Registers operators with torch's dispatcher."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from .. import _torch
from .._transforms.autograd import autograd_kernel, refusing_derivatives
from .._transforms.dtensor import shardable
from .._transforms.vmap import vmap_rule
from .npu_formats import taking_any_format
from .spec import NAMESPACE, Operator

# Registrations last as long as their Library does.
_libraries: list[torch.library.Library] = []
_AUTOCAST_KEYS = ("AutocastCPU", "AutocastCUDA", "AutocastPrivateUse1")


def _in_float32(overload: Any, /, *arguments: Any, **keywords: Any) -> Any:
    halves = (torch.float16, torch.bfloat16)
    widened = [a.float() if getattr(a, "dtype", None) in halves else a for a in arguments]
    with _torch.without_autocast():
        return overload(*widened, **keywords)


def register(operators: Sequence[Operator]) -> None:
    """Register all of one plugin's operators, or none."""
    library = torch.library.Library(NAMESPACE, "FRAGMENT")
    try:
        for operator in operators:
            _register(library, operator)
    except Exception:
        _torch.destroy_library(library)
        raise
    _libraries.append(library)


def _register_for_npu(library: torch.library.Library, operator: Operator, overload: Any) -> None:
    """Elementwise operators spare themselves this, and ask for a format only before a copy."""
    operator = replace(operator, compute=taking_any_format(operator.compute))
    kernel = autograd_kernel(operator, overload)
    library.impl(operator.name, kernel, "AutogradPrivateUse1", with_keyset=True)
    library.impl(operator.name, operator.compute, "PrivateUse1")


def _register(library: torch.library.Library, operator: Operator) -> None:
    name, compute, fake = operator.name, operator.compute, operator.fake
    library.define(operator.schema, tags=(torch.Tag.pt2_compliant_tag,))
    overload = getattr(getattr(torch.ops, NAMESPACE), name).default
    operator = shardable(operator, overload)
    if operator.composite:
        for key in ("CompositeImplicitAutograd", "FuncTorchBatchedDecomposition"):
            library.impl(name, compute, key)
        return
    if problem := _torch.problem_with("derivatives"):
        compute, fake = (refusing_derivatives(function, problem) for function in (compute, fake))
        library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    else:
        library.impl(name, autograd_kernel(operator, overload), "Autograd", with_keyset=True)
        if operator.core_dims != 0:
            _register_for_npu(library, operator, overload)
    library.impl(name, compute, "CompositeExplicitAutograd")
    library.impl(name, fake, "Meta")
    if rule := vmap_rule(operator, overload):
        torch.library.register_vmap(overload, rule, lib=library)
    if operator.autocast_to_float32:
        for key in _AUTOCAST_KEYS:
            library.impl(name, partial(_in_float32, overload), key)
    operator._register_forms(library, overload)

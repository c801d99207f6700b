"""Registers operators with torch's dispatcher."""

from collections.abc import Sequence

import torch

from ._autograd import autograd_kernel
from ._spec import NAMESPACE, Operator

# Registrations last as long as their Library does.
_libraries: list[torch.library.Library] = []


def register(operators: Sequence[Operator]) -> None:
    """Register all of one plugin's operators, or none."""
    library = torch.library.Library(NAMESPACE, "FRAGMENT")
    try:
        for operator in operators:
            library.define(operator.schema, tags=(torch.Tag.pt2_compliant_tag,))
            overload = getattr(getattr(torch.ops, NAMESPACE), operator.name).default
            library.impl(operator.name, operator.compute, "CompositeExplicitAutograd")
            library.impl(operator.name, operator.fake, "Meta")
            kernel = autograd_kernel(operator, overload)
            library.impl(operator.name, kernel, "Autograd", with_keyset=True)
    except Exception:
        library._destroy()
        raise
    _libraries.append(library)

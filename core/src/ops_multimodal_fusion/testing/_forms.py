"""Leaves out repeats: core treats all declared kernels with the same arguments alike."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial

import pytest

from .. import _torch
from .._host import registry
from ._contract import Function
from ._engine import calls_made, declared_kernels


def form_of(function: Function) -> Hashable:
    """The argument types of the operators that it calls. A hand-written one is its own form."""
    declared = {name for plugin in registry.loaded for name in declared_kernels(plugin)}
    schemas = map(_torch.schema_of, calls_made(partial(function.ours, *function.inputs(1))))
    forms = tuple(
        tuple(str(argument.type) for argument in schema.arguments)
        if schema.name.partition("::")[2] in declared
        else schema.name
        for schema in schemas
    )
    return forms or function.name


def repeats(items: Iterable[pytest.Item]) -> Iterator[pytest.Item]:
    """The `per_form` tests that an earlier one runs too, on a `function` of the same form."""
    forms: dict[int, Hashable] = {}
    seen = set()
    for item in items:
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        function = parameters.pop("function", None)
        if not (item.get_closest_marker("per_form") and isinstance(function, Function)):
            continue
        if id(function) not in forms:
            forms[id(function)] = form_of(function)
        key = item.function, repr(sorted(parameters.items())), forms[id(function)]  # type: ignore[attr-defined]
        if key in seen:
            yield item
        seen.add(key)

"""The route to a declared matrix kernel. On the CPU it is all in C++."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from .. import _torch
from .._host.libraries import Native
from .._host.schema import type_in_schema
from .._host.spec import CppRoute, Route
from .._override import cpp_routes, state
from .declaration import Entry


def declared_route(
    entry: Entry,
    native: Native,
    fixed: Callable[[], Sequence[Any]],
    first_alone: tuple[str, str, int] | None,
) -> Route:
    aten = entry["name"]
    schema = _torch.schema_of(getattr(torch.ops.aten, aten).default)
    parameters = str(schema).partition("(")[2].partition(") ->")[0]
    further = _further_options(entry, schema)
    parameters += "".join(f", {x['type']} {x['name']}" for x in further)
    cpp_routes.LIBRARY.define(f"{aten}({parameters}) -> Tensor[]")
    cpp_routes.LIBRARY.impl(aten, torch.library.fallthrough_kernel, "Autograd")
    kernel = getattr(getattr(torch.ops, cpp_routes.NAMESPACE), aten).default

    @cache
    def fixed_values() -> Sequence[Any]:
        # override() may first be entered under fake tensors, and other routes may be on already.
        with _torch.without_dispatch_modes(), state.paused(["cpu"]):
            values = tuple(fixed())
        if len(values) != len(further):
            names = [x["name"] for x in further]
            raise ValueError(f"routes.{aten}: `fixed` must give {names}, got {values}")
        return values

    def compute(*arguments: Any, **keywords: Any) -> Any:
        if arguments[0].dtype is not torch.float32:  # torch documents that it refuses half types
            return "the type is not float32"
        if not native.serves(arguments[0]):
            return "this wheel has no kernels for the chip"
        keywords.update(zip((x["name"] for x in further), fixed_values(), strict=True))
        try:
            results = kernel(*arguments, **keywords)
        except NotImplementedError as refusal:
            return str(refusal).partition("\n")[0].rpartition(": ")[2]
        return tuple(results) if len(results) > 1 else results[0]

    devices = ("cpu", "npu") if entry["npu"] else ("cpu",)
    cpp = CppRoute(scalars=fixed_values, first_alone=first_alone)
    return Route(aten=aten, compute=compute, devices=devices, cpp=cpp)


def _further_options(entry: Entry, schema: Any) -> list[Entry]:
    """Those that follow torch's arguments, with which the declaration must begin."""
    declared = ["Tensor"] * len(entry["inputs"]) + [x["type"] for x in entry["options"]]
    theirs = [type_in_schema(x) for x in schema.arguments]
    if declared[: len(theirs)] != theirs or len(entry["outputs"]) != len(schema.returns):
        raise ValueError(
            f"routes.{entry['name']} must have the arguments and results of {schema}, "
            f"got {', '.join(declared)} and {len(entry['outputs'])} outputs"
        )
    return list(entry["options"][len(theirs) - len(entry["inputs"]) :])

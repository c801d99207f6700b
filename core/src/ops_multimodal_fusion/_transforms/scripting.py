"""What `torch.jit.script` compiles in place of a function whose body it cannot read."""

import __future__

import inspect
import linecache
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch

from .._elementwise.declaration import Declared
from .._host.spec import NAMESPACE

_Function = TypeVar("_Function", bound=Callable[..., Any])


def scriptable(declared: Declared, module: str) -> Callable[..., Any]:
    parameters = [f"{name}: torch.Tensor" for name in declared.inputs]
    for scalar in declared.scalars:
        type_ = "number" if declared.integers and scalar.type == "float" else scalar.type
        default = ""
        if scalar.default is not None:
            default = f" = {float(scalar.default) if type_ == 'float' else scalar.default}"
        parameters.append(f"{scalar.name}: {type_}{default}")
    call = f"torch.ops.{NAMESPACE}.{declared.name}({', '.join(declared.names)}"
    source = (
        f"def {declared.name}({', '.join(parameters)}, out: torch.Tensor | None = None):\n"
        f"    if out is None:\n        return {call})\n"
        f"    return {call}, out=out)\n"
    )
    return _defined(declared.name, source, module)  # the build has checked the names in it


def scripted_as_operator(function: _Function) -> _Function:
    """Decorates a function that only calls the operator of its name, with the same parameters.

    TorchScript can read neither `.default` nor `torch.return_types`, so it is given the bare call,
    and names the results from the schema. It has no slices, so an optional one is left out.
    `torch.fx` cannot iterate: unpack the results into variables.
    """

    def only_the_call() -> Callable[..., Any]:
        name, signature = function.__name__, inspect.signature(function)
        kept = [p for p in signature.parameters.values() if p.annotation != slice | None]
        parameters = inspect.Signature(kept)
        call = f"torch.ops.{NAMESPACE}.{name}({', '.join(parameters.parameters)})"
        return _defined(name, f"def {name}{parameters}:\n    return {call}\n", function.__module__)

    vars(function)["__prepare_scriptable__"] = cache(only_the_call)
    return function


def _defined(name: str, source: str, module: str) -> Callable[..., Any]:
    file = f"<{name} for TorchScript>"  # it reads source through linecache
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace: dict[str, Any] = {"torch": torch, "__name__": module}
    # `number` is TorchScript's name for a Scalar, and Python must not evaluate it.
    exec(compile(source, file, "exec", __future__.annotations.compiler_flag), namespace)
    return namespace[name]

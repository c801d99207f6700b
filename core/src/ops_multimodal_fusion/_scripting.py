"""What `torch.jit.script` compiles in place of a declared function, whose body it cannot read."""

import __future__

import linecache
from collections.abc import Callable
from typing import Any

import torch

from ._declaration import Declared
from ._spec import NAMESPACE


def twin(declared: Declared, module: str) -> Callable[..., Any]:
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
    # TorchScript reads source through linecache. The names in it were checked by the build.
    file = f"<{declared.name} for TorchScript>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace: dict[str, Any] = {"torch": torch, "__name__": module}
    # `number` is TorchScript's name for a Scalar, and Python must not evaluate it.
    exec(compile(source, file, "exec", __future__.annotations.compiler_flag), namespace)
    return namespace[declared.name]

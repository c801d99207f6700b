"""Reads and checks a plugin's binding/kernels.toml. docs/writing-an-operator.md has the format."""

import math
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import solver_declaration
from .tables import PATH as PATH
from .tables import DeclarationError as DeclarationError
from .tables import check_name, check_table, require

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_INPUTS = MAX_SCALARS = 4
_TAKEN = {"out", "factor", "workspaceSize", "executor"}
_CPP_TYPE = re.compile(r" *[\w:][\w:<>, -]*", re.ASCII)
_KERNEL_KEYS = {
    "about": str,
    "inputs": list,
    "scalars": dict,
    "formula": str,
    "derivatives": dict,
    "integers": bool,
    "grain": int,
    "c_api": str,
}
_SCALAR_KEYS = {"type": str, "about": str, "hint": str}
_SCALAR_KEYS |= dict.fromkeys(("min", "max", "default"), (int, float))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Scalar:
    name: str
    type: str
    min: float
    max: float
    default: float | None = None
    about: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Kernel:
    name: str
    root: str
    """The kernel that this one is a derivative of, or its own name."""
    wrt: tuple[str, ...]
    inputs: tuple[str, ...]
    scalars: tuple[Scalar, ...]
    formula: str
    about: str = ""
    integers: bool = False
    grain: int = 8192  # about 10 microseconds of a special function, the price of waking a thread
    c_api: str = ""

    @property
    def takes_factor(self) -> bool:
        return self.name.startswith("_")


def read(folder: Path) -> list[Kernel]:
    """Every elementwise kernel of the folder, each followed by its derivatives."""
    found = read_any(folder)
    return found if isinstance(found, list) else []


def tables_of(folder: Path) -> dict[str, Any]:
    """The declaration as it is written, unchecked."""
    text = (folder / PATH).read_text(encoding="utf-8-sig")
    require("\0" not in text, "save it as UTF-8 (it has zero bytes, as UTF-16 does)")
    return tomllib.loads(text)


def read_any(folder: Path) -> list[Kernel] | solver_declaration.Declaration:
    """A folder declares elementwise kernels, or else matrix kernels."""
    path = folder / PATH
    try:
        tables = tables_of(folder)
        if solver_declaration.declares_solvers(tables):
            return solver_declaration.read(tables)
        kernels = [kernel for name, table in tables.items() for kernel in _family(name, table)]
        names = [kernel.name for kernel in kernels]
        require(names, "declare at least one kernel")
        require(len(set(names)) == len(names), f"kernels must differ in name, got {names}")
        apis = [kernel.c_api for kernel in kernels if kernel.c_api]
        require(len(set(apis)) == len(apis), f"kernels must differ in c_api, got {apis}")
    except UnicodeDecodeError as error:
        raise DeclarationError(f"{path}: save it as UTF-8 ({error})") from None
    except (DeclarationError, tomllib.TOMLDecodeError) as error:
        raise DeclarationError(f"{path}: {error}") from None
    return kernels


def has_c_api(folder: Path) -> bool:
    """Whether the folder has an aclnn API."""
    declared = read(folder) if (folder / PATH).exists() else []
    return any(kernel.c_api for kernel in declared)


def _scalar(where: str, name: str, table: Any) -> Scalar:
    check_table(where, table, _SCALAR_KEYS, ["type"])
    require(table["type"] in {"int", "float"}, f"{where}.type must be int or float, got {table}")
    limit = 2**31 - 1 if table["type"] == "int" else math.inf
    scalar = Scalar(name, **{"min": -limit, "max": limit, **table})
    default = scalar.min if scalar.default is None else scalar.default
    ordered = -limit <= scalar.min <= default <= scalar.max <= limit
    require(ordered, f"{where} needs min <= default <= max, within ±{limit}; got {table}")
    whole = all(isinstance(value, int) for value in (scalar.min, default, scalar.max))
    require(whole or scalar.type == "float", f"{where} takes whole numbers, got {table}")
    return scalar


def _family(name: str, table: Any) -> list[Kernel]:
    check_name("a kernel", name)
    check_table(name, table, _KERNEL_KEYS, ["inputs", "formula"])
    inputs, derivatives = tuple(table["inputs"]), table.pop("derivatives", {})
    scalars = tuple(
        _scalar(f"{name}.scalars.{key}", key, value)
        for key, value in table.get("scalars", {}).items()
    )
    require(1 <= len(inputs) <= MAX_INPUTS, f"{name} takes 1 to 4 inputs, got {len(inputs)}")
    require(len(scalars) <= MAX_SCALARS, f"{name} takes up to 4 scalars, got {len(scalars)}")
    arguments = [*inputs, *(scalar.name for scalar in scalars)]
    for argument in arguments:
        check_name(f"an argument of {name}", argument)
        free = argument not in _TAKEN and arguments.count(argument) == 1
        require(free, f"{name} cannot call an argument {argument!r}: that name is taken")
    optional = [scalar.default is not None for scalar in scalars]
    require(optional == sorted(optional), f"{name}'s scalars with defaults must come last")
    root = Kernel(name, name, (), **{**table, "inputs": inputs, "scalars": scalars})
    require(root.grain > 0, f"{name}.grain must be positive, got {root.grain}")
    require(not (root.integers and root.takes_factor), f"{name}: private kernels take no integers")
    if root.c_api:
        check_name(f"{name}.c_api", root.c_api)

    family = [root]
    for key, formula in derivatives.items():
        wrt = [part.strip() for part in key.split(",")]
        require(set(wrt) <= set(inputs), f"{name}.derivatives takes names in {inputs}, got {key!r}")
        wrt.sort(key=inputs.index)
        own = "_" + name.lstrip("_") + "".join(f"_d{part}" for part in wrt)
        family.append(
            replace(root, name=own, wrt=tuple(wrt), formula=formula, integers=False, c_api="")
        )
    for kernel in family:
        valid = isinstance(kernel.formula, str) and _CPP_TYPE.fullmatch(kernel.formula)
        require(valid, f"{kernel.name}'s formula must be a C++ type, got {kernel.formula!r}")
    return family

"""Reads and checks a kernels.toml of matrix kernels. docs/writing-a-solver.md has the format."""

import ast
from dataclasses import dataclass, field
from typing import Any

from . import expressions
from .tables import DeclarationError, check_name, check_table, require

MAX_INPUTS, MAX_OUTPUTS, MAX_SETTINGS = 3, 8, 4  # as in omf/matrix/task.h
TRACED_ORDERS = (2, 3, 4)
_SHARED_KEYS = {
    "solver": str,
    "inputs": dict,
    "options": dict,
    "outputs": dict,
    "limits": list,
    "cpu_limits": list,
    "npu_limits": list,
    "let": dict,
    "settings": dict,
    "independent": str,
    "traced": list,
    "traced_rare_steps": list,
}
KERNEL_KEYS = _SHARED_KEYS | {"npu": bool, "complex": str, "unroll": list, "memory_hint": str}
ROUTE_KEYS = _SHARED_KEYS | {"npu": bool, "extends": str, "raises_as": str, "declines_nan": str}
INPUT_KEYS = {"shape": str, "transposed": (str, bool), "type": str}
OUTPUT_KEYS = INPUT_KEYS | {"row_major": (str, bool), "interleaved": (str, bool), "own_batch": bool}
OUTPUT_KEYS |= {"padded_rows": str}
OPTION_KEYS = {"type": str, "default": (int, bool)}
_FLAGS = ("transposed", "row_major", "interleaved", "padded_rows")


@dataclass(frozen=True)
class Operand:
    """Its shape and flags are expressions, with `let` and the constants put in."""

    name: str
    shape: str
    transposed: str = "False"
    row_major: str = "False"
    interleaved: str = "False"
    type: str = "same"
    own_batch: bool = False
    padded_rows: str = ""


@dataclass(frozen=True)
class Option:
    name: str
    type: str
    default: int | None = None


@dataclass(frozen=True)
class Kernel:
    """A call of a solver: one of ours, or with `is_route` that of torch's operator `name`."""

    name: str
    is_route: bool
    solver: str
    inputs: tuple[Operand, ...]
    options: tuple[Option, ...]
    outputs: tuple[Operand, ...]
    limits: dict[str, list[str]]
    """For "cpu" and "npu"."""
    settings: dict[str, str]
    npu: bool = True
    complex: str = "portable"
    unroll: list[int] = field(default_factory=list)
    memory_hint: str = ""
    raises_as: str = ""
    declines_nan: str = ""
    independent: str = ""
    traced: list[int] = field(default_factory=lambda: list(TRACED_ORDERS))
    traced_rare_steps: list[int] = field(default_factory=list)

    def is_cut(self, operand: Operand) -> bool:
        """Whether it has the size along which problems are cut into strips."""
        return self.independent in expressions.names_of_sizes(expressions.parse(operand.shape, {}))

    @property
    def matrix(self) -> Operand:
        """The input that takes a task's first place."""
        return next(x for x in self.inputs if not self.is_cut(x))

    @property
    def sizes(self) -> list[str]:
        shapes = (expressions.parse(operand.shape, {}) for operand in self.inputs)
        found = dict.fromkeys(name for x in shapes for name in expressions.names_of_sizes(x))
        return [name for name in found if name not in {option.name for option in self.options}]

    def cpp(self, text: str, binds: bool | None = None) -> str:
        """An expression, or given `binds` a shape, in C++."""
        names = [*self.sizes, *(option.name for option in self.options), "float64"]
        functions = expressions.FUNCTIONS
        if self.is_route:
            names += [operand.name for operand in self.inputs]
            functions = functions | expressions.ROUTE_FUNCTIONS
        tree = expressions.parse(text, {})
        if binds is None:
            return expressions.to_cpp(tree, names, functions)
        return expressions.shape_to_cpp(tree, names, functions, binds)


@dataclass(frozen=True)
class Declaration:
    constants: dict[str, int]
    kernels: list[Kernel]

    def slots(self, kind: str) -> dict[str, int]:
        """The place of each name among a task's "inputs", "outputs" or "settings".

        A name has one place in the whole folder, and shares it with none that its solver sees.
        """
        seen: dict[str, dict[str, None]] = {}
        for kernel in self.kernels:
            names = (getattr(entry, "name", entry) for entry in getattr(kernel, kind))
            seen.setdefault(kernel.solver, {}).update(dict.fromkeys(names))
        firsts = [kernel.matrix.name for kernel in self.kernels] * (kind == "inputs")
        places = dict.fromkeys(firsts, 0)
        limit = {"inputs": MAX_INPUTS, "outputs": MAX_OUTPUTS, "settings": MAX_SETTINGS}[kind]
        for solver, own in seen.items():
            require(
                sum(name in firsts for name in own) <= 1,
                f"{solver} must have one first input, which is no other kernel's second: "
                f"got {', '.join(own)}",
            )
            for name in (name for name in own if name not in places):
                taken = {places.get(x) for group in seen.values() if name in group for x in group}
                free = [place for place in range(limit) if place not in taken]
                require(free, f"{solver} takes up to {limit} {kind}, got {', '.join(own)}")
                places[name] = free[0]
        return places


def declares_solvers(tables: dict[str, Any]) -> bool:
    return any(isinstance(table, dict) and "solver" in table for table in tables.values())


def read(tables: dict[str, Any]) -> Declaration:
    constants, routes = tables.pop("constants", {}), tables.pop("routes", {})
    for where, table in ("constants", constants), ("routes", routes):
        require(isinstance(table, dict), f"{where} must be a table, got {table!r}")
    check_table("constants", constants, dict.fromkeys(constants, int), [])
    for name, value in constants.items():
        require(abs(value) < 2**31, f"constants.{name} must fit 32 bits, got {value}")
    for name in [*constants, *tables, *routes]:
        check_name("a constant, kernel or route", name)
    kernels = []
    for name, table in tables.items():
        check_table(name, table, KERNEL_KEYS, ["solver", "inputs", "outputs"])
        kernels.append(_kernel(name, name, table, constants))
    for name, table in routes.items():
        check_table(where := f"routes.{name}", table, ROUTE_KEYS, [])
        if (base := table.pop("extends", None)) is not None:
            require(base in tables, f"{where}.extends must be one of {[*tables]}, got {base!r}")
            replaced: dict[str, Any] = {key: [] for key in table if key.startswith("traced")}
            table = _merged(tables[base] | {"options": {}, "complex": "portable"} | replaced, table)
        check_table(where, table, KERNEL_KEYS | ROUTE_KEYS, ["solver", "inputs", "outputs"])
        kernels.append(_kernel(where, name, table, constants))
    declaration = Declaration(constants, kernels)
    for kind in "inputs", "outputs", "settings":
        declaration.slots(kind)
    return declaration


def _merged(base: Any, changes: Any) -> Any:
    """Tables gain and change keys, and lists grow."""
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return base + changes if isinstance(base, list) else changes


def _kernel(where: str, name: str, table: dict[str, Any], constants: dict[str, int]) -> Kernel:
    is_route, definitions = where != name, constants | table.get("let", {})
    to_check: list[tuple[str, str, bool | None]] = []

    def expanded(key: str, text: object, binds: bool | None = None) -> str:
        try:
            to_check.append((key, ast.unparse(expressions.parse(text, definitions)), binds))
        except ValueError as error:
            raise DeclarationError(f"{where}.{key} {error}") from None
        return to_check[-1][1]

    def operand(kind: str, own: str, fields: Any) -> Operand:
        key, is_input = f"{kind}.{own}", kind == "inputs"
        check_table(f"{where}.{key}", fields, INPUT_KEYS if is_input else OUTPUT_KEYS, ["shape"])
        types = ["same", "int", "real", "long"][: 2 if is_input else 3 + is_route]
        require(fields.get("type", "same") in types, f"{where}.{key}.type must be in {types}")
        flags = {flag: expanded(f"{key}.{flag}", fields[flag]) for flag in _FLAGS if flag in fields}
        shape = expanded(f"{key}.shape", fields["shape"], is_input)
        return Operand(own, **fields | flags | {"shape": shape})

    def option(own: str, fields: Any) -> Option:
        check_table(f"{where}.options.{own}", fields, OPTION_KEYS, ["type"])
        types = ["bool", "int", "float?", "str", "str?"][: 5 if is_route else 3]
        require(fields["type"] in types, f"{where}.options.{own}.type must be in {types}")
        fits = type(fields.get("default")).__name__ in (fields["type"], "NoneType")
        require(fits, f"{where}.options.{own}.default must be of its type, got {fields}")
        return Option(own, **fields)

    def limits(device: str) -> list[str]:
        keys = "limits", f"{device}_limits"
        given = [expanded(key, text) for key in keys for text in table.get(key, [])]
        return given + [f"{table[key]} < {2**31}" for key in table.keys() & {"independent"}]

    plain = table.keys() - (_SHARED_KEYS.keys() - {"independent", "traced", "traced_rare_steps"})
    kernel = Kernel(
        name,
        is_route,
        table["solver"],
        tuple(operand("inputs", *item) for item in table["inputs"].items()),
        tuple(option(*item) for item in table.get("options", {}).items()),
        tuple(operand("outputs", *item) for item in table["outputs"].items()),
        {device: limits(device) for device in ("cpu", "npu")},
        {key: expanded(f"settings.{key}", text) for key, text in table.get("settings", {}).items()},
        **{key: table[key] for key in plain},
    )
    _check_consistency(where, kernel)
    for key, text, binds in to_check:
        try:
            kernel.cpp(text, binds)
        except ValueError as error:
            raise DeclarationError(f"{where}.{key} {error}") from None
    return kernel


def _check_consistency(where: str, kernel: Kernel) -> None:
    arguments = [x.name for x in kernel.inputs] + [x.name for x in kernel.options]
    results = [output.name for output in kernel.outputs]
    for name in [kernel.solver, *arguments, *results, *kernel.settings]:
        check_name(f"a name in {where}", name)
    require(kernel.inputs and kernel.outputs, f"{where} needs an input and an output")
    require(
        not kernel.independent or {kernel.is_cut(x) for x in kernel.inputs} == {False, True},
        f"{where}.independent must be a size that only some inputs have, "
        f"got {kernel.independent!r}",
    )
    holds_floats = kernel.inputs[0].type == kernel.matrix.type == "same"
    require(holds_floats, f"{where}'s first input must hold floats")
    names = [*arguments, *kernel.sizes]
    require(len(set(names)) == len(names), f"{where} has one name for two things among {names}")
    optional = [option.default is not None for option in kernel.options]
    require(optional == sorted(optional), f"{where}'s options with defaults must come last")
    own = [output.own_batch for output in kernel.outputs]
    require(kernel.is_route or not any(own), f"{where} is no route, so it cannot have own_batch")
    longs = [output.name for output in kernel.outputs if output.type == "long"]
    require(len(longs) <= 1, f"{where} may have one output of type long, got {longs}")
    is_padded = any(output.padded_rows for output in kernel.outputs)
    require(kernel.is_route or not is_padded, f"{where} is no route, so it cannot have padded_rows")
    require(own == sorted(own), f"{where}'s outputs with own_batch must come last")
    kinds = ["portable", "solver", "refused"]
    require(kernel.complex in kinds, f"{where}.complex must be in {kinds}, got {kernel.complex!r}")
    are_orders = all(type(order) is int and 0 < order <= 8 for order in kernel.unroll)
    require(are_orders, f"{where}.unroll takes orders from 1 to 8, got {kernel.unroll}")
    for key, among in ("traced", list(TRACED_ORDERS)), ("traced_rare_steps", kernel.traced):
        orders = getattr(kernel, key)
        are_among = all(type(order) is int and order in among for order in orders)
        require(are_among, f"{where}.{key} takes orders among {among}, got {orders}")
    if kernel.raises_as:
        has_both = "check_errors" in arguments and "info" in results
        require(has_both, f"{where}.raises_as needs the option check_errors and the output info")
    require(
        kernel.declines_nan in ["", *results],
        f"{where}.declines_nan must be one of {results}, got {kernel.declines_nan!r}",
    )

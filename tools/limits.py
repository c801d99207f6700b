"""The rows of docs/limits.md that follow from an operator's binding/kernels.toml."""

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from _omf_cli import declaration, expressions

Table = dict[str, Any]
_NO_LIMIT = {sign * end for sign in (-1, 1) for end in (2**31 - 1, math.inf)}
# The declarations' `min` and `max` take two arguments, which makes these hard to read.
_PLAINER = {
    "max(min(m, k), min(max(m, k), n))": "median(m, k, n)",
    "max(m, max(k, n))": "max(m, k, n)",
    "2147483647": "2³¹ \N{MINUS SIGN} 1",
    "<=": "≤",
    ">=": "≥",
    " * ": "·",
}


def _only_finds_mistakes(condition: ast.expr) -> bool:
    """Such as an unknown mode, or batches that differ: torch raises its own error for those."""
    return any(
        isinstance(node, ast.In) or getattr(node, "id", None) in expressions.ROUTE_FUNCTIONS
        for node in ast.walk(condition)
    )


def _conditions(table: Table, device: str, definitions: Table) -> Iterator[str]:
    for written in table.get("limits", []) + table.get(f"{device}_limits", []):
        condition = expressions.parse(written, definitions | table.get("let", {}))
        if not _only_finds_mistakes(condition):
            text = ast.unparse(condition)
            for old, new in _PLAINER.items():
                text = text.replace(old, new)
            yield f"`{text}`"


def _is_implied(condition: str, among: Sequence[str]) -> bool:
    """As `n ≤ 64` is by `n ≤ 32`."""
    own, *others = (re.fullmatch(r"`(\w+) ≤ (\d+)`", text) for text in (condition, *among))
    return any(own and x and x[1] == own[1] and int(x[2]) < int(own[2]) for x in others)


def _cells(table: Table, definitions: Table, *first: str) -> tuple[str, ...]:
    cells = []
    for device in "cpu", "npu":
        found = list(_conditions(table, device, definitions))
        text = "; ".join([*first, *(x for x in found if not _is_implied(x, found))])
        cells.append((text or "any size") if table.get(device, True) else "no kernel")
    return tuple(cells)


def _kernel_of(function: str, tables: Table) -> str | None:
    """The kernel of that name, or else the first such as `_solve_matrices` for `solve`."""
    names = [function, *(name for name in tables if name.startswith(f"_{function}_"))]
    return next((name for name in names if name in tables), None)


def size_rows(folder: Path, functions: Sequence[str]) -> list[list[str]]:
    """The calls, and their conditions on the CPU and the NPU. Calls that agree share a row."""
    tables = declaration.tables_of(folder)
    constants, routes = tables.pop("constants", {}), tables.pop("routes", {})
    kernels = {name: table for name, table in tables.items() if "solver" in table}
    public = {kernel: f"`omf.{f}`" for f in functions if (kernel := _kernel_of(f, kernels))}
    calls: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for kernel, name in public.items():
        calls[_cells(kernels[kernel], constants)].append(name)
    for aten, route in routes.items():
        if (extended := route.get("extends")) is None:
            cells = _cells(route, constants)
        else:
            base, as_base = kernels[extended], f"as {public.get(extended, extended)}"
            own = {"npu": base.get("npu", True)} | route
            cells = _cells(own, constants | base.get("let", {}), as_base)
            if cells == (as_base, as_base):
                cells = _cells(base, constants)
        calls[cells].append(f"`torch.{re.sub('^_?linalg_', 'linalg.', aten)}`")
    return [
        [", ".join(names), cpu, "the same" if npu == cpu else npu]
        for (cpu, npu), names in calls.items()
    ]


def range_rows(folder: Path) -> list[list[str]]:
    """The public kernels' scalars that have a range."""
    return [
        [f"`omf.{kernel.name}`", f"`{scalar.name}`", f"{scalar.min} to {scalar.max}"]
        for kernel in declaration.read(folder)
        for scalar in kernel.scalars
        if not kernel.takes_factor and {scalar.min, scalar.max} - _NO_LIMIT
    ]

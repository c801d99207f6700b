"""docs/accuracy.csv: each function's bounds and its latest measured errors, as text."""

import csv
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ops_multimodal_fusion.testing import Function
from ops_multimodal_fusion.testing._ulp import arrays

from .measure import functions_of, sample

PATH = Path(__file__).parents[2] / "docs" / "accuracy.csv"
TYPES = ("float32", "float64")
RUNS = {"cpu": "", "baseline": "sse2 ", "npu": "npu "}  # and how their columns begin
COLUMNS = [
    *("wheel", "function", "cpu bound", "npu bound", "bound adds"),
    *("float32", "float32 at", "float32 inputs", "float64", "float64 at"),
    *("sse2 float32", "sse2 float64", "npu float32"),
    *(f"torch {dtype} {part}" for dtype in TYPES for part in ("ordinary", "any")),
]

Row = dict[str, str]


def read() -> list[Row]:
    with PATH.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write(rows: list[Row]) -> None:
    with PATH.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _bound_in(function: Function, bound: Callable[..., Any], device: str) -> str:
    """One number, one for each sign of a lone input, or the range of its values."""
    x = arrays(sample(function, torch.float32, 8192))
    with np.errstate(all="ignore"):
        values = np.broadcast_to(bound(*x, device), x[0].shape)
    promised = np.isfinite(values) & np.isfinite(x).all(0)
    right, left = (np.unique(values[promised & side]) for side in (x[0] > 0, x[0] < 0))
    unit = " \N{SCRIPT SMALL L}" * function.logarithmic
    if len(x) == len(right) == len(left) == 1 and left != right:
        return f"{right[0]:g}{unit} ({left[0]:g}{unit} for x < 0)"
    least, most = values[promised].min(), values[promised].max()
    if least == most or function.bound_adds:
        return f"{least:g}{unit}"
    return f"{least:.3g} to {most:.3g}{unit}"


def _bounds(function: Function, device: str) -> str:
    text = _bound_in(function, function.bound, device)
    if function.float64_bound and device == "cpu":
        wide = _bound_in(function, function.float64_bound, device)
        return text if wide == text else f"{text}; in float64, {wide}"
    return text


def with_bounds(rows: list[Row], wheel: str) -> list[Row]:
    """With the wheel's functions and bounds as its contract has them. Measured errors are kept."""
    before = {row["function"]: row for row in rows if row["wheel"] == wheel}
    own = [
        before.get(function.name, dict.fromkeys(COLUMNS, ""))
        | {"wheel": wheel, "function": function.name, "bound adds": function.bound_adds}
        | {f"{device} bound": _bounds(function, device) for device in ("cpu", "npu")}
        for function in functions_of(wheel)
    ]
    others = [row for row in rows if row["wheel"] != wheel]
    return sorted(others + own, key=lambda row: row["wheel"])


def _errors(cases: list[list[Any]]) -> str:
    return " / ".join(f"{math.ceil(error * 100) / 100:.2f}" for error, _, _ in cases)


def measured(run: str, result: dict[str, Any]) -> Row:
    """The cells that one function's result fills, from one of RUNS."""
    cells = {RUNS[run] + dtype: _errors(result[dtype]) for dtype in TYPES if dtype in result}
    if run == "cpu":
        cells["float32 inputs"] = "all" if result["exhaustive"] else "sample"
        for dtype in TYPES:
            points = (", ".join(map(str, np.array(at, dtype))) for _, at, _ in result[dtype])
            cells[f"{dtype} at"] = " / ".join(points)
            theirs = zip(("ordinary", "any"), result.get(f"torch {dtype}", []), strict=False)
            cells |= {f"torch {dtype} {part}": f"{error:.3g}" for part, error in theirs}
    return cells

"""Updates docs/accuracy.csv, and from it writes the table of docs/accuracy.md and its figure.

Rows of other plugins, and errors that the results lack, stay as they are.
"""

import argparse
import json
import math
import platform
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import torch

from ..pages import table, with_block
from . import record
from .record import Row

PAGE = record.PATH.with_suffix(".md")
_MOST_NAMES = 8
_HEADER = [
    *("Functions", "Bound, CPU", "Bound, NPU"),
    *("float32", "float64", "SSE2", "NPU", "torch, float32"),
]


def _subject(row: Row) -> tuple[str, str]:
    """Such as ("zeta", "second derivative"), or ("zeta", "") for the value."""
    found = re.fullmatch(r"(.*?)(?: ((?:second )?derivative).*)?", row["function"])
    assert found
    return found[1], found[2] or ""


def _worst(rows: Iterable[Row], *columns: str) -> list[float]:
    """One error, or one for each sign of x if every cell has both. Empty if none was measured."""
    cells = [list(map(float, row[x].split(" / "))) for row in rows for x in columns if row[x]]
    if len({len(cell) for cell in cells}) > 1:
        return [max(map(max, cells))]
    return [max(errors) for errors in zip(*cells, strict=True)]


def _size(error: float) -> str:
    if error < 100:
        return f"{math.ceil(round(error * 10, 6)) / 10:.1f}"
    return "∞" if math.isinf(error) else f"{error:.0f}" if error < 1e4 else f"{error:.0e}"


def _cell(rows: list[Row], *columns: str) -> str:
    sizes = map(_size, _worst(rows, *columns))
    return " ".join(f"({size})" if is_left else size for is_left, size in enumerate(sizes))


def _names(rows: list[Row]) -> str:
    names = list(dict.fromkeys(_subject(row)[0] for row in rows))
    if len(names) > _MOST_NAMES:
        return f"{names[0]} and {len(names) - 1} others"
    return ", ".join(names)


def errors_table(rows: list[Row]) -> str:
    """A wheel's values, or its derivatives, share a line if they share their bounds."""
    groups: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        bounds = row["cpu bound"], row["npu bound"], row["bound adds"]
        groups[(row["wheel"], _subject(row)[1], *bounds)].append(row)
    lines, above = [], ""
    notes: dict[str, int] = {}
    for (_, order, cpu, npu, adds), group in groups.items():
        label = names = _names(group)
        if order:
            label = f"↳ {order}s" if names == above else f"{order}s of {names}"
        above = names
        note = f" + note {notes.setdefault(adds, len(notes) + 1)}" if adds else ""
        sampled = " †" * any(row["float32 inputs"] == "sample" for row in group)
        theirs = (_cell(group, f"torch float32 {part}") for part in ("ordinary", "any"))
        lines.append(
            [
                *(label, cpu + note, npu + note),
                _cell(group, "float32") + sampled,
                _cell(group, "float64"),
                _cell(group, "sse2 float32", "sse2 float64"),
                _cell(group, "npu float32"),
                " / ".join(filter(None, theirs)),
            ]
        )
    listed = "\n".join(f"{number}. Plus {adds}." for adds, number in notes.items())
    return f"{table(_HEADER, lines)}\n\n{listed}"


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {model[1] if model else platform.machine()} "
        f"({torch.backends.cpu.get_cpu_capability()}), beside torch {torch.__version__}."
    )


def _draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure  # type: ignore[import-not-found]

    ceiling = 1e6
    rows = [row for row in rows if row["float32"]]
    names = list(dict.fromkeys(_subject(row)[0] for row in rows))
    figure = Figure(figsize=(11, 1 + 0.17 * len(names)), layout="constrained")
    kinds = [(dtype, is_slope) for dtype in record.TYPES for is_slope in (False, True)]
    for panel, (dtype, is_slope) in zip(figure.subplots(1, 4, sharey=True), kinds, strict=True):
        shown: dict[str, list[Row]] = {name: [] for name in names}
        for row in rows:
            name, order = _subject(row)
            shown[name] += [row] * (bool(order) == is_slope)
        for column, label, style in (
            (f"torch {dtype} any", "torch, any input", "C1x"),
            (f"torch {dtype} ordinary", "torch, ordinary input", "C1."),
            (dtype, "ours, any input", "C0o"),
        ):
            errors = (max(_worst(group, column), default=math.nan) for group in shown.values())
            panel.plot([min(x, ceiling) for x in errors], names, style, label=label, markersize=5)
        panel.set_title(f"{dtype}, {'derivatives' if is_slope else 'values'}", fontsize=10)
        panel.set(xscale="log", xlim=(0.3, 2 * ceiling), ylim=(len(names) - 0.5, -0.5))
        panel.set_xticks([1, 1e2, 1e4, ceiling], ["1", "100", "10⁴", "≥10⁶"])
        panel.tick_params(labelsize=9)
        panel.grid(linewidth=0.3)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("worst error on the CPU, in the units of the table", fontsize=10)
    figure.savefig(path, dpi=80)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools accuracy-page", description=__doc__)
    parser.add_argument("plugins", nargs="+", help="whose bounds to read again")
    parser.add_argument(
        "--results", type=Path, help="a folder with any of cpu.json, baseline.json and npu.json"
    )
    arguments = parser.parse_args(argv)
    files = [arguments.results / f"{run}.json" for run in record.RUNS] if arguments.results else []
    runs = {file.stem: json.loads(file.read_text()) for file in files if file.exists()}
    if files and not runs:
        parser.error(f"found none of {', '.join(map(str, files))}")
    rows, page = record.read(), PAGE.read_text(encoding="utf-8")
    for plugin in arguments.plugins:
        rows = record.with_bounds(rows, plugin)
    for run, results in runs.items():
        for row in (row for row in rows if row["function"] in results):
            row |= record.measured(run, results[row["function"]])
    if "cpu" in runs:
        page = with_block(page, "machine", _machine())
        _draw(rows, PAGE.with_name("error.png"))
    record.write(rows)
    PAGE.write_text(with_block(page, "errors", errors_table(rows)), encoding="utf-8")

"""Writes the tables of docs/accuracy.md, and its figure."""

import argparse
import json
import math
import platform
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ops_multimodal_fusion.testing import Function
from ops_multimodal_fusion.testing._ulp import arrays

from .measure import functions_of, sample

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"

Results = dict[str, dict[str, Any]]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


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
    return f"{least:g}{unit}" if least == most else f"{least:.3g} to {most:.3g}{unit}"


def _bounds(function: Function, device: str) -> str:
    text = _bound_in(function, function.bound, device)
    if function.float64_bound and device == "cpu":
        wide = _bound_in(function, function.float64_bound, device)
        return text if wide == text else f"{text}; in float64, {wide}"
    return text


def bounds_table(plugins: Iterable[str]) -> str:
    rows = (
        [function.name, _bounds(function, "cpu"), _bounds(function, "npu")]
        for plugin in sorted(plugins)
        for function in functions_of(plugin)
    )
    return _table(["Function", "CPU", "NPU"], rows)


def with_block(page: str, name: str, text: str) -> str:
    """`page` with `text` between the two comments that bear this name."""
    block = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end {name} -->)"
    page, count = re.subn(block, lambda _: text + "\n", page)
    if count != 1:
        raise ValueError(f"{PAGE.name}: must have one block named '{name}', got {count}")
    return page


def _errors(cases: list[list[Any]]) -> str:
    return " / ".join(f"{math.ceil(error * 100) / 100:.2f}" for error, _, _ in cases)


def _size(error: float) -> str:
    if math.isinf(error):
        return "∞"
    return f"{error:.1f}" if error < 100 else f"{error:.0f}" if error < 1e4 else f"{error:.0e}"


def _beside_torch(results: Results, dtype: str) -> str:
    number, theirs = np.dtype(dtype).type, f"torch {dtype}"
    rows = (
        [
            name + (" †" if dtype == "float32" and not result["exhaustive"] else ""),
            _errors(result[dtype]),
            " / ".join(", ".join(str(number(x)) for x in at) for _, at, _ in result[dtype]),
            *(map(_size, result[theirs]) if theirs in result else ["none"] * 2),
        ]
        for name, result in results.items()
    )
    return _table(["Function", "Ours", "At x", "torch, ordinary x", "torch, any x"], rows)


def _other_kernels(baseline: Results, npu: Results) -> str:
    rows = (
        [name, *map(_errors, (result["float32"], result["float64"], npu[name]["float32"]))]
        for name, result in baseline.items()
    )
    return _table(["Function", "SSE2 float32", "SSE2 float64", "Simulated NPU float32"], rows)


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {model[1] if model else platform.machine()} "
        f"({torch.backends.cpu.get_cpu_capability()}), beside torch {torch.__version__}."
    )


def _draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure  # type: ignore[import-not-found]

    ceiling, width = 1e4, 3
    shown = {name: result for name, result in results.items() if result["exhaustive"]}
    height = math.ceil(len(shown) / width)
    figure = Figure(figsize=(10, 1.8 * height), layout="constrained")
    panels = figure.subplots(height, width, sharey=True, squeeze=False).ravel()
    order = [*range(510, 255, -1), *range(255)]  # finite binades, by rising x
    for panel, (name, result) in zip(panels, shown.items(), strict=False):
        for key, label, colour in (("torch curve", "torch", "C1"), ("curve", "ours", "C0")):
            if key in result:
                error = np.clip(np.array(result[key])[order], 0.1, ceiling)
                panel.plot(error, color=colour, label=label, linewidth=1)
        panel.set_title(name, fontsize=10)
        panel.set(yscale="log", ylim=(0.1, 2 * ceiling))
        panel.set_xticks([0, 127, 254.5, 382, 509], ["-1e38", "-1", "0", "1", "1e38"])
    for panel in panels[len(shown) :]:
        panel.set_axis_off()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right", ncols=2)
    figure.supylabel("worst float32 error in each binade, ULP", fontsize=10)
    figure.savefig(path, dpi=80)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools accuracy-page", description=__doc__)
    parser.add_argument("plugins", nargs="+")
    parser.add_argument("--results", type=Path, help="without it, only the bounds are written")
    arguments = parser.parse_args(argv)
    page = with_block(PAGE.read_text(), "bounds", bounds_table(arguments.plugins))
    if arguments.results:
        cpu, baseline, npu = (
            json.loads((arguments.results / f"{name}.json").read_text())
            for name in ("cpu", "baseline", "npu")
        )
        page = with_block(page, "machine", _machine())
        for dtype in ("float32", "float64"):
            page = with_block(page, dtype, _beside_torch(cpu, dtype))
        page = with_block(page, "other kernels", _other_kernels(baseline, npu))
        _draw(cpu, PAGE.with_name("error.png"))
    PAGE.write_text(page)

"""The README's chart: our speed-up over each peer, at the centre of each wheel's first case."""

import importlib
from itertools import groupby
from pathlib import Path
from typing import Any

from .report import TITLES, caveat, centres

STYLES = {
    "torch": ("#d55e00", "o"),
    "compile": ("#e69f00", "x"),
    "scipy": ("#0072b2", "s"),
    "jax": ("#009e73", "^"),
    "mkl": ("#cc79a7", "D"),
}


def draw(results: dict[str, Any], path: Path) -> None:
    plt = importlib.import_module("matplotlib.pyplot")
    plt.rcParams.update({"svg.hashsalt": "speed", "font.size": 9})
    by_wheel = groupby(centres(results["rows"]), lambda row: row.plugin)
    rows = [next(cases) for _, cases in by_wheel]
    canvas, axes = plt.subplots(figsize=(8, 1.5 + 0.22 * len(rows)), layout="constrained")
    for peer, (colour, marker) in STYLES.items():
        marks = [(row.ratio(peer), place) for place, row in enumerate(rows) if row.ratio(peer)]
        if marks:
            x, y = zip(*marks, strict=True)
            axes.scatter(x, y, 30, colour, marker=marker, label=TITLES[peer], alpha=0.85, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    axes.set_yticks(range(len(rows)), [f"{row.case} ({row.point.size:,})" for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times faster than the peer (left of the line, we are slower)")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(STYLES), frameon=False)
    canvas.suptitle(caveat(results) or f"float32, one thread, {results['hardware']}")
    canvas.savefig(path, metadata={"Date": None})

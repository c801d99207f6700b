"""The Markdown tables of docs/performance.md."""

from collections.abc import Mapping, Sequence
from statistics import median

from ..bench.report import duration, table
from . import cpu, npu
from .table import JOBS

_GAINS = ["Job", "torch", "`override()`", "Gain", "In our kernels", "Ceiling"]
_TRIPS = ["Job", "Trips to the host", "With `override()`", "Waits", "With `override()`"]


def _gain(name: str, result: cpu.Result | None) -> list[str]:
    job = JOBS[name]
    if result is None:
        return [job.title, "-", "-", f"skipped: needs {job.library}", "-", "-"]
    return [
        job.title,
        *map(duration, result.seconds),
        f"**{result.gain:.2f}**",
        f"{result.kernel_share:.0%}",
        f"{result.ceiling:.1f}",
    ]


def gains(names: Sequence[str], results: Mapping[str, cpu.Result]) -> str:
    ranked = sorted(names, key=lambda name: -results[name].gain if name in results else 0)
    return table(_GAINS, [_gain(name, results.get(name)) for name in ranked])


def summary(gains: Sequence[float]) -> str:
    if not gains:
        return "No job ran."
    return (
        f"Jobs timed: {len(gains)}. The median gain is **{median(gains):.2f}**, "
        f"and the range is {min(gains):.2f} to {max(gains):.2f}."
    )


def _by_operator(trips: Mapping[str, int]) -> str:
    return ", ".join(f"{calls} `{name}`" for name, calls in sorted(trips.items())) or "none"


def trips(results: Mapping[str, npu.Result]) -> str:
    rows = [
        [name, *map(_by_operator, result.trips), *map(str, result.waits)]
        for name, result in results.items()
    ]
    return table(_TRIPS, rows)

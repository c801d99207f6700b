"""Runs the plan case by case, and saves the results as they come."""

import json
import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ops_multimodal_fusion.testing import Benchmark, Routed

from . import measure, plan, targets
from .cases import Subject
from .children import Children, Kind
from .contest import contest
from .rules import Row, behind_a_peer, slowed_by_routing

HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def _machine(options: plan.Options) -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{(models or [platform.machine()])[0]} ({torch.backends.cpu.get_cpu_capability()})"
    if options.device == "npu":
        hardware = torch.get_device_module("npu").get_device_name()
    packages = ["torch", "numpy", "scipy", *(x for x in ("jax", "mkl") if x not in options.absent)]
    return {
        "hardware": hardware,
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "huge_pages": re.findall(r"\[(\w+)]", HUGE_PAGES.read_text())[0]
        if HUGE_PAGES.exists()
        else "never",
        "simulated": options.device == "npu" and "OMF_SIM_ARCH" in os.environ,
        "versions": {package: version(package) for package in packages},
    }


def _weighed(case: Benchmark, point: plan.Point, largest: int) -> list[str]:
    if point == plan.Point(case.size):
        return ["function", "torch"]
    return ["function"] if case.sweep and point == plan.Point(largest) else []


def _rows(children: Children, subject: Subject, options: plan.Options) -> Iterator[Row]:
    case, points = subject.declared, plan.points(subject, options)
    key = measure.Key(subject.plugin, case.name, options.quick, options.device)
    at_centre: dict[str, float] = {}
    served: dict[str, bool] = {}
    for point in points:
        entries = plan.entries(subject, point, options, at_centre)
        if "routed" in entries and point.dtype not in served:
            probe = plan.Entry(
                "routed", plan.Point(min(subject.small_sizes[-1], case.size), point.dtype)
            )
            served[point.dtype] = children.run(
                Kind.of(probe), measure.reaches_our_kernels, key, probe
            )
        row = Row(
            case.name,
            point,
            unit=subject.unit,
            large=point.size >= subject.small_sizes[-1],
            plugin=subject.plugin,
            exempt=isinstance(case, Benchmark) and case.bound_by_memory,
            is_job=isinstance(case, Routed),
            served=served.get(point.dtype, False),
        )
        contest(children, key, row, entries, options)
        if isinstance(case, Benchmark):
            for who in _weighed(case, point, subject.large_sizes[-1]):
                if who in row.seconds:
                    scales = Kind.of(entries[who])._replace(weighs=True)
                    row.peak_bytes[who] = children.run(
                        scales, measure.peak_bytes, key, entries[who]
                    )
                    children.run(scales, measure.forget_point)
        for kind in set(map(Kind.of, entries.values())):
            children.run(kind, measure.forget_point)
        if point == plan.Point(case.size):
            at_centre = row.seconds
        yield row


def run(subjects: list[Subject], options: plan.Options, path: Path) -> None:
    began, machine = time.perf_counter(), _machine(options)
    results = {**machine, **asdict(options), "cases": len(subjects), "rows": [], "targets": []}
    with Children(options.device) as children:
        for done, subject in enumerate(subjects, 1):
            rows = list(_rows(children, subject, options))
            results["rows"] += map(asdict, rows)
            if options.device == "cpu":
                results["targets"] += map(asdict, targets.judge(subject, rows, machine))
            elapsed = time.perf_counter() - began
            path.write_text(json.dumps(results | {"done": done, "elapsed": elapsed}) + "\n")
            losses = sum(bool(behind_a_peer(row) or slowed_by_routing(row)) for row in rows)
            found = f"{subject.declared.name}: {len(rows)} points, {losses} with a loss"
            print(f"[{done}/{len(subjects)}, {elapsed:.0f} s] {found}", file=sys.stderr)
        children.check()


def load(path: Path) -> dict[str, Any]:
    results: dict[str, Any] = json.loads(path.read_text())
    rows = [Row(**row | {"point": plan.Point(**row["point"])}) for row in results["rows"]]
    return results | {"rows": rows}

"""Runs the plan, with one child process for each thread count, and gathers the results."""

import multiprocessing
import os
import platform
import re
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from . import plan, routed, targets
from .measure import measure, ours_alone
from .report import duration

HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


@contextmanager
def _child(threads: int, device: str) -> Iterator[Executor]:
    """It inherits our cores and environment, so every library sizes its pool by them."""
    cores = os.sched_getaffinity(0)
    for library in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    if device == "cpu":  # torch_npu launches from a thread of its own, which needs a core
        os.sched_setaffinity(0, sorted(cores)[-threads:])
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            yield child
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def _avx2_child() -> Iterator[Executor]:
    """A process has one instruction set, so AVX2 gets its own, on the same core as `_child`'s."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as child:
        with patch.dict(os.environ, ATEN_CPU_CAPABILITY="avx2"):
            child.submit(int).result()  # starts it
        yield child


def _in_turns(children: dict[str, Executor], *job: Any) -> dict[str, float]:
    turns = [
        {who: child.submit(ours_alone, *job).result() for who, child in children.items()}
        for _ in range(4)
    ]
    return {who: min(turn[who] for turn in turns) for who in children}


def _machine(options: plan.Options) -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{(models or [platform.machine()])[0]} ({torch.backends.cpu.get_cpu_capability()})"
    if options.device == "npu":
        hardware = torch.get_device_module("npu").get_device_name()
    packages = ["torch", "numpy", "scipy", *(x for x in ("jax", "mkl") if x not in options.absent)]
    return {
        "hardware": hardware,
        "cores": len(os.sched_getaffinity(0)),
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "huge_pages": re.findall(r"\[(\w+)]", HUGE_PAGES.read_text())[0]
        if HUGE_PAGES.exists()
        else "never",
        "simulated": options.device == "npu" and "OMF_SIM_ARCH" in os.environ,
        "versions": {package: version(package) for package in packages},
    }


def run(plugins: list[str], matching: str, options: plan.Options) -> dict[str, Any]:
    began, machine = time.perf_counter(), _machine(options)
    cases = [
        (plugin, case)
        for plugin in plugins
        for case in plan.cases(plugin, options.quick).values()
        if matching in case.name
    ]
    routed_jobs = [
        (plugin, job)
        for plugin in plugins
        for job in routed.jobs(plugin).values()
        if matching in job.name and options.device == "cpu"
    ]
    if not cases and not routed_jobs:
        sys.exit(f"No case of {', '.join(plugins)} has {matching!r} in its name.")
    avx512 = machine["instruction_set"] == "AVX512"
    jobs = [
        (plugin, case, point)
        for plugin, case in cases
        for point in plan.points(case, options.device, machine["cores"], avx512)
    ]
    rows: list[dict[str, Any]] = []
    per_item: dict[str, dict[str, float]] = {}
    for threads in sorted({point.threads for *_, point in jobs}):
        with _child(threads, options.device) as child, ExitStack() as stack:
            avx2_child = cache(lambda: stack.enter_context(_avx2_child()))
            for plugin, case, point in (job for job in jobs if job[2].threads == threads):
                name = case.name
                left_out = plan.left_out(case, point, options, per_item.get(name, {}))
                job = plugin, name, point, options
                worker = avx2_child() if point.label == plan.AVX2 else child
                row = worker.submit(measure, *job, left_out).result()
                if worker is not child:
                    row["seconds"] |= _in_turns({"AVX2": worker, "AVX-512": child}, *job)
                rows.append({"plugin": plugin, "case": name, **asdict(point), **row})
                if point.axis == plan.CENTRE:
                    per_item[name] = {who: t / point.size for who, t in row["seconds"].items()}
                times = ", ".join(f"{who} {duration(t)}" for who, t in row["seconds"].items())
                progress = f"[{len(rows)}/{len(jobs)}, {time.perf_counter() - began:.0f} s]"
                print(f"{progress} {name}, {point.label}: {times}", file=sys.stderr)
    verdicts = [
        asdict(verdict)
        for _, case in cases
        if options.device == "cpu"
        for verdict in targets.judge(
            case, [row for row in rows if row["case"] == case.name], machine
        )
    ]
    routed_rows = []
    with _child(1, options.device) as child:
        for plugin, routed_job in routed_jobs:
            row = child.submit(routed.measure, plugin, routed_job.name, options).result()
            routed_rows.append(row)
            verdicts += map(asdict, routed.judge(routed_job, row["seconds"]))
    return {
        **machine,
        **asdict(options),
        "seconds_each": options.share,
        "least_calls": options.least_calls,
        "rows": rows,
        "routed": routed_rows,
        "targets": verdicts,
    }

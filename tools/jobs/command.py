"""Runs whole programs with and without override(), and prints the results as Markdown.

It fails if two answers disagree. A missed goal is only printed, since times are noisy.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

import torch

from . import cpu, npu, report
from .table import JOBS

_DEVICES = {"cpu": "CPU", "npu": "simulated NPU"}
_LEAST_MEDIAN = 2


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools bench-jobs", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"among {', '.join(JOBS)}")
    parser.add_argument("--seconds", type=float, default=6, help="for timing each job")
    parser.add_argument("--small", action="store_true", help="use the simulator's sizes on the CPU")
    parser.add_argument("--simulator", type=Path, help="omf-sim, to count trips to the host too")
    parser.add_argument(
        "--no-simulator", dest="simulator", action="store_const", help="undo an earlier --simulator"
    )
    arguments = parser.parse_args(words)
    if unknown := [name for name in arguments.jobs if name not in JOBS]:
        parser.error(f"there is no job {unknown[0]!r}; the jobs are {', '.join(JOBS)}")
    if arguments.simulator and not arguments.simulator.is_file():
        parser.error(f"--simulator: {arguments.simulator} is missing; `make sim` builds it")
    return arguments


def _disagreements(results: Mapping[str, cpu.Result | npu.Result], device: str) -> list[str]:
    return [
        f"{name} on the {_DEVICES[device]}: the answer differs from torch's by "
        f"{result.disagreement:.2g}, and {JOBS[name].allowed(device):g} is allowed"
        for name, result in results.items()
        if result.disagreement > JOBS[name].allowed(device)
    ]


def missed_goals(gains: Mapping[str, float]) -> list[str]:
    """The median is judged only over all jobs."""
    goals = [(name, gain, JOBS[name].least_gain) for name, gain in gains.items()]
    if gains.keys() == JOBS.keys():
        goals.append(("the median job", median(gains.values()), _LEAST_MEDIAN))
    return [
        f"Missed: {who} gains {gain:.3f}, and the goal is {least:g}."
        for who, gain, least in goals
        if gain < least
    ]


def main(words: Sequence[str]) -> int:
    arguments = _parse(words)
    names = arguments.jobs or list(JOBS)
    torch.set_num_threads(1)
    timed = {
        name: cpu.measure(job, job.small_size if arguments.small else job.size, arguments.seconds)
        for name in names
        if (job := JOBS[name]).is_available()
    }
    gains = {name: result.gain for name, result in timed.items()}
    print(report.gains(names, timed), report.summary(list(gains.values())), sep="\n\n", flush=True)
    if not arguments.small:
        print("\n".join(missed_goals(gains)) or "No goal is missed.", file=sys.stderr)
    failures = _disagreements(timed, "cpu")
    if arguments.simulator:
        counted = npu.measure(list(timed), arguments.simulator)
        print(f"\n{report.trips(counted)}")
        failures += _disagreements(counted, "npu")
    print("\n".join(failures) or "The answers of the jobs that ran agree.", file=sys.stderr)
    return bool(failures)

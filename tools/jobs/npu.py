"""Counts each job's trips to the host. This module is the program that runs on the simulator."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from _omf_cli.run import tally
from ops_multimodal_fusion import override

from .job import Job
from .table import JOBS


@dataclass
class Result:
    """Each pair is without `override()`, then with it."""

    trips: list[dict[str, int]]
    """Calls that torch_npu's fallback ran on the host, by operator."""
    waits: list[int]
    disagreement: float
    """With torch's answer on the CPU."""


def measure(names: Sequence[str], simulator: Path) -> dict[str, Result]:
    with tempfile.TemporaryDirectory() as counts, tempfile.NamedTemporaryFile("r") as results:
        done = subprocess.run(
            [simulator, "--", "python", "-m", __name__, results.name, *names],
            env={**os.environ, "OMP_NUM_THREADS": "1", tally.VARIABLE: counts},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"bench-jobs: the run on the simulator failed.\n{done.stdout}{done.stderr}")
        return {name: Result(**fields) for name, fields in json.load(results).items()}


def _trips_so_far() -> Counter[str]:
    totals = tally.read(os.environ[tally.VARIABLE])
    return Counter({key.operator: n for key, (n, _) in totals.items() if key.outcome == tally.HOST})


def _count(job: Job) -> Result:
    host_waits = import_module("omf_sim").host_waits
    contexts: list[Any] = [nullcontext, partial(override, "npu")]
    result = Result([], [], 0.0)
    for context in contexts:
        with context():
            step = job.prepare(job.small_size, "npu")
            trips, waits = _trips_so_far(), host_waits()
            answer = step()
            result.waits.append(host_waits() - waits)
            result.trips.append(dict(_trips_so_far() - trips))
    if job.draws_samples:
        result.disagreement = job.disagreement_with_draws(answer, job.small_size)
    else:
        result.disagreement = job.disagreement(answer, job.prepare(job.small_size, "cpu")())
    return result


if __name__ == "__main__":
    import_module("torch_npu")
    import_module("ops_multimodal_fusion._override.host_trips").watch()
    counted = {name: asdict(_count(JOBS[name])) for name in sys.argv[2:]}
    Path(sys.argv[1]).write_text(json.dumps(counted))

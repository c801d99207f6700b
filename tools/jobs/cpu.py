"""A job's gain on the CPU, and the share of its time that routing can touch."""

import os
import re
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ops_multimodal_fusion import override

from ..timing import time_in_turns
from .programs import Step
from .table import Job

# As the profiler names them. The derivatives of log_ndtr and erfcx are replaced too.
_ROUTABLE = re.compile(
    r"aten::(_?linalg_(cholesky|det|eigh|inv|lu|slogdet|solve(_ex)?$|svd)"
    r"|(l|di|poly|i)gamma|special_(erfcx|log_ndtr|ndtri)|_(dirichlet|standard_gamma)_grad)"
    r"|\w*(Erfcx|Log_?Ndtr)\w*Backward|ops_multimodal_fusion::",
    re.IGNORECASE,
)


@dataclass
class Result:
    """Each pair is without `override()`, then with it."""

    seconds: list[float]
    routable_seconds: list[float]
    disagreement: float

    @property
    def gain(self) -> float:
        return self.seconds[0] / self.seconds[1]

    @property
    def routable_shares(self) -> list[float]:
        """Of the time without the profiler, which slows a job's many small calls most."""
        return [x / whole for x, whole in zip(self.routable_seconds, self.seconds, strict=True)]

    @property
    def ceiling(self) -> float:
        """The gain if our functions took no time."""
        rest = 1 - self.routable_shares[1]
        return self.gain / rest if rest > 0 else torch.inf


def _routable_microseconds(event: Any) -> float:
    if _ROUTABLE.match(event.name):
        return event.cpu_time_total
    return sum(map(_routable_microseconds, event.cpu_children))


def routable_seconds(step: Step) -> float:
    """The best of several runs, as the job's own time is."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it logs each start and stop
    runs = []
    for _ in range(8):
        with torch.autograd.profiler.profile() as profile:
            step()
        outermost = [event for event in profile.function_events if event.cpu_parent is None]
        runs.append(sum(map(_routable_microseconds, outermost)))
    return 1e-6 * min(runs)


def measure(job: Job, size: int, seconds: float) -> Result:
    contexts: list[Any] = [nullcontext, partial(override, "cpu")]
    answers, routable = [], []
    for context in contexts:
        with context():
            step = job.prepare(size, "cpu")
            answers.append([x.detach().clone() for x in step()])
            routable.append(routable_seconds(step))
    timings = time_in_turns(
        [step, step], seconds / 2, least_calls=12, contexts=contexts, clock=time.process_time
    )
    return Result([t.best for t in timings], routable, job.disagreement(answers[1], answers[0]))

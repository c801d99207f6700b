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
from .job import Job
from .programs import Step

# As the profiler names them. The derivatives of log_ndtr, erfcx and i0e are replaced too.
_ROUTABLE = re.compile(
    r"aten::(_?linalg_(cholesky|det|eigh|inv|lstsq|lu|matrix_exp|qr|slogdet|solve|svd)"
    r"|bmm|baddbmm|cholesky_(inverse|solve)|lu_unpack"
    r"|(l|di|poly|i)gamma|special_(erfcx|i[01]e|log_ndtr|ndtri)|_(dirichlet|standard_gamma)_grad)"
    r"|\w*(Erfcx|I0E|Log_?Ndtr)\w*Backward|ops_multimodal_fusion::",
    re.IGNORECASE,
)
# A shared machine has brief fast spells, which both sides and their profiles must meet alike.
_ROUNDS = 7


@dataclass
class Result:
    """Each pair is without `override()`, then with it."""

    seconds: list[float]
    routable_shares: list[float]
    """Of the time without the profiler, which slows a job's many small calls most."""
    disagreement: float

    @property
    def gain(self) -> float:
        return self.seconds[0] / self.seconds[1]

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
    """The better of two runs, since the first finds the caches cold."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it logs each start and stop
    runs = []
    for _ in range(2):
        with torch.autograd.profiler.profile() as profile:
            step()
        outermost = [event for event in profile.function_events if event.cpu_parent is None]
        runs.append(sum(map(_routable_microseconds, outermost)))
    return 1e-6 * min(runs)


def measure(job: Job, size: int, seconds: float) -> Result:
    contexts: list[Any] = [nullcontext, partial(override, "cpu")]
    answers = []
    for context in contexts:
        with context():
            step = job.prepare(size, "cpu")
            answers.append([x.detach().clone() for x in step()])
    rounds, routable = [], [torch.inf] * 2
    for _ in range(_ROUNDS):
        timings = time_in_turns(
            [step, step], seconds / 2 / _ROUNDS, 2, contexts=contexts, clock=time.process_time
        )
        rounds.append([timing.best for timing in timings])
        for side, context in enumerate(contexts):
            with context():
                routable[side] = min(routable[side], routable_seconds(step))
    median = sorted(rounds, key=lambda pair: pair[0] / pair[1])[_ROUNDS // 2]
    shares = [routable[side] / min(pair[side] for pair in rounds) for side in range(2)]
    return Result(median, shares, job.disagreement(answers[1], answers[0]))

"""A job's gain on the CPU, and the share of its time that our kernels then take."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from _omf_cli.run.timing import kernel_share
from ops_multimodal_fusion import override

from ..timing import time_in_turns
from .job import Job

# A shared machine has brief fast spells, which both sides must meet alike.
_ROUNDS = 7


@dataclass
class Result:
    seconds: list[float]
    """Without `override()`, then with it."""
    kernel_share: float
    disagreement: float

    @property
    def gain(self) -> float:
        return self.seconds[0] / self.seconds[1]

    @property
    def ceiling(self) -> float:
        """The gain if our kernels took no time."""
        return self.gain / (1 - self.kernel_share)


def measure(job: Job, size: int, seconds: float) -> Result:
    contexts: list[Any] = [nullcontext, partial(override, "cpu")]
    answers = []
    for context in contexts:
        with context():
            step = job.prepare(size, "cpu")
            answers.append([x.detach().clone() for x in step()])
    rounds = []
    for _ in range(_ROUNDS):
        timings = time_in_turns(
            [step, step], seconds / 2 / _ROUNDS, 2, contexts=contexts, clock=time.process_time
        )
        rounds.append([timing.best for timing in timings])
    with override("cpu"):
        share = median(kernel_share(step) for _ in range(_ROUNDS))
    middle = sorted(rounds, key=lambda pair: pair[0] / pair[1])[_ROUNDS // 2]
    return Result(middle, share, job.disagreement(answers[1], answers[0]))

"""Times several ways of doing one job, side by side."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass


@dataclass
class Timing:
    best: float = float("inf")
    total: float = 0.0
    calls: int = 0


def time_in_turns(
    calls: Sequence[Callable[[], object]],
    share: float,
    least_calls: int,
    contexts: Sequence[Callable[[], AbstractContextManager[object]]] = (),
    clock: Callable[[], float] = time.perf_counter,
) -> list[Timing]:
    """Gives each call `share` seconds, in turns, so that noise meets them all alike.

    Each turn of a call is inside its context, which is not timed.
    """
    timings = [Timing() for _ in calls]
    contestants = list(zip(calls, timings, contexts or [nullcontext] * len(calls), strict=True))
    while waiting := [
        (call, timing, context)
        for call, timing, context in contestants
        if timing.total < share or timing.calls < least_calls
    ]:
        for call, timing, context in waiting:
            with context():
                began = end = clock()
                while end - began <= share / 8:
                    start = clock()
                    call()
                    end = clock()
                    timing.best = min(timing.best, end - start)
                    timing.calls += 1
            timing.total += end - began
    return timings


def best_seconds(calls: Sequence[Callable[[], object]], budget: float = 1.0) -> list[float]:
    """Each call's best time, from about `budget` seconds in all."""
    return [timing.best for timing in time_in_turns(calls, budget / len(calls), least_calls=3)]

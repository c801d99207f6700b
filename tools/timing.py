"""Times several ways of doing one job, side by side."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass
class Timing:
    best: float = float("inf")
    total: float = 0.0
    calls: int = 0


def time_in_turns(
    calls: Sequence[Callable[[], object]], share: float, least_calls: int
) -> list[Timing]:
    """Gives each call `share` seconds, in turns, so that noise meets them all alike."""
    timings = [Timing() for _ in calls]
    while waiting := [
        (call, timing)
        for call, timing in zip(calls, timings, strict=True)
        if timing.total < share or timing.calls < least_calls
    ]:
        for call, timing in waiting:
            began = end = time.perf_counter()
            while end - began <= share / 8:
                start = time.perf_counter()
                call()
                end = time.perf_counter()
                timing.best = min(timing.best, end - start)
                timing.calls += 1
            timing.total += end - began
    return timings


def best_seconds(calls: Sequence[Callable[[], object]], budget: float = 1.0) -> list[float]:
    """Each call's best time, from about `budget` seconds in all."""
    return [timing.best for timing in time_in_turns(calls, budget / len(calls), least_calls=3)]

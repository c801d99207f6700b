"""Times several ways of doing one job, side by side."""

import time
from collections.abc import Callable, Sequence


def best_seconds(calls: Sequence[Callable[[], object]], budget: float = 1.0) -> list[float]:
    """Each call's best time. They take turns, so that noise meets them all alike."""
    best = [float("inf")] * len(calls)
    deadline = time.perf_counter() + budget
    rounds = 0
    while rounds < 3 or time.perf_counter() < deadline:
        rounds += 1
        for index, call in enumerate(calls):
            turn_ends = time.perf_counter() + 0.02
            while (start := time.perf_counter()) < turn_ends:
                call()
                best[index] = min(best[index], time.perf_counter() - start)
    return best

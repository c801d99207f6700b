"""Times calls one by one and back to back, which parts the host's cost from the device's."""

import ctypes
import sys
import time
from collections.abc import Callable
from functools import partial

import torch

from ..bench.cases import cases
from ..bench.report import duration, table


def times(call: Callable[[], object], count: int) -> list[str]:
    """For each call: to return, to finish among `count` others, and to finish alone. Best of 3."""
    wait = torch.get_device_module("npu").synchronize

    def turn() -> tuple[float, float, float]:
        began = time.perf_counter()
        for _ in range(count):
            call()
        returned = time.perf_counter()
        wait()
        finished = time.perf_counter()
        for _ in range(count):
            call()
            wait()
        return returned - began, finished - began, time.perf_counter() - finished

    call()  # loads the kernel
    wait()
    return [duration(min(best) / count) for best in zip(turn(), turn(), turn(), strict=True)]


def main(plugins: list[str], quick: bool) -> None:
    count, small = 2 if quick else 200, torch.rand(8).to("npu")
    rows = [["torch.neg", "8", *times(partial(torch.neg, small), count)]]
    for plugin in plugins:
        case = next(iter(cases(plugin, quick).values()), None)
        if case is None:
            continue
        for size in (8, case.size):
            inputs = [x.float().to("npu") for x in case.draw(size)]
            rows.append([case.name, f"{size:,}", *times(partial(case.ours, *inputs), count)])
    print(table(["Call", "Size", "Returns after", "Back to back", "Alone, with a wait"], rows))
    # The runtime logs an event for each, and each launch of ours makes two.
    read_error = partial(ctypes.CDLL("libascendcl.so").aclrtGetLastError, 0)
    print(f"\n`aclrtGetLastError` through ctypes: {times(read_error, count)[0]}")


if __name__ == "__main__":
    main([word for word in sys.argv[1:] if word != "--quick"], "--quick" in sys.argv)

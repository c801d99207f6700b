"""Which devices are routed, as one thread sees it."""

import ctypes
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

on: frozenset[str] = frozenset()
libraries: set[ctypes.CDLL] = set()  # those with routes in C++, which has its own copy of `paused`


class _Thread(threading.local):
    paused: frozenset[str] = frozenset()
    compiling = False
    """Whether inductor is tracing code for which it has keyed its caches on the override."""

    @property
    def devices(self) -> str:
        """As text, which dynamo can guard on."""
        return " ".join(sorted(on - self.paused))


thread = _Thread()


def pause(devices: frozenset[str]) -> None:
    if ("cpu" in devices) != ("cpu" in thread.paused):
        for library in libraries:
            library.omf_route_pause("cpu" in devices)
    thread.paused = devices


@contextmanager
def paused(devices: Iterable[str]) -> Iterator[None]:
    """Leaves this thread's calls on those devices to torch."""
    before = thread.paused
    pause(before.union(devices))
    try:
        yield
    finally:
        pause(before)

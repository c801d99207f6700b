"""Counts of calls and elements, in files that all processes of one run map into memory.

So the counts of a child survive however it ends, and a `Pool` ends its workers with a signal.
"""

import ctypes
import fcntl
import hashlib
import json
import mmap
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from . import timing

ROUTED, LEFT, HOST = "routed", "left to torch", "sent to the host"
VARIABLE = "OMF_RUN_TALLY"
_Counters = ctypes.c_int64 * 2
_SIZE = ctypes.sizeof(_Counters)


class Key(NamedTuple):
    outcome: str
    operator: str
    device: str
    reason: str = ""

    @property
    def label(self) -> str:
        """Names its files, and its row among the times."""
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


@cache
def folder() -> str | None:
    return os.environ.get(VARIABLE)


@cache
def _open(key: Key, writer: str) -> tuple["ctypes.Array[ctypes.c_int64]", int | None]:
    """A file holds the two counters, and then its key."""
    text = json.dumps(key).encode()
    if (place := folder()) is None:
        return _Counters(), None
    path = Path(place, f"{key.label}-{writer}.tally")
    try:
        file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        os.pwrite(file, text, _SIZE)
    except OSError:  # as for a child that has outlived the run; counting must not stop a program
        return _Counters(), None
    found = _Counters.from_buffer(mmap.mmap(file, _SIZE))
    timing.watch(key.operator, ctypes.addressof(found), key.label, key.outcome == ROUTED)
    return found, file


def counters(key: Key, writer: str) -> "ctypes.Array[ctypes.c_int64]":
    """For a writer that adds atomically. They last as long as the process."""
    return _open(key, writer)[0]


def address_for_cpp(aten: str, reason: bytes | None) -> int:
    """Of the counters of a route on the CPU. A call that it took has no reason."""
    key = Key(LEFT, aten, "cpu", reason.decode()) if reason else Key(ROUTED, aten, "cpu")
    return ctypes.addressof(counters(key, "C++"))


def add(key: Key, elements: int) -> None:
    found, file = _open(key, "Python")
    if file is not None:
        fcntl.lockf(file, fcntl.LOCK_EX)
        found[0] += 1
        found[1] += elements
        fcntl.lockf(file, fcntl.LOCK_UN)


def read(place: str) -> dict[Key, tuple[int, int]]:
    """The calls and elements of each key that has any."""
    totals: dict[Key, tuple[int, int]] = {}
    for data in map(Path.read_bytes, Path(place).glob("*.tally")):
        calls, elements = _Counters.from_buffer_copy(data.ljust(_SIZE, b"\0"))
        if calls:
            key = Key(*json.loads(data[_SIZE:]))
            before = totals.get(key, (0, 0))
            totals[key] = before[0] + calls, before[1] + elements
    return totals

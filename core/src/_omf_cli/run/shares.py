"""Sorts a run's counts and times into the groups of its report."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from . import timing
from .tally import HOST, ROUTED, Key
from .wheels import Routes

Totals = Mapping[Key, tuple[int, int]]
MISSING, TORCHS, OUTSIDE, WAITING = "missing", "torch's", "outside", "waiting"


class Row(NamedTuple):
    name: str
    seconds: float
    calls: int = 0
    device: str = ""
    elements: int | None = None
    """Those of each call's largest input."""
    note: str = ""
    """Why it was left to torch, or the wheel that routes it."""


def _spelling(operator: str) -> str:
    """`_linalg_svd` is linalg.svd to a user."""
    return re.sub(r"^_?(special|linalg|fft)_", r"\1.", operator.removeprefix("aten::"))


def _joined(rows: list[Row]) -> list[Row]:
    """One row for operators that a user spells alike, as `linalg_det` and `_linalg_det`."""
    found: dict[tuple[str, str, str], Row] = {}
    for row in rows:
        key = row.name, row.device, row.note
        if twin := found.get(key):
            elements = None if row.elements is None else row.elements + (twin.elements or 0)
            seconds, calls = row.seconds + twin.seconds, row.calls + twin.calls
            row = row._replace(seconds=seconds, calls=calls, elements=elements)
        found[key] = row
    return sorted(found.values(), key=lambda row: (-row.seconds, -row.calls, row.name))


@dataclass
class Run:
    totals: Totals
    times: Mapping[str, timing.Time]
    seconds: float
    """By the clock on the wall."""
    missing: Routes

    @property
    def device(self) -> str:
        """The profiler's events do not say where an operator ran, so this stands for them all."""
        return "npu" if any(key.device == "npu" for key in self.totals) else "cpu"

    def time_of(self, row: str) -> float:
        return self.times.get(row, timing.Time()).seconds

    @cached_property
    def groups(self) -> Mapping[str, list[Row]]:
        """By a tally's outcome, or one of this module's names. The longest rows come first."""
        groups: defaultdict[str, list[Row]] = defaultdict(list)
        for key, (calls, elements) in self.totals.items():
            wheel = self._wheel_for(key.operator, "npu") if key.outcome == HOST else ""
            name, seconds = _spelling(key.operator), self.time_of(key.label)
            row = Row(name, seconds, calls, key.device, elements, wheel or key.reason)
            groups[MISSING if wheel else key.outcome].append(row)
        for name, (calls, seconds) in self.times.items():
            if name == timing.DIRECT:
                groups[ROUTED].append(Row("direct calls, derivatives", seconds, calls))
            elif "::" in name or name == timing.UNNAMED:
                wheel = self._wheel_for(name.removeprefix("aten::"), self.device)
                row = Row(_spelling(name), seconds, calls, note=wheel)
                groups[MISSING if wheel else TORCHS].append(row)
        if self.times:
            groups[OUTSIDE].append(Row("", self.time_of(timing.OUTSIDE)))
            # While one thread waits for another that works, the time is counted once.
            worked = sum(seconds for _, seconds in self.times.values())
            groups[WAITING].append(Row("", max(self.seconds - worked, 0)))
        return defaultdict(list, {name: _joined(rows) for name, rows in groups.items()})

    @cached_property
    def counted_seconds(self) -> float:
        return sum(row.seconds for rows in self.groups.values() for row in rows)

    def share(self, rows: list[Row]) -> float:
        return sum(row.seconds for row in rows) / (self.counted_seconds or 1)

    def _wheel_for(self, aten: str, device: str) -> str:
        return next((k for k, routes in self.missing.items() if device in routes.get(aten, "")), "")

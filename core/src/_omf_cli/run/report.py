"""What `omf run` says at exit."""

from collections.abc import Iterator

from . import timing
from .shares import MISSING, OUTSIDE, TORCHS, WAITING, Row, Run, Totals
from .tally import HOST, LEFT, ROUTED
from .verdict import percent, verdict

_TITLES = {
    ROUTED: "Routed to our kernels",
    LEFT: "Left to torch",
    HOST: "Sent to the host by torch_npu",
    MISSING: "Routed by a wheel that you lack",
    TORCHS: "Other operators of torch",
    OUTSIDE: "Outside torch's operators",
    WAITING: "Waiting",
}
_NOTES = {
    OUTSIDE: "Python, other libraries, compiled code",
    WAITING: "for data or a device",
}
_NOT_COUNTED = {
    timing.SET_UP: "of imports and compiling",
    timing.OWN_COST: "for the timing itself",
    timing.NO_CORE: "without a free core",
}
_SHOWN_OF_TORCHS = 5


def summary(totals: Totals) -> str:
    """One line if nothing was routed, and otherwise none."""
    if any(key.outcome == ROUTED for key in totals):
        return ""
    if left := sum(calls for key, (calls, _) in totals.items() if key.outcome == LEFT):
        cause = f"calls that were left to torch: {left:,}, and `omf run --report` says why"
        return f"omf run: nothing was routed; {cause}.\n"
    return "omf run: nothing was routed; the program called no function that a plugin routes.\n"


def _cells(run: Run) -> Iterator[tuple[str, ...]]:
    def share(rows: list[Row]) -> str:
        return percent(run.share(rows)) if run.times else ""

    yield "", "Time" if run.times else "", "Device", "Calls", "Elements", ""
    for group, title in _TITLES.items():
        if rows := run.groups[group]:
            yield title, share(rows), "", "", "", _NOTES.get(group, "")
        for row in rows[: _SHOWN_OF_TORCHS if group == TORCHS else None]:
            if row.name:
                counts = f"{row.calls:,}", "" if row.elements is None else f"{row.elements:,}"
                yield f"  {row.name}", share([row]), row.device, *counts, row.note


def report(run: Run, untimed: str | None) -> str:
    """`untimed` says why there are no times, if there are none."""
    rows = list(_cells(run))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(f"{x:{side}{n}}" for x, side, n in zip(row, "<><>><", widths, strict=True))
        for row in rows
    ]
    if untimed:
        head, foot = "omf run: report", f"There are no times: {untimed}."
    else:
        head = f"omf run: report on {run.counted_seconds:,.2f} s, over all threads and processes"
        foot = (
            "Not counted: "
            + ", ".join(f"{run.time_of(row):,.2f} s {what}" for row, what in _NOT_COUNTED.items())
            + "."
        )
    return "".join(f"{line.rstrip()}\n" for line in [head, *table, foot, "", *verdict(run)])

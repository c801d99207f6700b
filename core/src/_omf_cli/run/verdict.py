"""The last lines of a report: will this help?"""

from . import wheels
from .shares import MISSING, OUTSIDE, TORCHS, WAITING, Row, Run
from .tally import HOST, LEFT, ROUTED

# Our kernels take a fraction of torch's time, so a small share of ours was a large one of torch's.
_LARGE_IN_OURS, _LARGE_IN_TORCHS, _NOTICEABLE = 0.03, 0.1, 0.005
_SHORT_CALL = 3e-6  # seconds. Most of such a call is dispatch, which no kernel saves
_SHORT_RUN = 1  # seconds
_ELSEWHERE = {
    LEFT: "in calls that we left to torch",
    HOST: "in trips to the host",
    MISSING: "in operators whose wheel is missing",
    TORCHS: "in operators that we do not route",
    OUTSIDE: "outside torch's operators",
    WAITING: "spent waiting",
}
_COMPARE = "For the gain itself, time the program under `python` and under `omf run`."


def percent(share: float) -> str:
    return f"{share:.1%}"


def _calls(rows: list[Row]) -> int:
    return sum(row.calls for row in rows)


def _wanted(run: Run) -> list[Row]:
    """A trip to the host costs more than its time, since the device stands idle."""
    return [row for row in run.groups[MISSING] if row.device or run.share([row]) >= _NOTICEABLE]


def _on_npu(run: Run) -> str:
    ours, trips = (
        _calls([row for group in groups for row in run.groups[group] if row.device == "npu"])
        for groups in ([ROUTED], [HOST, MISSING])
    )
    answer = "Probably" if ours else "Not as installed" if _wanted(run) else "Not on the NPU"
    return (
        f"{answer}. Calls in our NPU kernels: {ours:,}. Trips to the host: {trips:,}.\n"
        f"The times are the host's, and leave out the NPU's own work.\n{_COMPARE}"
    )


def _on_cpu(run: Run) -> str:
    ours = run.groups[ROUTED]
    long = [row for row in ours if row.seconds >= row.calls * _SHORT_CALL]
    taken = f"Our kernels take {percent(run.share(ours))} of the time"
    if run.share(long) >= _LARGE_IN_OURS:
        return f"Yes. {taken}, and torch's would take longer.\n{_COMPARE}"
    if run.share(_wanted(run)) >= _LARGE_IN_TORCHS:
        lacking = percent(run.share(_wanted(run)))
        return f"Not as installed, but those wheels may: they route {lacking} of the time."
    if run.share(long) >= _NOTICEABLE:
        return f"A little. {taken}.\n{_COMPARE}"
    if run.share(ours) >= _NOTICEABLE:
        return f"Hardly. {taken}, in calls too small to gain much."
    most = max(_ELSEWHERE, key=lambda group: run.share(run.groups[group]))
    return f"No. {taken}, and {percent(run.share(run.groups[most]))} is {_ELSEWHERE[most]}."


def verdict(run: Run) -> list[str]:
    lines = []
    if wanted := _wanted(run):
        names = sorted({row.note for row in wanted})
        lines = [
            f"Wheels to install: {', '.join(names)}.",
            "Your sizes and types were not checked against their limits, in docs/limits.md.",
            *(f"  {line}" for line in wheels.how_to_install(names)),
            "",
        ]
    if run.device == "npu":
        return [*lines, f"Will it help? {_on_npu(run)}"]
    if not run.times:
        return []
    lines.append(f"Will it help? {_on_cpu(run)}")
    if run.counted_seconds * (1 - run.share(run.groups[WAITING])) < _SHORT_RUN:
        lines.append("This run did little work, so first calls and waits weigh heavily in it.")
    return lines

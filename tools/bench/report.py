"""A run's results as Markdown, padded so that it reads in a terminal too."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from .plan import CENTRE, PEERS

Row = dict[str, Any]
TITLES = {
    "torch": "torch",
    "compile": "torch.compile",
    "scipy": "SciPy/NumPy",
    "jax": "JAX",
    "mkl": "MKL",
}


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def duration(seconds: float) -> str:
    return f"{figure(seconds * 1e6)} µs" if seconds < 1e-3 else f"{figure(seconds * 1e3)} ms"


def table(head: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    lines = [head, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def caveat(results: dict[str, Any]) -> str:
    if results["simulated"]:
        return "Simulated device: these times mean nothing."
    return "Quick run at tiny sizes: these figures mean nothing." if results["quick"] else ""


def _speed_up(row: Row, peer: str) -> str:
    seconds = row["seconds"]
    return figure(seconds[peer] / seconds["ours"]) if peer in seconds else "-"


def _method(results: dict[str, Any]) -> str:
    versions = ", ".join(" ".join(pair) for pair in results["versions"].items())
    held = "Every call is followed by a wait for the device."
    if results["device"] == "cpu":
        held = "The process is confined to as many cores as it has threads."
    return (
        f"{results['hardware']}, {results['cores']} host cores, huge pages "
        f"on {results['huge_pages']}; {versions}.\n"
        f"Contestants take turns, and each keeps its best time from {results['seconds_each']} s "
        f"or {results['least_calls']} calls, whichever is longer.\n{held}\n"
        "The copy moves as many bytes as the job reads and writes, and allocates nothing."
    )


def _centre(rows: list[Row]) -> str:
    body = [
        [
            row["case"],
            f"{row['size']:,}",
            *(duration(row["seconds"][who]) for who in ("ours", "copy")),
            *(_speed_up(row, peer) for peer in PEERS),
            " / ".join(f"{peak / 2**20:.1f}" for peak in row["peak_bytes"].values()),
        ]
        for row in rows
        if row["axis"] == CENTRE
    ]
    head = ["Case", "Size", "Ours", "Copy", *TITLES.values(), "Peak MiB, ours / torch"]
    return table(head, body)


def _grid(rows: list[Row]) -> str:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        cell = f"{_speed_up(row, 'torch')} ({duration(row['seconds']['ours'])})"
        cells[row["case"]][row["label"]] = cell
    labels = list(dict.fromkeys(row["label"] for row in rows))
    body = [[case, *(row.get(label, "") for label in labels)] for case, row in cells.items()]
    return table(["Case", *labels], body)


def _grids(rows: list[Row]) -> list[str]:
    sizes = [row for row in rows if row["axis"] == "size"]
    smallest = {row["case"]: row["size"] for row in reversed(sizes)}
    groups = [
        [row for row in rows if row["axis"] in axes]
        for axes in (("dtype",), ("input", "layout", "threads", "instructions"))
    ]
    for start in sorted(set(smallest.values()), reverse=True):
        groups.append([row for row in sizes if smallest[row["case"]] == start])
    return [_grid(group) for group in groups if group]


def _routed(rows: list[Row]) -> list[str]:
    body = []
    for row in rows:
        seconds = row["seconds"]
        compiled = figure(seconds["compiled"] / seconds["ours"]) if "compiled" in seconds else "-"
        times = [duration(seconds["ours"]), _speed_up(row, "torch"), compiled]
        body.append([row["case"], f"{row['size']:,}", *times])
    head = ["Job", "Size", "Routed", "Speed-up", "Compiled time / eager's"]
    text = "Code that calls torch alone, in float32 on one thread."
    return ["## Under override()", text, table(head, body)] if rows else []


def _losses(rows: list[Row]) -> str:
    body = []
    for row in rows:
        seconds = row["seconds"]
        best = min(("ours", *PEERS), key=lambda who: seconds.get(who, float("inf")))
        if best != "ours":
            where = f"size {row['label']}" if row["axis"] == "size" else row["label"]
            times = [duration(seconds["ours"]), TITLES[best], _speed_up(row, best)]
            body.append([row["case"], where, *times])
    head = ["Case", "Where", "Ours", "Fastest peer", "Our speed-up"]
    return table(head, body) if body else "No peer was faster at any point."


def _left_out(rows: list[Row]) -> str:
    reasons = sorted({pair for row in rows for pair in row["left_out"].items()})
    return "\n".join(f"- {TITLES[peer]}: {reason}." for peer, reason in reasons)


def _targets(verdicts: list[Row]) -> list[str]:
    if not verdicts:
        return ["None apply: targets are for the CPU, and not every case has one."]
    body = [
        [
            *(verdict[key] for key in ("case", "figure", "target")),
            "-" if verdict["measured"] is None else figure(verdict["measured"]),
            verdict["result"],
        ]
        for verdict in verdicts
    ]
    counts = Counter(verdict["result"].lower() for verdict in verdicts)
    return [
        table(["Case", "Figure", "Target", "Measured", "Result"], body),
        ", ".join(f"{count} {result}" for result, count in counts.items()) + ".",
    ]


def markdown(results: dict[str, Any]) -> str:
    rows = results["rows"]
    parts = [
        caveat(results),
        _method(results),
        "## Speed-up over each peer",
        "The centre of each case: float32, one thread, ordinary and dense input.",
        _centre(rows),
        "## One change at a time",
        "Speed-up over torch, and our time, with one thing changed from the centre.",
        *_grids(rows),
        *_routed(results.get("routed", [])),
        "## Where we lose",
        _losses(rows),
        "## Peers left out",
        _left_out(rows) or "None.",
        "## Targets",
        *_targets(results["targets"]),
        caveat(results),
    ]
    return "\n\n".join(filter(None, parts))

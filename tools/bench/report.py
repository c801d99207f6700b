"""A run's results as Markdown, padded so that it reads in a terminal too."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from math import inf
from typing import Any

from . import rules
from .plan import FAR_BEHIND, HALVES, INTERFACES, PEERS, ROUTED, SLICE, Point
from .rules import Match, Row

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
    if results["effort"] == "quick":
        return "Quick run at tiny sizes: these figures mean nothing."
    done, cases = results["done"], results["cases"]
    return f"The run stopped after {done} of {cases} cases." if done < cases else ""


def centres(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "copy" in row.seconds and "function" in row.seconds]


def _ratio(row: Row | None, over: str, under: str = "function") -> str:
    value = row.ratio(over, under) if row else None
    return "~" * (over in row.slices) + figure(value) if row and value else "-"


def _speed_up(match: Match) -> str:
    return _ratio(match.row, match.peer, match.interface)


def _worst(matches: Iterable[Match]) -> Match | None:
    return min(matches, key=lambda match: match.speed_up, default=None)


def _by_case(rows: list[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.case].append(row)
    return found


def _worst_first(rows: list[Row]) -> str:
    def cells(match: Match | None) -> list[str]:
        if not match:
            return ["-", "", ""]
        where = [match.interface, f"{match.row.point.size:,}", *match.row.point.changes]
        return [_speed_up(match), TITLES[match.peer], ", ".join(where)]

    lines = []
    for case, own in _by_case(rows).items():
        matches = [match for row in own for match in rules.with_best_peer(row)]
        large, small = (_worst(x for x in matches if x.row.large == side) for side in (True, False))
        routed = _worst(match for row in own for match in rules.with_torch(row))
        rank = [match.speed_up if match else inf for match in (large, small)]
        lines.append((rank, [case, *cells(large), *cells(small), cells(routed)[0]]))
    head = ["Case", "Large", "Peer", "Where", "Small", "Peer", "Where", "Routed, over torch"]
    return table(head, [line for _, line in sorted(lines)])


def _verdict(rows: list[Row], exceptions: Callable[[Row], list[Match]]) -> list[str]:
    """A line for each interface and size. `torch.ops` is named only where the function holds."""
    groups: dict[tuple[int, str, float], list[Match]] = defaultdict(list)
    for row in rows:
        losses = exceptions(row)
        for loss in losses:
            if loss.interface != "torch.ops" or losses[0].interface != "function":
                size = row.point.size if row.point.size <= 1 << 14 else inf
                groups[INTERFACES.index(loss.interface), row.unit, size].append(loss)

    def entry(match: Match) -> str:
        point = match.row.point
        notes = [f"{point.size:,}"] * (point.size > 1 << 14) + point.changes
        if exceptions is rules.behind_a_peer:
            notes.append(TITLES[match.peer])
        return f"{match.row.case} {_speed_up(match)}" + f" ({', '.join(notes)})" * bool(notes)

    lines = ["| Through | Size | Speed-up |", "| --- | --- | --- |"]
    for (interface, unit, size), losses in sorted(groups.items()):
        where = f"more {unit}" if size == inf else f"{size:,} {unit}"
        where = "1 matrix" if where == "1 matrices" else where
        listed = "; ".join(map(entry, sorted(losses, key=lambda match: match.speed_up)))
        lines.append(f"| {INTERFACES[interface]} | {where} | {listed} |")
    count = sum(bool(exceptions(row)) for row in rows)
    return [f"It fails at {count} points:", "\n".join(lines)] if count else ["It holds."]


def _kernels(rows: list[Row]) -> str:
    at = {(row.case, row.point): row for row in rows}
    body = []
    for centre in centres(rows):
        size = centre.point.size
        for backward in (False, True):
            row, wide = (
                at.get((centre.case, Point(size, dtype, backward=backward)))
                for dtype in ("float32", "float64")
            )
            if row and "function" in row.seconds:
                name = row.case + " and backward" * backward
                ratios = [_ratio(row, peer) for peer in PEERS] + [
                    _ratio(wide, "torch") * bool(wide)
                ]
                body.append([name, f"{size:,}", duration(row.seconds["function"]), *ratios])
    return table(["Case", "Size", "Ours", *TITLES.values(), "torch, in float64"], body)


def _interfaces(rows: list[Row]) -> str:
    body = [
        [
            row.case,
            *(_ratio(row, "torch", way) for way in INTERFACES),
            _ratio(row, "function", "copy"),
            " / ".join(f"{peak / 2**20:.1f}" for peak in row.peak_bytes.values()),
        ]
        for row in centres(rows)
    ]
    return table(["Case", *INTERFACES, "Time / a copy's", "Peak MiB, ours / torch"], body)


def _grid(rows: list[Row], column: Callable[[Point], str]) -> str:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        cell = f"{_ratio(row, 'torch')} ({duration(row.seconds['function'])})"
        cells[row.case][column(row.point)] = cell
    labels = list(dict.fromkeys(map(column, sorted((x.point for x in rows), key=astuple))))
    body = [[case, *(row.get(label, "") for label in labels)] for case, row in cells.items()]
    return table(["Case", *labels], body) if body else ""


def _grids(rows: list[Row]) -> list[str]:
    timed = [row for row in rows if "function" in row.seconds and not row.point.backward]
    plain = [row for row in timed if not row.point.changes]
    elements = [row for row in plain if row.unit == "elements" and "copy" not in row.seconds]
    batches = [row for row in plain if row.unit != "elements" and row.point.size in (1, 8, 1000)]
    changed = [row for row in timed if "centre" in row.seconds]
    ordinary = [row for row in changed if row.point.input == Point.input]
    rare = [row for row in changed if row.point.input != Point.input]
    return [
        *(_grid(group, lambda point: f"{point.size:,}") for group in (elements, batches)),
        *(_grid(group, lambda point: point.changes[0]) for group in (ordinary, rare)),
    ]


def _jobs(rows: list[Row]) -> list[str]:
    body = [
        [
            row.case,
            f"{row.point.size:,}",
            duration(row.seconds["routed"]),
            _ratio(row, "torch", "routed"),
            _ratio(row, "compile", ROUTED[1]),
        ]
        for row in rows
        if "routed" in row.seconds
    ]
    head = ["Job", "Size", "Routed", "Over torch", "Compiled, over torch.compile"]
    return ["## Other code under override()", table(head, body)] if rows else []


def failures(row: Row) -> dict[str, str]:
    """Why each contestant has no time. Code that torch refuses is not also blamed on others."""
    found = {}
    for who, error in row.errors.items():
        if who in PEERS and row.point.dtype in HALVES:
            found[who] = "refuses a half type"
        elif who in PEERS and row.point.backward:
            found[who] = "lacks the derivative"
        elif who not in ROUTED or "torch" not in row.errors:
            found[who] = f"FAILED with “{error}”"
    return found


def _method(results: dict[str, Any], rows: list[Row]) -> list[str]:
    versions = ", ".join(" ".join(pair) for pair in results["versions"].items())
    held = "Every call is followed by a wait for the device."
    if results["device"] == "cpu":
        held = "Each process is confined to as many cores as it has threads."
    refused: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in rows:
        for pair in failures(row).items():
            refused[pair][row.case] = None
    notes = [
        f"{results['hardware']}, {results['cores']} host cores, huge pages on "
        f"{results['huge_pages']}; {versions}.",
        f"{sum(len(row.seconds) for row in rows):,} timings at {len(rows):,} points took "
        f"{results['elapsed']:.0f} s. Contestants take turns, and each keeps its best time. {held}",
        "torch and the other peers run in a process that never had an override.",
        f"~ marks a peer over {FAR_BEHIND} times slower than us at the centre, which was timed on "
        f"about {SLICE * 1e3:.0f} ms of the work. Its time is scaled up; the JSON has the size.",
        "Every apparent exception is timed for longer, against the peer's whole call.",
        "Without --thorough, code is compiled only for dense float32 on one thread, forward, "
        "and JAX has one small point: the smallest, with backward.",
        "Not every combination is timed. Four points of each function mix size, type, layout, "
        "threads and backward, and its later cases keep to their own size and those below.",
        "SciPy and MKL have no half types or backward. JAX and MKL take only dense input, and "
        "MKL one thread.",
        "Freed blocks under 32 MiB are reused, and larger ones take page faults, except in MKL's "
        "compact routines.",
        "The copy moves as many bytes as the job reads and writes, and allocates nothing.",
        *(f"{TITLES[peer]} is left out: {why}." for peer, why in results["absent"].items()),
        *(
            f"{TITLES.get(who, who)} {why}: {', '.join(cases)}."
            for (who, why), cases in sorted(refused.items())
        ),
    ]
    return ["\n".join(f"- {note}" for note in notes)]


def _targets(verdicts: list[dict[str, Any]]) -> list[str]:
    if not verdicts:
        return ["None apply: targets are for the CPU, and not every case has one."]
    body = [
        [
            *(verdict[key] for key in ("case", "figure", "target")),
            "-" if verdict["measured"] is None else figure(verdict["measured"]),
            verdict["result"],
        ]
        for verdict in sorted(verdicts, key=lambda verdict: verdict["result"] != "MISSED")
    ]
    counts = Counter(verdict["result"].lower() for verdict in verdicts)
    return [
        table(["Case", "Figure", "Target", "Measured", "Result"], body),
        ", ".join(f"{count} {result}" for result, count in counts.items()) + ".",
    ]


def markdown(results: dict[str, Any]) -> str:
    every = results["rows"]
    rows = [row for row in every if not row.is_job]
    exempt = ", ".join(dict.fromkeys(row.case for row in rows if row.exempt))
    parts = [
        caveat(results),
        "## Worst first",
        "Each case's least speed-up over the best peer. Large is from 16,384 elements or 1,000 "
        "matrices. A point is dense float32 on one thread, unless it says otherwise.",
        _worst_first(rows),
        "## No large call is slower than a peer",
        "A routed call that runs none of our kernels is held to the next rule alone.",
        f"Exempt, as bound by memory: {exempt}." * bool(exempt),
        *_verdict(rows, rules.behind_a_peer),
        f"## No routed call is under {rules.LEAST_ROUTED} of torch",
        "Compiled code is compared with compiled code.",
        *_verdict(every, rules.slowed_by_routing),
        "## Speed-up over each peer",
        "Our function at the centre of each case: its own size, and ordinary input.",
        _kernels(rows),
        "## Through each interface",
        "Speed-up over torch at the centre.",
        _interfaces(rows),
        "## One change at a time",
        "Speed-up over torch, and our time, with one thing changed from the centre.",
        *_grids(rows),
        *_jobs([row for row in every if row.is_job]),
        "## Targets",
        *_targets(results["targets"]),
        "## Method, and what is left out",
        *_method(results, every),
        caveat(results),
    ]
    return "\n\n".join(filter(None, parts))

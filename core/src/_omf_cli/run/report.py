"""What `omf run` says at exit."""

import re
from collections.abc import Mapping

from .tally import HOST, LEFT, ROUTED, Key

Totals = Mapping[Key, tuple[int, int]]
_TITLES = {
    ROUTED: "Routed to our kernels",
    LEFT: "Left to torch",
    HOST: "Sent to the host by torch_npu",
}


def _spelling(operator: str) -> str:
    """`_linalg_svd` is linalg.svd to a user."""
    return re.sub(r"^_?(special|linalg|fft)_", r"\1.", operator)


def summary(totals: Totals) -> str:
    """One line if nothing was routed, and otherwise none."""
    if any(key.outcome == ROUTED for key in totals):
        return ""
    if left := sum(calls for key, (calls, _) in totals.items() if key.outcome == LEFT):
        cause = f"calls that were left to torch: {left:,}, and `omf run --report` says why"
        return f"omf run: nothing was routed; {cause}.\n"
    return "omf run: nothing was routed; the program called no function that a plugin routes.\n"


def report(totals: Totals) -> str:
    """Elements are those of each call's largest input."""
    rows = [("", "Device", "Calls", "Elements", "")]
    for outcome, title in _TITLES.items():
        found = sorted(
            ((key, *counts) for key, counts in totals.items() if key.outcome == outcome),
            key=lambda row: (-row[2], row[0]),
        )
        rows += [(title, "", "", "", "")] * bool(found)
        rows += [
            (f"  {_spelling(key.operator)}", key.device, f"{calls:,}", f"{elements:,}", key.reason)
            for key, calls, elements in found
        ]
    a, b, c, d, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{r[0]:{a}}  {r[1]:{b}}  {r[2]:>{c}}  {r[3]:>{d}}  {r[4]}".rstrip() for r in rows]
    routed = any(key.outcome == ROUTED for key in totals)
    head = "omf run: report" if routed else "omf run: nothing was routed."
    return "\n".join([head, *(lines if totals else []), ""])

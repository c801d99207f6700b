"""Judges a case's measurements against the targets that it declares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ops_multimodal_fusion.testing import Benchmark, Routed

from .cases import Subject
from .plan import HALVES, Point
from .rules import Row

Figure = tuple[str, float | None, str, float | None]
"""Its name, its measured value, "≥" or "≤", and its bound if there is one."""
GROWTH = 12  # the most that ten times the size may cost
LEAST_BATCH, LEAST_SECONDS = 8, 100e-6


@dataclass(frozen=True)
class Verdict:
    case: str
    figure: str
    target: str
    measured: float | None
    result: str


def judge(subject: Subject, rows: list[Row], machine: dict[str, Any]) -> Iterator[Verdict]:
    case = subject.declared
    figures = (
        _of_job(case, *rows) if isinstance(case, Routed) else _of_case(subject, case, rows, machine)
    )
    for figure, value, sign, bound in figures:
        if bound is None:
            continue
        if value is None:
            result = "not measured"
        else:
            result = "met" if (value >= bound if sign == "≥" else value <= bound) else "MISSED"
        yield Verdict(case.name, figure, f"{sign} {bound:.3g}", value, result)


def _of_job(job: Routed, row: Row) -> Iterator[Figure]:
    both = "routed and compiled"
    yield "routed, over torch", row.ratio("torch", "routed"), "≥", job.over_torch
    yield f"{both}, time / eager's", row.ratio(both, "routed"), "≤", job.compiled_cost
    yield f"{both}, over torch.compile", row.ratio("compile", both), "≥", job.compiled_over_torch


def _of_case(
    subject: Subject, case: Benchmark, rows: list[Row], machine: dict[str, Any]
) -> Iterator[Figure]:
    at, centre = {row.point: row for row in rows}, Point(case.size)
    plain = [row for row in rows if not row.point.changes]

    def ratio(over: str, under: str = "function", **changes: Any) -> float | None:
        row = at.get(replace(centre, **changes))
        return row.ratio(over, under) if row else None

    for peer, title, targets in [
        ("torch", "torch", case.over_torch),
        ("scipy", "SciPy", case.over_scipy),
        ("mkl", "MKL", case.over_mkl),
    ]:
        for dtype, least in targets.items():
            yield f"{dtype}, over {title}", ratio(peer, dtype=dtype), "≥", least
    for dtype, least in case.backward_over_torch.items():
        value = ratio("torch", dtype=dtype, backward=True)
        yield f"{dtype} with backward, over torch", value, "≥", least
    yield "float32, over JAX", ratio("jax"), "≥", case.over_jax
    yield "time / a copy's", ratio("function", "copy"), "≤", case.copy_cost
    for kind in case.hard:
        yield f"{kind}, over torch", ratio("torch", input=kind), "≥", case.hard_over_torch
    yield "strided, over torch", ratio("torch", strided=True), "≥", case.strided_over_torch
    yield "strided, over dense", ratio("centre", strided=True), "≥", case.strided_over_dense
    yield "AVX-512, over AVX2", ratio("function", "centre", avx2=True), "≥", case.over_avx2
    value = ratio("torch", avx2=machine["instruction_set"] != "AVX2")
    yield "AVX2, over torch", value, "≥", case.avx2_over_torch
    yield "two threads, over one", ratio("centre", threads=2), "≥", case.two_threads
    for dtype in HALVES:
        value = ratio("function", "centre", dtype=dtype)
        yield f"{dtype} time / float32's", value, "≤", case.half_cost

    eight = max(8 // subject.elements, 1)
    yield "8 elements, over torch", ratio("torch", size=eight), "≥", case.tiny_over_torch
    if case.call_cost:
        yardstick, most = case.call_cost
        value = ratio("function", "yardstick", size=eight)
        yield f"8 elements, time / torch's {yardstick.__name__}", value, "≤", most
    batches = [
        (value, row.point.size)
        for row in plain
        if row.point.size >= LEAST_BATCH
        and (value := row.ratio("torch"))
        and row.seconds["torch"] > LEAST_SECONDS
    ]
    if batches:
        value, size = min(batches)
        yield f"worst batch ({size:,}), over torch", value, "≥", case.batches_over_torch
    largest = subject.large_sizes[-1]
    value = ratio("torch", size=largest) if machine["huge_pages"] == "madvise" else None
    yield f"{largest:,} elements, over torch", value, "≥", case.largest_over_torch
    if value := ratio("function", "a tenth"):
        yield "time / a tenth the size's", value, "≤", GROWTH
    # Resident memory is too coarse a measure for sizes below the centre.
    if case.sweep and largest > case.size and Point(largest) in at:
        small, large = (
            at[Point(n)].peak_bytes.get("function", 0) / n for n in (case.size, largest)
        )
        value = 10 * large / small if small else None
        yield f"memory per tenfold, to {largest:,}", value, "≤", GROWTH

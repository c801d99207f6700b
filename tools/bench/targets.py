"""Judges a case's measurements against the targets that it declares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ops_multimodal_fusion.testing import Benchmark

from .plan import AVX2, CENTRE, HALVES, STRIDED, TENTH

Row = dict[str, Any]
GROWTH = 12  # the most that ten times the size may cost
LEAST_BATCH, LEAST_SECONDS = 8, 100e-6


@dataclass(frozen=True)
class Verdict:
    case: str
    figure: str
    target: str
    measured: float | None
    result: str


def _ratio(row: Row | None, over: str, under: str = "ours") -> float | None:
    seconds = row["seconds"] if row else {}
    return seconds[over] / seconds[under] if over in seconds and under in seconds else None


def verdict_on(case: str, figure: str, value: float | None, sign: str, bound: float) -> Verdict:
    if value is None:
        result = "not measured"
    else:
        result = "met" if (value >= bound if sign == "≥" else value <= bound) else "MISSED"
    return Verdict(case, figure, f"{sign} {bound:.3g}", value, result)


def judge(case: Benchmark, rows: list[Row], machine: dict[str, Any]) -> Iterator[Verdict]:
    verdict = partial(verdict_on, case.name)
    at = {row["label"]: row for row in rows}
    centre = at["float32"] = at[CENTRE]
    for dtype, least in case.over_torch.items():
        yield verdict(f"{dtype}, over torch", _ratio(at.get(dtype), "torch"), "≥", least)
    for dtype, least in case.over_scipy.items():
        yield verdict(f"{dtype}, over SciPy", _ratio(at.get(dtype), "scipy"), "≥", least)
    for dtype, least in case.over_mkl.items():
        yield verdict(f"{dtype}, over MKL", _ratio(at.get(dtype), "mkl"), "≥", least)
    if case.over_jax:
        yield verdict("float32, over JAX", _ratio(centre, "jax"), "≥", case.over_jax)
    if case.hard_over_torch:
        for kind in case.hard:
            value = _ratio(at[kind], "torch")
            yield verdict(f"{kind}, over torch", value, "≥", case.hard_over_torch)
    largest = max(rows, key=lambda row: row["size"])
    for figure, bound, value in [
        ("strided, over torch", case.strided_over_torch, _ratio(at.get(STRIDED), "torch")),
        ("strided, over dense", case.strided_over_dense, _ratio(at.get(STRIDED), "dense")),
        ("AVX-512, over AVX2", case.over_avx2, _ratio(at.get(AVX2), "AVX2", "AVX-512")),
        (
            "AVX2, over torch",
            case.avx2_over_torch,
            _ratio(centre if machine["instruction_set"] == AVX2 else at.get(AVX2), "torch"),
        ),
        (
            f"{largest['size']:,} elements, over torch",
            case.largest_over_torch,
            _ratio(largest, "torch") if machine["huge_pages"] == "madvise" else None,
        ),
    ]:
        if bound:
            yield verdict(figure, value, "≥", bound)
    if case.half_cost:
        for dtype in HALVES:
            value = _ratio(at.get(dtype), "ours", "float32")
            yield verdict(f"{dtype} time / float32's", value, "≤", case.half_cost)
    if case.batches_over_torch:
        batches = [
            (row["seconds"]["torch"] / row["seconds"]["ours"], row["size"])
            for row in rows
            if row["axis"] in (CENTRE, "size", "growth")
            and row["size"] >= LEAST_BATCH
            and row["seconds"].get("torch", 0) > LEAST_SECONDS
        ]
        if batches:
            value, size = min(batches)
            figure = f"worst batch ({size:,}), over torch"
            yield verdict(figure, value, "≥", case.batches_over_torch)
    if case.two_threads:
        two = at.get("2 threads")
        value = centre["seconds"]["ours"] / two["seconds"]["ours"] if two else None
        yield verdict("two threads, over one", value, "≥", case.two_threads)
    if TENTH in at:
        value = centre["seconds"]["ours"] / at[TENTH]["seconds"]["ours"]
        yield verdict("time / a tenth the size's", value, "≤", GROWTH)
    # Resident memory is too coarse a measure for sizes below the centre.
    if largest["size"] > case.size:
        small, large = (row["peak_bytes"]["ours"] / row["size"] for row in (centre, largest))
        value = 10 * large / small if small else None
        yield verdict(f"memory per tenfold, to {largest['size']:,}", value, "≤", GROWTH)
    if case.call_cost:
        yardstick, most = case.call_cost
        row = next((row for row in rows if "yardstick" in row["seconds"]), None)
        figure = f"8 elements, time / torch's {yardstick.__name__}"
        yield verdict(figure, _ratio(row, "ours", "yardstick"), "≤", most)

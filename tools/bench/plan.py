"""What to time: each case at its centre, and then with one thing changed at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ops_multimodal_fusion.testing import Benchmark, contract_of

PEERS = ("torch", "compile", "scipy", "jax", "mkl")
HALVES = ("float16", "bfloat16")
CENTRE, TENTH, STRIDED, AVX2 = "centre", "a tenth", "strided", "AVX2"
# Away from the centre, a peer is left out if one call would take more seconds than this.
SLOWEST = {"torch": 1.5, "scipy": 0.05, "jax": 0.05}


@dataclass(frozen=True)
class Options:
    device: str
    quick: bool
    thorough: bool
    absent: dict[str, str]
    """Peers that are timed nowhere, and why."""

    @property
    def share(self) -> float:
        """Seconds for each contestant at each point."""
        return 0.001 if self.quick else 0.5 if self.thorough else 0.06

    @property
    def least_calls(self) -> int:
        return 5 if self.thorough else 2


@dataclass(frozen=True)
class Point:
    size: int
    axis: str = CENTRE
    label: str = CENTRE
    dtype: str = "float32"
    threads: int = 1
    input: str = "ordinary"
    strided: bool = False


def cases(plugin: str, quick: bool) -> dict[str, Benchmark]:
    declared = contract_of(plugin).BENCHMARKS
    return {case.name: _shrunk(case) if quick else case for case in declared}


def _shrunk(case: Benchmark) -> Benchmark:
    size = max(case.size // 1000, 2)
    others = {min(other, 4 * size) for other in case.other_sizes} - {size}
    return replace(case, size=size, other_sizes=tuple(sorted(others)))


def points(case: Benchmark, device: str, cores: int, avx512: bool) -> Iterator[Point]:
    centre = Point(case.size)
    yield centre
    for size in case.other_sizes:
        yield Point(size, "size", f"{size:,}")
    for kind in case.hard:
        yield replace(centre, axis="input", label=kind, input=kind)
    if avx512 and device == "cpu" and (case.over_avx2 or case.avx2_over_torch):
        yield replace(centre, axis="instructions", label=AVX2)
    if not case.sweep:
        if device == "cpu" and "float64" in {*case.over_torch, *case.over_scipy, *case.over_mkl}:
            yield replace(centre, axis="dtype", label="float64", dtype="float64")
        return
    if case.size >= 10:
        yield Point(case.size // 10, "growth", TENTH)
    yield replace(centre, axis="layout", label=STRIDED, strided=True)
    for dtype in ("float64", *HALVES) if device == "cpu" else HALVES:
        yield replace(centre, axis="dtype", label=dtype, dtype=dtype)
    if device == "cpu" and cores > 1:
        for threads in sorted({2, cores}):
            yield replace(centre, axis="threads", label=f"{threads} threads", threads=threads)


def left_out(
    case: Benchmark, point: Point, options: Options, per_item: dict[str, float]
) -> dict[str, str]:
    """The peers to skip and why, given their seconds per element or matrix at the centre."""
    reasons = {}
    if point.axis != CENTRE and not options.thorough:
        reasons["compile"] = "timed at the centre only"
        targets = {"torch": case.over_torch, "scipy": case.over_scipy}
        for peer, limit in SLOWEST.items():
            if per_item.get(peer, 0) * point.size > limit and point.label not in targets.get(
                peer, ()
            ):
                reasons[peer] = f"away from the centre, where a call would take over {limit} s"
    if point.dtype in HALVES:
        reasons["scipy"] = reasons["mkl"] = "half types"
    if point.threads > 1:
        reasons["mkl"] = "several threads"
    if point.strided:
        reasons["jax"] = reasons["mkl"] = "strided input"
    return reasons | options.absent

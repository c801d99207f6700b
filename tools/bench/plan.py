"""What to time: the points of each case, and the contestants at each point."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import inf

from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import Benchmark, Routed

from .cases import Subject, public_name, through_torch_ops

ROUTED = ("routed", "routed and compiled")
INTERFACES = ("function", "torch.ops", "compiled", *ROUTED)
PEERS = ("torch", "compile", "scipy", "jax", "mkl")
COMPILED = ("compiled", "routed and compiled", "compile")
HALVES = ("float16", "bfloat16")
DTYPES = ("float32", "float64", *HALVES)
FRESH_PAGES = 32 << 20  # from this many bytes, malloc keeps no memory for its next caller
# A peer is timed on a slice that takes it SLICE seconds, if it is FAR_BEHIND at the centre.
SLICE, FAR_BEHIND = 0.01, 4


@dataclass(frozen=True)
class Options:
    device: str
    effort: str
    """One of quick, small, usual and thorough."""
    absent: dict[str, str]
    """Peers that are timed nowhere, and why."""
    cores: int = 1
    avx512: bool = False

    @property
    def quick(self) -> bool:
        return self.effort == "quick"

    @property
    def rounds(self) -> tuple[float, ...]:
        """For each round after the first, how long a call may take to have a turn in it."""
        return {"quick": (), "thorough": (inf,) * 7}.get(self.effort, (inf, 0.005, 0.005))

    @property
    def turn(self) -> float:
        """A contestant's seconds in each round. It has four times that at its case's own size."""
        return {"quick": 1e-6, "thorough": 0.005}.get(self.effort, 0.001)


@dataclass(frozen=True)
class Point:
    size: int
    dtype: str = "float32"
    strided: bool = False
    threads: int = 1
    backward: bool = False
    input: str = "ordinary"
    avx2: bool = False

    @property
    def changes(self) -> list[str]:
        """How it differs from the centre of a case, but for the size."""
        words = {
            self.dtype: self.dtype != Point.dtype,
            "strided": self.strided,
            f"{self.threads} threads": self.threads > 1,
            "backward": self.backward,
            self.input: self.input != Point.input,
            "AVX2": self.avx2,
        }
        return [word for word, applies in words.items() if applies]


@dataclass(frozen=True)
class Entry:
    """A contestant. Its point is its own, since a slice or a yardstick differs from the rest."""

    way: str
    point: Point


def points(subject: Subject, options: Options) -> list[Point]:
    """The centre comes first, since its times decide which peers get slices."""
    case = subject.declared
    if isinstance(case, Routed):
        found = [Point(case.size, backward=case.backward)] if options.device == "cpu" else []
    else:
        found = [*_declared(case, options), *_derived(subject, case, options)]
    if options.quick:
        found = [replace(point, size=min(point.size, 4 * case.size)) for point in found]
    if options.effort == "small":
        found = [point for point in found if point.size <= subject.small_sizes[-1]]
    if options.device != "cpu":
        found = [point for point in found if point.dtype != "float64" and not point.backward]
    most_threads = options.cores if options.device == "cpu" else 1
    return [point for point in dict.fromkeys(found) if point.threads <= most_threads]


def _declared(case: Benchmark, options: Options) -> Iterator[Point]:
    """The centre, and the points that the case's targets need, each one change away."""
    yield (centre := Point(case.size))
    yield from map(Point, case.other_sizes)
    for kind in case.hard:
        yield replace(centre, input=kind)
    for dtype in DTYPES if case.sweep else (*case.over_torch, *case.over_scipy, *case.over_mkl):
        yield replace(centre, dtype=dtype)
    for dtype in case.backward_over_torch:
        yield replace(centre, dtype=dtype, backward=True)
    if options.avx512 and (case.over_avx2 or case.avx2_over_torch):
        yield replace(centre, avx2=True)
    if case.sweep or case.two_threads:
        yield from (replace(centre, threads=threads) for threads in (2, options.cores))
    if case.sweep:
        yield replace(centre, strided=True)


def _derived(subject: Subject, case: Benchmark, options: Options) -> Iterator[Point]:
    small, large = subject.small_sizes, subject.large_sizes
    backward = public_name(case) is not None
    sizes = [size for size in small if size < case.size or subject.leads] + [case.size]
    yield from map(Point, sizes)
    for size in sizes if subject.leads else (sizes[0], case.size):
        yield Point(size, backward=backward)
    if options.effort == "thorough":
        sizes += large if subject.leads else ()
        for factors in product(sizes, DTYPES, (False, True), (1, 2), (False, backward)):
            yield Point(*factors)
    elif subject.leads:
        yield from (Point(size) for size in large if not size / 2 < case.size < size * 2)
        if options.device == "cpu":
            yield from _mixed(case.name, (small[0], small[-1], *large), backward)


def _mixed(name: str, sizes: tuple[int, ...], backward: bool) -> Iterator[Point]:
    """Four points with each size, each type, and each pair of layout, threads and pass.

    The name picks how these are matched, so that the functions together cover the other pairs.
    """
    rest = [(False, 1, False), (False, 2, backward), (True, 1, backward), (True, 2, False)]
    first, second = divmod(zlib.crc32(name.encode()) % 16, 4)
    for place, size in enumerate(sizes):
        yield Point(size, DTYPES[(place + first) % 4], *rest[(place + second) % 4])


def entries(
    subject: Subject, point: Point, options: Options, at_centre: dict[str, float]
) -> dict[str, Entry]:
    """The contestants by name, given their seconds at the case's centre, if it was timed."""
    case = subject.declared
    ways = _ways(subject, point, options)
    found = {way: Entry(way, point) for way in ways}
    if isinstance(case, Routed):
        return found
    is_published = point == Point(case.size, point.dtype, backward=point.backward) and (
        point.dtype in case.backward_over_torch if point.backward else point.dtype not in HALVES
    )
    if not is_published and options.effort != "thorough":
        for peer in found.keys() & at_centre.keys() & set(PEERS):
            if at_centre[peer] > FAR_BEHIND * at_centre.get("function", inf):
                size = max(int(SLICE * point.threads * case.size / at_centre[peer]), 1)
                found[peer] = Entry(peer, replace(point, size=min(size, point.size)))
    return found | _yardsticks(case, point)


def _ways(subject: Subject, point: Point, options: Options) -> list[str]:
    case, on_cpu = subject.declared, options.device == "cpu"
    if isinstance(case, Routed):
        ways = ["torch", "routed", "compile", "routed and compiled"]
        compiles = bool(case.compiled_cost or case.compiled_over_torch)
    else:
        in_torch = case.torch is not Benchmark.torch  # the default
        routed = in_torch and on_cpu and bool(registry.loaded[subject.plugin].plugin.routes)
        offered = {
            # JAX first, since torch's idle threads keep their cores for a while.
            "jax": case.jax and not point.strided and _is_worth_a_jit(subject, point, options),
            "scipy": case.scipy and not (point.dtype in HALVES or point.backward),
            "mkl": case.mkl and point.changes in ([], ["float64"], [point.input]),
            "torch": in_torch,
            "compile": in_torch,
            "function": True,
            "torch.ops": on_cpu and through_torch_ops(case),
            "compiled": True,
        } | dict.fromkeys(ROUTED, routed)
        ways = ["function", "torch"] if point.avx2 else [way for way in offered if offered[way]]
        is_plain = not point.changes and (subject.leads or point.size == case.size)
        compiles = is_plain or options.effort == "thorough"
    compiles = compiles and "compile" not in options.absent
    return [way for way in ways if way not in options.absent and (compiles or way not in COMPILED)]


def _is_worth_a_jit(subject: Subject, point: Point, options: Options) -> bool:
    """JAX compiles for each shape. Of the small points, it gets the one where it gains most."""
    smallest, _, large = subject.small_sizes
    if point.size >= min(large, subject.declared.size) or options.effort == "thorough":
        return True
    return subject.leads and point == Point(smallest, backward=True)


def _yardsticks(case: Benchmark, point: Point) -> dict[str, Entry]:
    """What a target compares with is timed in the same turns."""
    centre, found = Point(case.size), {}
    if point == centre:
        found["copy"] = Entry("copy", point)
        if case.sweep and case.size >= 10:
            found["a tenth"] = Entry("function", Point(case.size // 10))
    elif point.size == case.size and len(point.changes) == 1:
        found["centre"] = Entry("function", centre)
    if case.call_cost and not point.changes and point.size <= 8:
        found["yardstick"] = Entry("yardstick", point)
    return found

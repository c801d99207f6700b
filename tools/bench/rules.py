"""A point's results, and the two promises that hold for every function."""

from dataclasses import dataclass, field

from .plan import INTERFACES, PEERS, ROUTED, Point

LEAST_ROUTED = 0.85


@dataclass
class Row:
    case: str
    point: Point
    unit: str
    large: bool
    """Whether it is a case's point from the size at which we promise to be ahead."""
    plugin: str = ""
    exempt: bool = False
    is_job: bool = False
    served: bool = True
    """Whether the case's torch function reaches our kernels in this type, under `override()`."""
    seconds: dict[str, float] = field(default_factory=dict)
    slices: dict[str, int] = field(default_factory=dict)
    """The peers whose seconds are scaled up, and from what size."""
    errors: dict[str, str] = field(default_factory=dict)
    peak_bytes: dict[str, int] = field(default_factory=dict)

    def ratio(self, over: str, under: str = "function") -> float | None:
        both = over in self.seconds and under in self.seconds
        return self.seconds[over] / self.seconds[under] if both else None


@dataclass(frozen=True)
class Match:
    row: Row
    interface: str
    peer: str

    @property
    def speed_up(self) -> float:
        return self.row.seconds[self.peer] / self.row.seconds[self.interface]


def with_best_peer(row: Row) -> list[Match]:
    """A routed call that runs none of our kernels is torch's, and so is not ours to compare."""
    peers = [peer for peer in PEERS if peer in row.seconds]
    if not peers or row.is_job:
        return []
    best = min(peers, key=row.seconds.__getitem__)
    ours = [way for way in INTERFACES if way in row.seconds and (row.served or way not in ROUTED)]
    return [Match(row, way, best) for way in ours]


def with_torch(row: Row) -> list[Match]:
    """Each routed call against the same code without the override."""
    pairs = zip(ROUTED, ("torch", "compile"), strict=True)
    return [Match(row, *pair) for pair in pairs if row.ratio(*pair)]


def behind_a_peer(row: Row) -> list[Match]:
    return [x for x in with_best_peer(row) if x.speed_up < 1 and row.large and not row.exempt]


def slowed_by_routing(row: Row) -> list[Match]:
    return [x for x in with_torch(row) if x.speed_up < LEAST_ROUTED]

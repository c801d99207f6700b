"""Decides which values share a buffer."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from .program import Block, Branch, Loop, Node, Port, Step, Strip, Value, blocks_of, steps_of, walk

Live = dict[Node, frozenset[Value]]
"""The values that are read again after each step or strip."""


def liveness(block: Block) -> Live:
    live: Live = {}

    def before(nodes: Block, after: frozenset[Value]) -> frozenset[Value]:
        for node in reversed(nodes):
            if isinstance(node, Branch):
                after = before(node.then, after) | before(node.otherwise, after)
            elif isinstance(node, Loop):
                after = before(node.body, after | before(node.body, after))
            else:
                live[node] = after
                after = after.difference(node.writes).union(node.reads)
        return after

    written = (value for node in walk(block) if not blocks_of(node) for value in node.writes)  # type: ignore[union-attr]
    before(block, frozenset(value for value in written if value.port))
    return live


def _conflicts(block: Block) -> dict[Value, set[Value]]:
    conflicts: dict[Value, set[Value]] = defaultdict(set)
    for node, after in liveness(block).items():
        if isinstance(node, Strip):  # its loads and stores overlap in time
            others = after.union(node.reads, node.writes)
        elif isinstance(node, Step) and node.op != "undefined":
            others = after.difference(node.reads) if node.op == "copy" else after
        else:
            continue
        for target in node.writes:
            for other in others:
                if other is not target and other.kind == target.kind:
                    conflicts[target].add(other)
                    conflicts[other].add(target)
    return conflicts


def coalesce(block: Block, wishes: Iterable[tuple[Value, Value]] = ()) -> None:
    """Makes one value of the two that a copy or a wish names, wherever they are never both live."""
    conflicts = _conflicts(block)
    merged: dict[Value, Value] = {}

    def named(value: Value) -> Value:
        while value in merged:
            value = merged[value]
        return value

    copies = [(s.target, s.reads[0]) for s in steps_of(block) if s.op == "copy" and s.reads]
    for pair in [*copies, *wishes]:
        kept, gone = sorted(map(named, pair), key=lambda value: value.port is None)
        if kept is gone or gone.port or kept.is_input or gone in conflicts[kept]:
            continue
        merged[gone] = kept
        for other in conflicts.pop(gone, ()):
            conflicts[other].add(kept)
            conflicts[kept].add(other)
    for step in steps_of(block):
        step.target = named(step.target)
        step.operands = tuple(named(x) if isinstance(x, Value) else x for x in step.operands)
    _drop_idle_copies(block)


def _drop_idle_copies(block: Block) -> None:
    def is_idle(node: Node) -> bool:
        return isinstance(node, Step) and node.op == "copy" and node.operands == (node.target,)

    block[:] = [node for node in block if not is_idle(node)]
    for node in block:
        for inner in blocks_of(node):
            _drop_idle_copies(inner)


@dataclass(frozen=True)
class Layout:
    places: dict[Value, Port | int]
    """A tensor of the kernel's, or the number of a buffer among those of the value's kind."""

    def count(self, kind: str) -> int:
        own = (place for value, place in self.places.items() if value.kind == kind)
        return max((place + 1 for place in own if isinstance(place, int)), default=0)


def layout_of(block: Block) -> Layout:
    """An output's buffer serves other values until it is written."""
    conflicts = _conflicts(block)
    values = dict.fromkeys(
        value
        for node in walk(block)
        if isinstance(node, Step | Strip)
        for value in (*node.reads, *node.writes)
    )
    places: dict[Value, Port | int] = {value: value.port for value in values if value.port}
    outputs = [value.port for value in places if value.port and not value.is_input]
    for value in values:
        if value not in places:
            taken = {places.get(other) for other in conflicts[value]}
            spare = [port for port in outputs if value.kind == "data" and port not in taken]
            places[value] = spare[0] if spare else next(i for i in count() if i not in taken)
    return Layout(places)

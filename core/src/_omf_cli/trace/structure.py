"""From guarded statements to branches and loops, which are then checked against every run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from .guards import Guard
from .loops import Roller
from .program import Block, Branch, Literal, Loop, Option, Port, Step, Untraceable, Value, walk
from .recording import Recording, Run
from .variants import MAX_OPTIONS, Entry, Variant, merged, variants_of


@dataclass
class Structured:
    """One formula, over the variables of its source."""

    formula: str
    block: Block
    variants: list[Variant]
    options: list[frozenset[int]]
    """The variants for which each option is set."""
    note: str = ""


@dataclass
class _Builder:
    ports: dict[Port, Value] = field(default_factory=dict)
    variables: dict[int, Value] = field(default_factory=dict)
    flags: dict[int, Value] = field(default_factory=dict)
    options: list[frozenset[int]] = field(default_factory=list)

    def variable(self, address: int) -> Value:
        return self.variables.setdefault(address, Value("mask" if address % 2 else "data"))

    def flag(self, site: int) -> Value:
        return self.flags.setdefault(site, Value("flag"))

    def step(self, entry: Entry) -> Step:
        s = entry.statement
        operands = (*map(self.variable, s.operands), *entry.constants)
        tensor, index = s.parameters
        if s.op == "any":
            step = Step("any", self.flag(s.site), operands)
        elif s.op == "input":
            step = Step("copy", self.variable(s.target), (self._port(f"in{tensor}", index),))
        elif s.op == "output":
            step = Step("output", self._port(f"out{tensor}", index), operands)
        else:
            length = (Literal(tensor, is_pattern=True),) if tensor else ()
            op = "copy" if s.op == "constant" else s.op
            step = Step(op, self.variable(s.target), operands + length)
        step.origin = s
        return step

    def _port(self, tensor: str, index: int) -> Value:
        return self.ports.setdefault(Port(tensor, index), Value("data", Port(tensor, index)))

    def block(self, entries: list[Entry], held: frozenset[Guard], among: frozenset[int]) -> Block:
        """`held` are the guards that are known to hold, and `among` the variants that get here."""
        result: Block = []
        start = 0
        while start < len(entries):
            entry = entries[start]
            own = frozenset(entry.positions)
            if entry.guards == held and own == among:
                result.append(self.step(entry))
                start += 1
                continue
            # The outermost guard reaches furthest or, failing that, was asked first.
            sites = list(self.flags)
            ordered = sorted(entry.guards - held, key=lambda guard: sites.index(guard[0]))
            ends = {guard: self._end(entries, start, guard) for guard in ordered}
            if ends:
                guard = max(ends, key=ends.__getitem__)
                end = ends[guard]
                inner = self.block(entries[start:end], held | {guard}, among)
                self._add_branch(result, self.flag(guard[0]), guard[1], inner)
            else:
                end = self._end(entries, start, own)
                inner = self.block(entries[start:end], held, own)
                last = result[-1] if result else None
                before = last.condition if isinstance(last, Branch) else None
                if isinstance(before, Option) and among - self.options[before.index] == own:
                    self._add_branch(result, before, False, inner)
                else:
                    self._add_branch(result, self._option(own), True, inner)
            start = end
        return result

    @staticmethod
    def _end(entries: list[Entry], start: int, common: Guard | frozenset[int]) -> int:
        def shares(entry: Entry) -> bool:
            if isinstance(common, frozenset):
                return entry.positions.keys() <= common
            return common in entry.guards

        return next((i for i in range(start, len(entries)) if not shares(entries[i])), len(entries))

    @staticmethod
    def _add_branch(block: Block, condition: Value | Option, answer: bool, inner: Block) -> None:
        last = block[-1] if block else None
        if answer:
            block.append(Branch(condition, inner))
        elif isinstance(last, Branch) and last.condition == condition and not last.otherwise:
            last.otherwise = inner
        else:
            block.append(Branch(condition, [], inner))

    def _option(self, variants: frozenset[int]) -> Option:
        if variants not in self.options:
            if len(self.options) == MAX_OPTIONS:
                raise Untraceable(
                    f"its scalars choose among over {MAX_OPTIONS} pieces of work: "
                    "declare a narrower min and max"
                )
            self.options.append(variants)
        return Option(self.options.index(variants))

    def replays(self, block: Block, variant: int, run: Run) -> bool:
        """Whether `block`, given the run's answers, does just what the run did."""
        answers = iter(run.answers)
        holds: dict[Value | Option, bool] = dict.fromkeys(self.flags.values(), False)
        holds |= {Option(i): variant in among for i, among in enumerate(self.options)}

        def play(nodes: Block) -> Iterator[object]:
            for node in nodes:
                if isinstance(node, Step):
                    if node.op == "any":
                        holds[node.target] = next(answers, "0") == "1"
                    yield node.origin
                elif isinstance(node, Branch):
                    yield from play(node.then if holds[node.condition] else node.otherwise)
                elif isinstance(node, Loop):
                    for _ in range(node.rounds) if node.rounds else count():
                        yield from play(node.body)
                        if node.flag and not holds[node.flag]:
                            break

        return list(play(block)) == run.statements


def structured(recordings: list[Recording]) -> Structured:
    """`recordings` are those of one formula."""
    variants = variants_of(recordings)
    uncounted = {site for recording in recordings for site in recording.uncounted}
    # With every any() saying yes a formula is right for every lane, so that is a safe second try.
    for sites in (None, uncounted):
        builder, roller = _Builder(), Roller()
        block = builder.block(merged(variants, sites), frozenset(), frozenset(range(len(variants))))
        flags = {builder.flag(site) for site in uncounted}
        block = roller.on_flags(block, flags)
        if flags - {node.flag for node in walk(block) if isinstance(node, Loop)}:
            break
        if all(
            builder.replays(block, number, run)
            for number, variant in enumerate(variants)
            for index, run in enumerate(variant.recordings[0].runs)
            if sites is None or index == 0 or run.denied in sites
        ):
            note = "" if sites is None else "its any() calls do not nest, so they skip no work"
            block = roller.on_counts(block)
            return Structured(recordings[0].formula, block, variants, builder.options, note)
    raise Untraceable("a loop of over 4096 rounds must end on one any() and nothing else")

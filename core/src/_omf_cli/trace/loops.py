"""Rolls what a loop repeated back into a loop."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, pairwise

from .program import (
    Block,
    Branch,
    Column,
    Literal,
    Loop,
    Node,
    Operand,
    Step,
    Untraceable,
    Value,
    blocks_of,
    steps_of,
)

# A round of a loop is a vector function of its own, whose start-up costs as much as two operations
# on a small tile. So short loops stay unrolled, and short rounds are taken several at a time.
_LEAST_LOOP, _LEAST_ROUND = 128, 40


class _Different(Exception):
    pass


def _weight(block: Block) -> int:
    steps = (step for step in steps_of(block) if step.op != "copy")
    return sum(len(step.operands) if step.op == "polynomial" else 1 for step in steps)


def _key(node: Node) -> object:
    """All but its constants and what it holds."""
    if isinstance(node, Step):
        return node.op, node.target, *node.reads, len(node.operands)
    return (node.rounds, node.flag) if isinstance(node, Loop) else getattr(node, "condition", None)


def _asks(node: Node, flag: object) -> bool:
    return isinstance(node, Step) and node.target is flag


class Roller:
    def __init__(self) -> None:
        self.counters = count()

    def _as_one(self, rounds: Sequence[Block], counter: int | None) -> Block:
        """The body that every round runs. Constants that differ become columns of `counter`."""
        if len({tuple(map(_key, nodes)) for nodes in rounds}) > 1:
            raise _Different
        return [self._node(nodes, counter) for nodes in zip(*rounds, strict=True)]

    def _node(self, nodes: Sequence[Node], counter: int | None) -> Node:
        first = nodes[0]
        if isinstance(first, Step):
            columns = zip(*(node.operands for node in nodes if isinstance(node, Step)), strict=True)
            operands = tuple(self._operand(column, counter) for column in columns)
            return replace(first, operands=operands)
        inner = zip(*map(blocks_of, nodes), strict=True)
        blocks = [self._as_one(rounds, counter) for rounds in inner]
        if isinstance(first, Branch):
            return Branch(first.condition, *blocks)
        assert isinstance(first, Loop)
        return Loop(first.counter, blocks[0], first.rounds, first.flag)

    @staticmethod
    def _operand(column: Sequence[Operand], counter: int | None) -> Operand:
        if len({(x.rows if isinstance(x, Column) else x) for x in column}) == 1:
            return column[0]
        rows = tuple(x.bits for x in column if isinstance(x, Literal) and not x.is_pattern)
        if counter is None or len(rows) < len(column):
            raise _Different
        return Column(counter, rows)

    def on_flags(self, block: Block, uncounted: set[Value]) -> Block:
        """A branch that asks its own any() again holds all the rounds of a loop."""
        result: Block = []
        for node in block:
            if not isinstance(node, Branch):
                result.append(node)
                continue
            then, otherwise = (self.on_flags(inner, uncounted) for inner in blocks_of(node))
            flag = node.condition
            if isinstance(flag, Value) and any(_asks(inner, flag) for inner in then):
                self._add_loop(result, flag, then, flag in uncounted)
                then = []
            if then or otherwise:
                result.append(Branch(flag, then, otherwise))
        return result

    def _add_loop(self, before: Block, flag: Value, nodes: Block, is_uncounted: bool) -> None:
        ends = [0] + [i + 1 for i, node in enumerate(nodes) if _asks(node, flag)]
        rounds, last = [nodes[i:j] for i, j in pairwise(ends)], nodes[ends[-1] :]
        counter = next(self.counters)
        # Each round is some work and then the test, which also stands before the first round.
        split = len(last)
        test = len(rounds[0]) - split
        try:
            if is_uncounted:
                body = self._as_one(rounds, None)
                before.append(Branch(flag, [Loop(counter, body, None, flag)]))
            elif last and 0 < test <= len(before):
                tests = self._as_one([before[-test:], *(r[split:] for r in rounds)], counter)
                work = self._as_one([*(r[:split] for r in rounds), last], counter)
                before[-test:] = [Loop(counter, [*tests, Branch(flag, work)], len(ends), flag)]
            else:  # the test comes last, so the first round stands before the branch
                whole = [before[-len(rounds[0]) :], *rounds]
                body = self._as_one(whole, counter)
                before[-len(body) :] = [Loop(counter, body, len(whole), flag)]
                before += [Branch(flag, last)] * bool(last)
        except _Different:
            if is_uncounted:
                raise Untraceable("a loop with no count must do the same in each round") from None
            before += [Branch(flag, nodes) for nodes in [*rounds, last] if nodes]

    def on_counts(self, block: Block) -> Block:
        """Long runs of the same steps, but for their constants."""
        result: Block = []
        keys = list(map(_key, block))
        periods, latest = [0] * len(keys), dict[object, int]()  # how soon each key comes again
        for index, key in reversed(list(enumerate(keys))):
            periods[index], latest[key] = latest.get(key, index) - index, index
        start = 0
        while start < len(block):
            loop, length = self._loop_at(block, keys, start, periods[start])
            node = loop or block[start]
            for inner in blocks_of(node):
                inner[:] = self.on_counts(inner)
            result.append(node)
            start += length
        return result

    def _loop_at(
        self, block: Block, keys: list[object], start: int, period: int
    ) -> tuple[Loop | None, int]:
        if not period:
            return None, 1
        end = start + period
        while end < len(keys) and keys[end] == keys[end - period]:
            end += 1
        end -= (end - start) % period
        weight = _weight(block[start : start + period]) if end - start > period else 0
        if weight * (end - start) < _LEAST_LOOP * period:
            return None, 1
        length = period * -(-_LEAST_ROUND // weight)
        rounds = [block[i : i + length] for i in range(start, end - length + 1, length)]
        if len(rounds) < 2:
            return None, 1
        counter = next(self.counters)
        try:
            return Loop(counter, self._as_one(rounds, counter), len(rounds)), len(rounds) * length
        except _Different:
            return None, 1

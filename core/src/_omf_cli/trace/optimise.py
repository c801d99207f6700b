"""Gives each value one name, and so removes repeated and dead work and folds constants.

A value that a branch or a loop decides is the target of several copies. storage.py removes most.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from .motion import sink
from .program import (
    Block,
    Branch,
    Column,
    Loop,
    Operand,
    Step,
    Value,
    blocks_of,
    steps_of,
)
from .simplify import in_order, key_of, simpler

Emit = Callable[..., Operand]
Lower = Callable[[Emit, str, tuple[Operand, ...]], Operand | None]
"""Spells an operation that a chip lacks in others. `emit(op, *operands)` adds a step."""

_MASK_OPS = {"lt", "le", "gt", "ge", "eq", "and", "or", "not"}
Names = dict[Value, Operand]


@dataclass(eq=False)
class _Scope:
    parent: "_Scope | None" = None
    loop: Loop | None = None
    """The loop whose every round runs this, but perhaps the last."""
    block: Block = field(default_factory=list)
    known: dict[object, Value] = field(default_factory=dict)
    defines: set[Value] = field(default_factory=set)

    def holds(self, operand: Operand) -> bool:
        if isinstance(operand, Column):
            return self.loop is not None and operand.counter == self.loop.counter
        return operand in self.defines

    def add(self, step: Step) -> None:
        self.block.append(step)
        self.defines.add(step.target)

    def assign(self, target: Value, operand: Operand | None) -> None:
        self.add(Step("undefined", target) if operand is None else Step("copy", target, (operand,)))


class _Renamer:
    def __init__(self, lower: Lower, on_integers: bool) -> None:
        self.lower, self.on_integers = lower, on_integers
        self.steps: dict[Value, Step] = {}
        self.scope = _Scope()

    def emit(self, op: str, *given: Operand, as_is: bool = False) -> Operand:
        """`as_is` spares a step the identities, which could undo what a chip's rules did."""
        op, operands = in_order(op, given)
        if not (as_is or self.on_integers) and (result := simpler(op, operands, self.steps)):
            return self.emit(result[0], *result[1]) if isinstance(result, tuple) else result
        if not as_is and (lowered := self.lower(self.emit, op, operands)):
            return lowered
        key = key_of(op, operands)
        scope: _Scope | None = self.scope
        while scope and key not in scope.known:
            scope = scope.parent
        if scope:
            return scope.known[key]
        home = self.scope  # or before the loop, if no round changes it
        while home.loop and home.parent and not any(map(home.holds, operands)):
            home = home.parent
        step = Step(op, Value("mask" if op in _MASK_OPS else "data"), operands)
        home.add(step)
        home.known[key], self.steps[step.target] = step.target, step
        return step.target

    def rename(self, block: Block, names: Names) -> None:
        for node in block:
            if isinstance(node, Branch):
                self._branch(node, names)
            elif isinstance(node, Loop):
                self._loop(node, names)
            elif isinstance(node, Step):
                self._step(node, names)

    def _step(self, step: Step, names: Names) -> None:
        operands = [names.get(x, x) if isinstance(x, Value) else x for x in step.operands]
        if step.op == "output":
            self.scope.assign(step.target, operands[0])
        elif step.op == "any":
            self.scope.add(Step("any", step.target, tuple(operands)))
        else:
            names[step.target] = operands[0] if step.op == "copy" else self.emit(step.op, *operands)

    def _inside(self, scope: _Scope, block: Block, names: Names) -> Names:
        outer, self.scope, own = self.scope, scope, dict(names)
        self.rename(block, own)
        self.scope = outer
        return own

    def _branch(self, branch: Branch, names: Names) -> None:
        loop = self.scope.loop
        then = _Scope(self.scope, loop if loop and loop.flag is branch.condition else None)
        pair = [then, _Scope(self.scope)]
        ends = [self._inside(s, b, names) for s, b in zip(pair, blocks_of(branch), strict=True)]
        for variable in ends[0] | ends[1]:
            if ends[0].get(variable) != ends[1].get(variable):
                names[variable] = joined = Value(variable.kind)
                self.scope.defines.add(joined)
                for scope, end in zip(pair, ends, strict=True):
                    scope.assign(joined, end.get(variable))
            else:
                names[variable] = ends[0][variable]
        self.scope.block.append(Branch(branch.condition, pair[0].block, pair[1].block))

    def _loop(self, loop: Loop, names: Names) -> None:
        changed = (step.target for step in steps_of(loop.body) if step.op not in {"any", "output"})
        carried = {variable: Value(variable.kind) for variable in changed}
        body = _Scope(self.scope, loop)
        first = {variable: names.get(variable) for variable in carried}
        for variable, between_rounds in carried.items():
            names[variable] = own = Value(variable.kind)
            body.assign(own, between_rounds)
        ends = self._inside(body, loop.body, names)
        for variable, between_rounds in carried.items():
            self.scope.assign(between_rounds, first[variable])
            body.assign(between_rounds, ends[variable])
            names[variable] = between_rounds
        self.scope.block.append(Loop(loop.counter, body.block, loop.rounds, loop.flag))


def _live(block: Block) -> set[Value]:
    """The outputs, and all that they need."""
    needs: dict[Value, list[Value]] = defaultdict(list)

    def note(nodes: Block, flags: list[Value]) -> None:
        for node in nodes:
            if isinstance(node, Step):
                needs[node.target] += node.reads + flags
            asked = node.condition if isinstance(node, Branch) else getattr(node, "flag", None)
            for inner in blocks_of(node):
                note(inner, [*flags, asked] if isinstance(asked, Value) else flags)

    note(block, [])
    pending = [value for value in needs if value.port]
    live = set(pending)
    while pending:
        found = [value for value in needs[pending.pop()] if value not in live]
        live.update(found)
        pending += found
    return live


def _without_dead_work(block: Block, live: set[Value]) -> Block:
    for node in block:
        for inner in blocks_of(node):
            inner[:] = _without_dead_work(inner, live)
    return [n for n in block if (n.target in live if isinstance(n, Step) else any(blocks_of(n)))]


def optimised(block: Block, lower: Lower, on_integers: bool) -> Block:
    renamer = _Renamer(lower, on_integers)
    renamer.rename(block, {})
    result = renamer.scope.block
    result = _without_dead_work(result, _live(result))
    sink(result)
    return result

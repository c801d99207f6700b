"""Moves optimised steps to where they cost least."""

from collections import defaultdict
from copy import copy

from .program import Block, Branch, Node, Option, Step, Value, blocks_of, steps_of, walk

_MOST_REPEATED = 16  # steps that both sides of a branch may take a copy of


def sink(block: Block) -> None:
    """Moves each step into the one branch that needs it, if only one does."""
    users: dict[Value, list[Node]] = defaultdict(list)
    for node in block:
        for value in {value for step in steps_of([node]) for value in step.reads}:
            users[value].append(node)
    outside = {step.target for step in steps_of(block) if step.op in {"copy", "any"}}
    for step in [node for node in reversed(block) if isinstance(node, Step)]:
        own = set(users[step.target])
        if step.target in outside or len(own) != 1 or not isinstance(branch := own.pop(), Branch):
            continue
        sides = [
            inner
            for inner in blocks_of(branch)
            if any(step.target in other.operands for other in steps_of(inner))
        ]
        if len(sides) == 1:
            block.remove(step)
            sides[0].insert(0, step)
            for value in step.reads:
                users[value] = [branch if user is step else user for user in users[value]]
    for node in block:
        for inner in blocks_of(node):
            sink(inner)


def _with_what_it_needs(nodes: Block) -> Block:
    """The last of `nodes`, after those of them that it depends on."""
    found = nodes[-1:]
    wanted = {value for step in steps_of(found) for value in step.reads}
    for node in reversed(nodes[:-1]):
        if any(step.target in wanted for step in steps_of([node])):
            found.insert(0, node)
            wanted.update(value for step in steps_of([node]) for value in step.reads)
    return found


def _may_move(node: Node) -> bool:
    """Flags and what a loop carries are assigned more than once, and so must keep their order."""
    if isinstance(node, Branch):
        return isinstance(node.condition, Option)
    return isinstance(node, Step) and node.op != "any"


def join_options(block: Block) -> None:
    """Makes one branch of two that ask the same option, where what lies between them allows."""
    for later in [node for node in block if isinstance(node, Branch) and _may_move(node)]:
        end = block.index(later)
        for start, earlier in reversed(list(enumerate(block[:end]))):
            if not isinstance(earlier, Branch) or earlier.condition != later.condition:
                continue
            between = block[start + 1 : end]
            *moved, _ = needs = _with_what_it_needs(block[start : end + 1])
            if earlier not in moved and all(map(_may_move, walk(needs))):
                block[start : end + 1] = [*moved, earlier, *(n for n in between if n not in moved)]
            elif len(between) <= _MOST_REPEATED and all(isinstance(n, Step) for n in between):
                del block[start + 1 : end + 1]
                earlier.then += between
                earlier.otherwise += map(copy, between)
            else:
                break
            earlier.then += later.then
            earlier.otherwise += later.otherwise
            break
    for node in block:
        for inner in blocks_of(node):
            join_options(inner)

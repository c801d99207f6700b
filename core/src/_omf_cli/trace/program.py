"""What every stage works on: steps over values, in branches and loops."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal as OneOf

Kind = OneOf["data", "mask", "flag"]
SIGN = 0x80000000
COMPARISONS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq"}  # each with its mirror


class Untraceable(ValueError):
    pass


@dataclass(frozen=True)
class Port:
    """Entry `index` of one of the kernel's tensors, such as `in0` or `out0`."""

    tensor: str
    index: int = 0


@dataclass(eq=False)
class Value:
    """Lanes, a mask, or the answer of an any()."""

    kind: Kind
    port: Port | None = None

    @property
    def is_input(self) -> bool:
        return self.port is not None and self.port.tensor.startswith("in")


@dataclass(frozen=True)
class Literal:
    bits: int
    is_pattern: bool = False  # the bits themselves are meant, and not the number that they spell

    @staticmethod
    def of(number: float) -> Literal:
        return Literal(int.from_bytes(bytes(ctypes.c_float(number)), "little"))

    @property
    def number(self) -> float:
        return float(struct.unpack("<f", self.bits.to_bytes(4, "little"))[0])


@dataclass(frozen=True)
class Argument:
    """A constant that follows from the call's scalars."""

    index: int
    is_negated: bool = False


@dataclass(frozen=True)
class Column:
    """A constant that differs from round to round of the loop that `counter` counts."""

    counter: int
    rows: tuple[int, ...]
    is_negated: bool = False


Scalar = Literal | Argument | Column
Operand = Value | Scalar


def negated(scalar: Scalar) -> Scalar:
    if isinstance(scalar, Literal):
        return Literal(scalar.bits ^ SIGN)
    return replace(scalar, is_negated=not scalar.is_negated)


@dataclass(frozen=True)
class Option:
    """A bit that the host sets for the scalars that need some piece of work."""

    index: int


@dataclass(eq=False)
class Step:
    op: str
    target: Value
    operands: tuple[Operand, ...] = ()
    origin: object = None
    """The recorded statement, until steps are optimised."""

    @property
    def reads(self) -> list[Value]:
        return [operand for operand in self.operands if isinstance(operand, Value)]

    @property
    def writes(self) -> list[Value]:
        return [self.target]


@dataclass(eq=False)
class Strip:
    """Steps that dav-3510 runs in one loop over registers."""

    reads: list[Value]
    writes: list[Value]


@dataclass(eq=False)
class Branch:
    condition: Value | Option
    then: Block
    otherwise: Block = field(default_factory=list)


@dataclass(eq=False)
class Loop:
    """Runs its body, and again until it has run `rounds` times or `flag` is down."""

    counter: int
    body: Block
    rounds: int | None
    flag: Value | None = None


Node = Step | Strip | Branch | Loop
Block = list[Node]


def blocks_of(node: Node) -> list[Block]:
    if isinstance(node, Branch):
        return [node.then, node.otherwise]
    return [node.body] if isinstance(node, Loop) else []


def walk(block: Block) -> Iterator[Node]:
    for node in block:
        yield node
        for inner in blocks_of(node):
            yield from walk(inner)


def steps_of(block: Block) -> Iterator[Step]:
    return (node for node in walk(block) if isinstance(node, Step))

"""What both chips' code shares: scalars, branches, loops and the head of `compute`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .optimise import Emit, optimised
from .program import (
    Argument,
    Block,
    Branch,
    Column,
    Literal,
    Loop,
    Operand,
    Option,
    Scalar,
    Step,
    Strip,
    Value,
    steps_of,
)


@dataclass(frozen=True)
class Code:
    """A function `compute`, after all that it needs. Its parameters are:

    a LocalTensor for each of `tensors`, and one of `work_bits` for each of `pitch` elements;
    `pitch`, a multiple of 256, which is also how far apart a tensor's entries lie;
    `count`, a multiple of 64: the elements to compute;
    and, if it `takes_arguments`, the engine's Arguments.
    """

    text: str
    tensors: tuple[str, ...]
    work_bits: int
    takes_arguments: bool


def indented(lines: Iterable[str]) -> Iterator[str]:
    return ("  " + line for line in lines)


def wrapped(head: str, parts: Iterable[str], tail: str) -> list[str]:
    """`head`, `parts` with commas between, and `tail`, in lines that fit."""
    lines = [head]
    for index, part in enumerate(listed := list(parts)):
        text = part + (", " if index < len(listed) - 1 else "")
        if len(lines[-1]) + len(text) > 96:
            lines[-1:] = [lines[-1].rstrip(), "    "]
        lines[-1] += text
    return [*lines[:-1], lines[-1] + tail]


def _float(literal: Literal) -> str:
    number = literal.number
    if not math.isfinite(number):
        return "npu::kNan" if math.isnan(number) else "-" * (number < 0) + "npu::kInfinity"
    texts = (repr(float(f"{number:.{digits}g}")) for digits in range(1, 10))
    return next(text for text in texts if Literal.of(float(text)) == literal) + "f"


class Printer(ABC):
    def __init__(self, on_integers: bool) -> None:
        self.on_integers = on_integers
        self.type = "int32_t" if on_integers else "float"
        self.declarations: list[str] = []
        self._tables: dict[tuple[int, ...], str] = {}
        self._flags: dict[Value, str] = {}
        self._rounds: dict[int, str] = {}
        self._takes_arguments = False

    @abstractmethod
    def lower(self, emit: Emit, op: str, operands: tuple[Operand, ...]) -> Operand | None:
        """optimise.py's Lower."""

    @abstractmethod
    def arrange(self, block: Block) -> tuple[list[str], int]:
        """Readies `block` to print. Gives the first lines of `compute`, and the work's bits."""

    @abstractmethod
    def straight(self, nodes: list[Step | Strip]) -> list[str]:
        """The lines for nodes with no branch among them."""

    def code(self, source: Block) -> Code:
        block = optimised(source, self.lower, self.on_integers)
        ports = {x.port for step in steps_of(source) for x in (step.target, *step.reads) if x.port}
        tensors = sorted({port.tensor for port in ports})
        opening, work_bits = self.arrange(block)
        body = list(self._lines(block, 0))
        flags = [f"bool {name} = false;" for name in self._flags.values()]
        parameters = [f"const LocalTensor<{self.type}>& {name}" for name in [*tensors, "work"]]
        parameters += ["int32_t pitch", "int32_t count"]
        parameters += [f"const engine::Arguments<{self.type}>& arguments"] * self._takes_arguments
        used = "\n".join([*opening, *body])
        marked = [p if p.split()[-1] in used else f"[[maybe_unused]] {p}" for p in parameters]
        head = wrapped("OMF_INLINE void compute(", marked, ") {")
        lines = [*self.declarations, *head, *indented([*opening, *flags, *body]), "}"]
        return Code("\n".join(lines), (*tensors,), work_bits, self._takes_arguments)

    def flag(self, value: Value) -> str:
        return self._flags.setdefault(value, f"any_{len(self._flags) + 1}")

    def scalar(self, scalar: Scalar) -> str:
        if isinstance(scalar, Literal):
            if scalar.is_pattern:
                return f"{scalar.bits}u" if scalar.bits < 64 else f"{scalar.bits:#x}u"
            signed = scalar.bits - (scalar.bits >> 31 << 32)
            return f"int32_t({signed})" if self.on_integers else _float(scalar)
        if isinstance(scalar, Argument):
            self._takes_arguments = True
            text = f"arguments.values[{scalar.index}]"
        else:
            text = f"{self._table(scalar)}[{self._rounds[scalar.counter]}]"
        return "-" * scalar.is_negated + text

    def _table(self, column: Column) -> str:
        if column.rows not in self._tables:
            self._tables[column.rows] = name = f"kRows{len(self._tables) + 1}"
            rows = (self.scalar(Literal(bits)) for bits in column.rows)
            head = f"__aicore__ constexpr {self.type} {name}[] = {{"
            self.declarations += [*wrapped(head, rows, "};"), ""]
        return self._tables[column.rows]

    def _condition(self, condition: Value | Option) -> str:
        if isinstance(condition, Value):
            return self.flag(condition)
        self._takes_arguments = True
        return f"(arguments.options[{condition.index // 32}] & {1 << condition.index % 32:#x}u)"

    def _lines(self, block: Block, depth: int) -> Iterator[str]:
        pending: list[Step | Strip] = []
        for node in block:
            if isinstance(node, Step | Strip):
                pending += [node] * (not isinstance(node, Step) or node.op != "undefined")
                continue
            yield from self.straight(pending)
            pending = []
            yield from (self._branch if isinstance(node, Branch) else self._loop)(node, depth)  # type: ignore[arg-type]
        yield from self.straight(pending)

    def _branch(self, branch: Branch, depth: int) -> Iterator[str]:
        then, otherwise = (list(self._lines(b, depth)) for b in (branch.then, branch.otherwise))
        if then or otherwise:
            condition = self._condition(branch.condition)
            yield f"if ({condition.strip('()') if then else '!' + condition}) {{"
            yield from indented(then or otherwise)
            if then and otherwise:
                yield "} else {"
                yield from indented(otherwise)
            yield "}"

    def _loop(self, loop: Loop, depth: int) -> Iterator[str]:
        self._rounds[loop.counter] = name = "round" + f"_{depth + 1}" * bool(depth)
        counted = f"for (int32_t {name} = 0; {name} < {loop.rounds}; ++{name}) {{"
        yield counted if loop.rounds else "for (;;) {"
        yield from indented(self._lines(loop.body, depth + 1))
        if loop.flag:
            yield f"  if (!{self.flag(loop.flag)}) break;"
        yield "}"

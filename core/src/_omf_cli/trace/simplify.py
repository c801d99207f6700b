"""Identities that leave every result's bits as they are, so that branches still agree."""

import math
from collections.abc import Mapping
from operator import add, mul, sub

from .program import COMPARISONS, SIGN, Literal, Operand, Step, Value, negated

Rewritten = Operand | tuple[str, tuple[Operand, ...]] | None
_ONE, _MINUS_ONE = Literal.of(1), Literal.of(-1)
_FOLDS = {"add": add, "sub": sub, "mul": mul}  # a double holds enough to round these only once
_COMMUTING = {"add", "mul", "min", "max", "fma"}


def in_order(op: str, operands: tuple[Operand, ...]) -> tuple[str, tuple[Operand, ...]]:
    """With a scalar second, which is where the instructions take one."""
    if op in _COMMUTING or op in COMPARISONS:
        a, b, *rest = operands
        if isinstance(b, Value) and not isinstance(a, Value):
            return COMPARISONS.get(op, op), (b, a, *rest)
    return op, operands


def key_of(op: str, operands: tuple[Operand, ...]) -> object:
    """Equal for steps that compute the same."""
    if op in {"add", "mul", "and", "or", "eq", "fma"}:
        return op, frozenset(operands[:2]), operands[2:]
    return (COMPARISONS[op], operands[::-1]) if op in {"gt", "ge"} else (op, operands)


def simpler(op: str, operands: tuple[Operand, ...], steps: Mapping[Value, Step]) -> Rewritten:
    """A float operation's value, or a cheaper operation, if there is one."""

    def inside(operand: Operand, wanted: str) -> tuple[Operand, ...]:
        step = steps.get(operand) if isinstance(operand, Value) else None
        return step.operands if step and step.op == wanted else ()

    def bare(operand: Operand) -> Operand | None:
        return next(iter(inside(operand, "neg")), None)

    match op, operands:
        case _, (Literal() as a, Literal() as b) if op in _FOLDS:
            return Literal.of(_FOLDS[op](a.number, b.number))
        case "neg", (x,) if not isinstance(x, Value):
            return negated(x)
        case "abs", (Literal() as x,):
            return Literal(x.bits & ~SIGN)
        case "neg", (x,) if (product := inside(x, "mul")) and isinstance(product[1], Literal):
            return "mul", (product[0], negated(product[1]))
        case (("neg" | "not"), (x,)) if inner := inside(x, op):
            return inner[0]
        case "abs", (x,) if inner := inside(x, "neg") or inside(x, "abs"):
            return "abs", inner
        case "sub", (Value() as a, b) if not isinstance(b, Value):
            return "add", (a, negated(b))
        case (("add" | "sub"), (a, b)) if y := bare(b):
            return "sub" if op == "add" else "add", (a, y)
        case "add", (a, Value() as b) if y := bare(a):
            return "sub", (b, y)
        case (("mul" | "div"), (a, b)) if b in (_ONE, _MINUS_ONE):
            return a if b == _ONE else ("neg", (a,))
        case "div", (a, Literal() as b) if _is_power_of_two(b.number):
            return "mul", (a, Literal.of(1 / b.number))
        case "fma", (a, b, c) if b in (_ONE, _MINUS_ONE):
            return "add" if b == _ONE else "sub", (c, a)
        case (("mul" | "fma"), (a, b, *rest)) if (first := bare(a)) and (
            second := bare(b) if isinstance(b, Value) else negated(b)
        ):
            return op, (first, second, *rest)
        case (("and" | "or" | "min" | "max"), (a, b)) if a == b:
            return a
        case "select", (_, a, b) if a == b:
            return a
        case "select", (m, a, b) if inner := inside(m, "not"):
            return "select", (inner[0], b, a)
    return None


def _is_power_of_two(number: float) -> bool:
    fraction, exponent = math.frexp(abs(number))
    return fraction == 0.5 and abs(exponent) < 100

"""dav-2201's code: a flat list of vector calls, on buffers that are assigned here."""

from .optimise import Emit
from .printer import Printer
from .program import (
    COMPARISONS,
    Block,
    Literal,
    Operand,
    Port,
    Step,
    Strip,
    Value,
    blocks_of,
    steps_of,
)
from .storage import Layout, coalesce, layout_of

_CALLS = {"abs": "Abs", "sqrt": "Sqrt", "exp": "Exp", "ln": "Ln", "add": "Add", "sub": "Sub"}
_CALLS |= {"mul": "Mul", "div": "Div", "min": "Min", "max": "Max"}
_ROUNDINGS = {"round": "RINT", "floor": "FLOOR", "to_integer": "RINT", "to_float": "RINT"}
_TAKES_SCALAR = dict.fromkeys(["add", "mul", "min", "max", "fma", "shl", "shr", *COMPARISONS], 1)
_TAKES_SCALAR |= {"copy": 0, "select": 2}  # in which place
_ANY_BITS = 4  # of scratch, as has_set_bit needs
_BARRIER = "PipeBarrier<PIPE_V>();"


def _by_powers(emit: Emit, x: Operand, coefficients: tuple[Operand, ...]) -> Operand:
    """No call adds a scalar to a product, so Horner's rule would take two a term. Axpy adds a
    scalar times a stored power in one, which leaves Horner's rule in x^4 between blocks."""

    def power(exponent: int) -> Operand:
        n = (exponent - 1) % 4 + 1
        return x if n == 1 else emit("mul", power((n + 1) // 2), power(n // 2))

    *lower, highest = coefficients
    total = emit("mul", power(len(lower)), highest) if lower else highest
    for i, coefficient in reversed(list(enumerate(lower))):
        if i % 4:
            total = emit("fma", power(i), coefficient, total)
        else:
            total = emit("add", total, coefficient)
            total = emit("mul", total, power(4)) if i else total
    return total


def _spread_scalars(block: Block) -> None:
    """A scalar that its call cannot take fills a buffer just before."""
    result: Block = []
    for node in block:
        for inner in blocks_of(node):
            _spread_scalars(inner)
        if isinstance(node, Step):
            operands = list(node.operands)
            for place, operand in enumerate(operands):
                if not isinstance(operand, Value) and _TAKES_SCALAR.get(node.op) != place:
                    operands[place] = filled = Value("data")
                    result.append(Step("copy", filled, (operand,)))
            node.operands = tuple(operands)
        result.append(node)
    block[:] = result


class Calls(Printer):
    layout: Layout

    def lower(self, emit: Emit, op: str, operands: tuple[Operand, ...]) -> Operand | None:
        match op, operands:
            case "polynomial", (x, *coefficients):
                return _by_powers(emit, x, tuple(coefficients))
            case "clear_low_bits", (x, length):
                return emit("shl", emit("shr", x, length), length)
            case "fma", (a, b, c) if not isinstance(c, Value):
                return emit("add", emit("mul", a, b), c)
            case "sub", (a, Value() as b) if not (isinstance(a, Value) or self.on_integers):
                return emit("add", emit("neg", b), a, as_is=True)
            case "select", (m, a, Value() as b) if not isinstance(a, Value):
                return emit("select", emit("not", m), b, a, as_is=True)
        return None

    def arrange(self, block: Block) -> tuple[list[str], int]:
        _spread_scalars(block)
        # A multiply-add overwrites an operand, which is otherwise copied first.
        sums = [step for step in steps_of(block) if step.op == "fma"]
        wishes = [(s.target, s.reads[-1]) for s in sums]
        wishes += [(s.target, x) for s in sums if len(s.reads) == 3 for x in s.reads[:2]]
        coalesce(block, wishes)
        self.layout = layout_of(block)
        buffers, masks = self.layout.count("data"), self.layout.count("mask")
        asks = any(step.op == "any" for step in steps_of(block))
        lines = [f"const auto t{i} = work[{i} * pitch];" for i in range(buffers)]
        if masks:
            lines.append(f"const auto bits = work[{buffers} * pitch].ReinterpretCast<uint8_t>();")
        lines += [f"const auto m{i} = bits[{i} * pitch / 8];" for i in range(masks)]
        lines += [f"const auto scratch = bits[{masks} * pitch / 8];"] * asks
        return lines, 32 * buffers + masks + _ANY_BITS * asks

    def _name(self, operand: Operand) -> str:
        if not isinstance(operand, Value):
            return self.scalar(operand)
        if operand.kind == "flag":
            return self.flag(operand)
        place = self.layout.places[operand]
        if isinstance(place, Port):
            return place.tensor + f"[{place.index} * pitch]" * bool(place.index)
        return f"{'m' if operand.kind == 'mask' else 't'}{place}"

    def straight(self, nodes: list[Step | Strip]) -> list[str]:
        """A barrier stands before each call that touches what an unfinished one does, and last."""
        lines: list[str] = []
        read: set[str] = set()
        written: set[str] = set()
        for step in (
            part for node in nodes if isinstance(node, Step) for part in self._parts(node)
        ):
            target, sources = self._name(step.target), set(map(self._name, step.reads))
            if target in read | written or sources & written:
                lines.append(_BARRIER)
                read, written = set(), set()
            lines.append(self._call(step))
            read, written = read | sources, written | {target}
        return lines + [_BARRIER] * bool(lines)

    def _parts(self, step: Step) -> list[Step]:
        target, names = self._name(step.target), list(map(self._name, step.operands))
        if step.op == "copy" and names == [target]:
            return []
        if step.op != "fma" or target == names[2]:
            return [step]
        a, b, c = step.operands
        if isinstance(b, Value) and target in names:
            return [
                Step("fma_into_factor", step.target, (a, b, c) if target == names[0] else (b, a, c))
            ]
        if target == names[0]:
            return [Step("mul", step.target, (a, b)), Step("add", step.target, (step.target, c))]
        return [Step("copy", step.target, (c,)), Step("fma", step.target, (a, b, step.target))]

    def _call(self, step: Step) -> str:
        op, to, names = step.op, self._name(step.target), list(map(self._name, step.operands))
        has_scalar = len(step.reads) < len(step.operands)

        def call(name: str, *arguments: str, count: str = "count") -> str:
            return f"{name}({', '.join(arguments)}, {count});"

        def viewed(type_: str, *tensors: str) -> list[str]:
            return [f"{tensor}.ReinterpretCast<{type_}>()" for tensor in tensors]

        if op in _CALLS:
            return call(_CALLS[op] + "s" * has_scalar, to, *names)
        if op in COMPARISONS:
            return call("Compare" + "Scalar" * has_scalar, to, *names, f"CMPMODE::{op.upper()}")
        if op in _ROUNDINGS:
            ends = [to, *names]
            if op.startswith("to_"):
                ends[op == "to_float"] = viewed("int32_t", ends[op == "to_float"])[0]
            return call("Cast", *ends, f"RoundMode::CAST_{_ROUNDINGS[op]}")
        if step.target.kind == "mask":  # bit operations exist for 16-bit words only
            name, names = ("Or", names * 2) if op == "copy" else (op.capitalize(), names)
            return call(name, *viewed("uint16_t", to, *names), count="count / 16")
        match op:
            case "copy" if has_scalar:
                return call("Duplicate", to, *names)
            case "copy":  # as integers, so that every bit survives
                return call("Adds", *viewed("int32_t", to, *names), "0")
            case "neg":
                return call("Muls", to, *names, self.scalar(Literal.of(-1)))
            case "fma":
                return call("Axpy" if has_scalar else "MulAddDst", to, *names[:2])
            case "fma_into_factor":
                return call("FusedMulAdd", to, *names[1:])
            case "select":
                mode = "SCALAR" if has_scalar else "TENSOR"
                return call("Select", to, *names, f"SELMODE::VSEL_TENSOR_{mode}_MODE")
            case "shl" | "shr":
                name = "ShiftLeft" if op == "shl" else "ShiftRight"
                return call(name, *viewed("uint32_t", to, names[0]), names[1])
            case "or_bits":
                return call("Or", *viewed("uint16_t", to, *names), count="2 * count")
        assert op == "any", op
        return f"{to} = npu::has_set_bit({names[0]}, scratch, pitch, count);"

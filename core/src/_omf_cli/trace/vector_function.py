"""One of dav-3510's vector functions: a loop over registers, within the vendor's limits."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from itertools import filterfalse

from .program import COMPARISONS, Literal, Operand, Scalar, Step, Value

MAX_REGISTERS, MAX_MASKS = 32, 8  # past these the compiler spills
MAX_CHAIN = 64  # of dependent instructions; past it the loop's rounds no longer overlap

_CALLS = {op: op.capitalize() for op in ("abs", "neg", "sqrt", "exp", "ln", "not", "and", "or")}
_CALLS |= {op: op.capitalize() for op in ("add", "sub", "mul", "div", "min", "max")}
_CALLS |= {"and_bits": "And", "or_bits": "Or"}
_CALLS |= {"shl": "ShiftLeft", "shr": "ShiftRight"}
_CALLS |= {"round": "Truncate<float, RoundMode::CAST_RINT>"}
_CALLS |= {"floor": "Truncate<float, RoundMode::CAST_FLOOR>"}
_CALLS |= {"to_integer": "Cast<int32_t, float, npu::kToNearest>"}
_CALLS |= {"to_float": "Cast<float, int32_t, npu::kToNearest>"}
_TAKES_SCALAR = {"add", "mul", "min", "max", "shl", "shr", *COMPARISONS}  # in the second place
_ON_BITS = {"and_bits", "or_bits", "shl", "shr"}


@dataclass(eq=False, slots=True)
class _Held:
    """What a register holds for a while."""

    kind: str
    chain: int = 1
    loads: int = 0
    """A bit for each of the function's loads that it was computed from."""
    last_read: int = -1
    register: str = ""


@dataclass(slots=True)
class _Instruction:
    op: str
    result: _Held | None
    operands: list[_Held | Scalar]
    buffer: Value | None = None


def _as(type_: str, register: str) -> str:
    return f"(Reg::RegTensor<{type_}>&){register}"


@dataclass
class VectorFunction:
    """Computes `steps`, and stores the values that are `needed` afterwards."""

    steps: list[Step]
    needed: Set[Value]
    type: str
    loads: list[Value] = field(default_factory=list)
    stores: list[Value] = field(default_factory=list)
    flags: list[Value] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._instructions: list[_Instruction] = []
        self._is_ordered = True
        self._list_instructions()

    @property
    def fits(self) -> bool:
        """What a function takes only grows as it is spelt, so the first excess settles it."""
        spelt = self._loop(lambda _: "", lambda _: "")
        return self._is_ordered and all(self._is_within_limits() for _ in spelt)

    def _is_within_limits(self) -> bool:
        return (
            self._chain <= MAX_CHAIN
            and len(self._constants) + len(self._registers["data"]) <= MAX_REGISTERS
            and 1 + len(self.flags) + len(self._registers["mask"]) <= MAX_MASKS
        )

    def _add(self, instruction: _Instruction) -> None:
        for operand in instruction.operands:
            if isinstance(operand, _Held):
                operand.last_read = len(self._instructions)
        self._instructions.append(instruction)

    def _list_instructions(self) -> None:
        current: dict[Value, _Held | Scalar] = {}
        bits: dict[Value, int] = {}

        def held(operand: Operand) -> _Held | Scalar:
            if isinstance(operand, Value) and operand not in current:
                bits[operand] = 1 << len(bits)
                current[operand] = loaded = _Held(operand.kind, loads=bits[operand])
                self.loads.append(operand)
                self._add(_Instruction("load", loaded, [], operand))
            return current[operand] if isinstance(operand, Value) else operand

        last = {step.target: step for step in self.steps}
        for step in self.steps:
            operands, target = list(map(held, step.operands)), step.target
            if step.op == "any":
                self._is_ordered &= target not in self.flags
                self.flags.append(target)
                self._add(_Instruction("any", None, operands, target))
                continue
            loads = 0
            for x in operands:
                loads |= x.loads if isinstance(x, _Held) else 0
            current[target] = operands[0] if step.op == "copy" else _Held(target.kind, loads=loads)
            if step.op != "copy" and isinstance(result := current[target], _Held):
                self._add(_Instruction(step.op, result, operands))
            if target in self.needed and last[target] is step:
                # Without a barrier, a store follows a load of its bytes only if it depends on it.
                self._is_ordered &= target not in bits or bool(loads & bits[target])
                self.stores.append(target)
                self._add(_Instruction("store", None, [current[target]], target))

    def _loop(
        self, address: Callable[[Value], str], scalar: Callable[[Scalar], str]
    ) -> Iterator[str]:
        self._scalar = scalar
        self._chain = 0
        self._constants: dict[Scalar, str] = {}
        self._registers: dict[str, list[str]] = {"data": [], "mask": []}
        self._busy: set[str] = set()
        for index, instruction in enumerate(self._instructions):
            yield from self._spell(index, instruction, address)

    def body(self, address: Callable[[Value], str], scalar: Callable[[Scalar], str]) -> list[str]:
        """`address` spells where a value lies in round `i`, or where a flag is left."""
        loop = [f"  Reg::{line};" for line in self._loop(address, scalar)]
        if self.flags and not self._registers["data"]:
            self._registers["data"].append("r0")
        data = [*self._registers["data"], *self._constants.values()]
        lines = [
            f"Reg::RegTensor<{self.type}> {', '.join(data[i : i + 14])};"
            for i in range(0, len(data), 14)
        ]
        lines += [f"Reg::MaskReg {', '.join(self._registers['mask'])};"] * bool(
            self._registers["mask"]
        )
        if any(line.endswith("all);") for line in loop):
            lines.append(f"Reg::MaskReg all = Reg::CreateMask<{self.type}>();")
        for i in range(len(self.flags)):
            lines.append(
                f"Reg::MaskReg seen{i} = Reg::CreateMask<float, Reg::MaskPattern::ALLF>();"
            )
        for constant, name in self._constants.items():
            is_pattern = isinstance(constant, Literal) and constant.is_pattern
            viewed = _as("uint32_t", name) if is_pattern else name
            lines.append(f"Reg::Duplicate({viewed}, {scalar(constant)});")
        lines += ["for (uint16_t i = 0; i < repeats; ++i) {", *loop, "}"]
        for i, flag in enumerate(self.flags):
            lines.append(f"Reg::Duplicate(r0, 1.0f, seen{i});")
            lines.append("Reg::Reduce<Reg::ReduceType::MAX>(r0, r0, all);")
            first = "<float, Reg::StoreDist::DIST_FIRST_ELEMENT_B32>"
            lines.append(f"Reg::StoreAlign{first}({address(flag)}, r0, all);")
        return lines

    def _register(self, operand: _Held | Scalar) -> str:
        if isinstance(operand, _Held):
            return operand.register
        return self._constants.setdefault(operand, f"c{len(self._constants)}")

    def _take(self, result: _Held, register: str | None = None) -> str:
        names = self._registers[result.kind]
        result.register = register or next(filterfalse(self._busy.__contains__, names), "")
        if not result.register:
            result.register = f"{'m' if result.kind == 'mask' else 'r'}{len(names)}"
            names.append(result.register)
        self._busy.add(result.register)
        return result.register

    def _spell(self, index: int, it: _Instruction, address: Callable[[Value], str]) -> list[str]:
        sources = [x for x in it.operands if isinstance(x, _Held)]
        dying = [x for x in sources if x.last_read == index]
        chain = 1 + max((x.chain for x in sources), default=0)
        if it.op == "fma" and it.result:
            lines = self._multiply_add(it.result, it.operands, dying)
            self._busy -= {x.register for x in dying} - {it.result.register}
        else:
            self._busy -= {x.register for x in dying}
            lines = [self._single(it, address)]
        chain += len(lines) - 1
        if it.result:
            it.result.chain = chain
        self._chain = max(self._chain, chain)
        return lines

    def _multiply_add(
        self, result: _Held, operands: list[_Held | Scalar], dying: list[_Held]
    ) -> list[str]:
        """Every form overwrites an operand."""
        a, b, c = operands
        if c not in dying and (a in dying or b in dying):
            own, other = map(self._register, (a, b) if a in dying else (b, a))
            return [f"MulDstAdd({self._take(result, own)}, {other}, {self._register(c)}, all)"]
        to = self._take(result, self._register(c) if c in dying else None)
        if isinstance(b, _Held):
            line = f"MulAddDst({to}, {self._register(a)}, {b.register}, all)"
        else:
            line = f"Axpy({to}, {self._register(a)}, {self._scalar(b)}, all)"
        if isinstance(c, _Held):
            return [line] if c in dying else [f"Move({to}, {c.register})", line]
        return [f"Duplicate({to}, {self._scalar(c)})", line]

    def _single(self, it: _Instruction, address: Callable[[Value], str]) -> str:
        op, last = it.op, it.operands[-1] if it.operands else None
        scalar = last if op in _TAKES_SCALAR and not isinstance(last, _Held) else None
        names = list(map(self._register, it.operands[: 1 if scalar else None]))
        if it.buffer and op == "any":
            seen = f"seen{self.flags.index(it.buffer)}"
            return f"Or({seen}, {seen}, {names[0]}, all)"
        if it.buffer and not it.result:
            mask = ", all" * (it.buffer.kind == "data")
            return f"StoreAlign({address(it.buffer)}, {names[0]}{mask})"
        assert it.result
        names.insert(0, self._take(it.result))
        if it.buffer:
            return f"LoadAlign({names[0]}, {address(it.buffer)})"
        if op == "select":
            return f"Select({names[0]}, {names[2]}, {names[3]}, {names[1]})"
        if op in _ON_BITS:
            names = [_as("uint32_t", name) for name in names]
        elif op.startswith("to_"):
            names[op == "to_float"] = _as("int32_t", names[op == "to_float"])
        if isinstance(scalar, Literal) and scalar.is_pattern:
            names.append(f"int16_t({scalar.bits})")
        elif scalar:
            names.append(self._scalar(scalar))
        s = "s" * bool(scalar)
        name = f"Compare{s}<float, CMPMODE::{op.upper()}>" if op in COMPARISONS else _CALLS[op] + s
        return f"{name}({', '.join(names)}, all)"

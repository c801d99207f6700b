"""dav-3510's code: vector functions, which pass values on through buffers assigned here."""

from bisect import bisect_left
from functools import cache
from itertools import groupby

from .motion import join_options
from .optimise import Emit
from .printer import Printer, indented, wrapped
from .program import Block, Literal, Operand, Port, Scalar, Step, Strip, Value, blocks_of, walk
from .storage import Layout, Live, coalesce, layout_of, liveness
from .vector_function import VectorFunction

_LANES, _MASK_WORDS = 64, 8  # in a register, and in a stored mask
_LONGEST = 400  # steps; longer functions gain nothing, and take longer to find


class Registers(Printer):
    layout: Layout

    def __init__(self, on_integers: bool) -> None:
        super().__init__(on_integers)
        self._functions: dict[Strip, VectorFunction] = {}
        self._printed = 0

    def lower(self, emit: Emit, op: str, operands: tuple[Operand, ...]) -> Operand | None:
        match op, operands:
            case "polynomial", (x, *coefficients, total):
                for coefficient in reversed(coefficients):
                    total = emit("fma", total, x, coefficient)
                return total
            case "clear_low_bits", (x, Literal(bits=length)):
                return emit("and_bits", x, Literal(2**32 - 2**length, is_pattern=True))
        return None

    def arrange(self, block: Block) -> tuple[list[str], int]:
        join_options(block)  # each branch costs a vector function
        coalesce(block)
        self._cut(block, liveness(block))
        self.layout = layout_of(block)
        flags = max(len(function.flags) for function in self._functions.values())
        self._masks = _LANES * self.layout.count("data")
        self._answers = self._masks + _MASK_WORDS * self.layout.count("mask")
        stride = self._answers + _MASK_WORDS * flags
        if stride:
            self.declarations += [
                "// `work` holds all that is passed on for 64 elements, then for the next 64.",
                f"constexpr int32_t kStride = {stride};",
                "",
            ]
        values = (
            x
            for strip in walk(block)
            if isinstance(strip, Strip)
            for x in strip.reads + strip.writes
        )
        tensors = sorted({value.port.tensor for value in values if value.port}) + ["work"] * bool(
            stride
        )
        pointer = f"__ubuf__ {self.type}*"
        lines = [f"{pointer} {name}_at = ({pointer}){name}.GetPhyAddr();" for name in tensors]
        return [*lines, f"const uint16_t repeats = count / {_LANES};"], stride // 2

    def _cut(self, block: Block, live: Live) -> None:
        """Makes strips of the steps, each as long as fits."""
        result: Block = []
        for is_work, nodes in groupby(block, lambda node: isinstance(node, Step)):
            if not is_work:
                result += nodes
                continue
            steps = [node for node in nodes if isinstance(node, Step)]
            result += [step for step in steps if step.op == "undefined"]
            steps = [step for step in steps if step.op != "undefined"]
            while steps:
                function = self._longest(steps[:_LONGEST], live)
                result.append(strip := Strip(function.loads, function.stores))
                self._functions[strip] = function
                del steps[: len(function.steps)]
        block[:] = result
        for node in block:
            for inner in blocks_of(node):
                self._cut(inner, live)

    def _longest(self, steps: list[Step], live: Live) -> VectorFunction:
        @cache
        def first(length: int) -> VectorFunction:
            return VectorFunction(steps[:length], live[steps[length - 1]], self.type)

        if (whole := first(len(steps))).fits:
            return whole
        return first(1 + bisect_left(range(2, len(steps)), True, key=lambda n: not first(n).fits))

    def straight(self, nodes: list[Step | Strip]) -> list[str]:
        strips = (node for node in nodes if isinstance(node, Strip))
        return [line for strip in strips for line in self._call(self._functions[strip])]

    def _call(self, function: VectorFunction) -> list[str]:
        """Declares the function, and gives the lines that call it and read its flags."""
        parameters: dict[str, str] = {}  # each with its argument
        scalars: dict[Scalar, str] = {}

        def answer(flag: Value) -> int:
            return self._answers + _MASK_WORDS * function.flags.index(flag)

        def address(value: Value) -> str:
            place = answer(value) if value.kind == "flag" else self.layout.places[value]
            tensor = place.tensor if isinstance(place, Port) else "work"
            parameters[f"__ubuf__ {self.type}* {tensor}"] = f"{tensor}_at"
            if isinstance(place, Port):
                if place.index:
                    parameters["uint32_t pitch"] = "uint32_t(pitch)"
                return f"{tensor} + {f'{place.index} * pitch + ' * bool(place.index)}i * {_LANES}"
            if value.kind == "flag":
                return f"work + {place}"
            offset = self._masks + _MASK_WORDS * place if value.kind == "mask" else _LANES * place
            return f"work + i * kStride + {offset}"

        def scalar(given: Scalar) -> str:
            if isinstance(given, Literal):
                return self.scalar(given)
            name = scalars.setdefault(given, f"s{len(scalars)}")
            parameters[f"{self.type} {name}"] = self.scalar(given)
            return name

        body = function.body(address, scalar)
        parameters = dict(sorted(parameters.items())) | {"uint16_t repeats": "repeats"}
        self._printed += 1
        name = f"step_{self._printed}"
        head = wrapped(f"__simd_vf__ inline void {name}(", parameters, ") {")
        self.declarations += [*head, *indented(body), "}", ""]
        reads = [
            f"{self.flag(flag)} = npu::is_raised(work[{answer(flag)}]);" for flag in function.flags
        ]
        return wrapped(f"asc_vf_call<{name}>(", parameters.values(), ");") + reads

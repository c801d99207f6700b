"""The kernel library of a plugin's declared formulas: a kernel for each, and the table of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..chips import BUFFER_BYTES
from ..declaration import MAX_SCALARS, Kernel
from .printer import wrapped
from .program import Untraceable
from .recording import INCLUDE, Compiler, Recording, record
from .samples import samples, thresholds
from .source import blamed_on, code_for, identifier, namespace
from .structure import Structured, structured
from .variants import MAX_OPTIONS, checksum

_SOURCES = INCLUDE / "omf/elementwise/sources"
# The smaller chip's buffer, in bits for each element of the least tile, less the operands' queues.
_MOST_WORK_BITS = 8 * min(BUFFER_BYTES.values()) // 256 - 64 * 6


@dataclass
class Program:
    name: str
    formula: Structured
    on_integers: bool
    kernels: list[Kernel]


@dataclass
class _Found:
    recordings: list[Recording] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)


def _requests(kernels: list[Kernel], named: set[float]) -> Iterator[tuple[str, str, Kernel, bool]]:
    for index, kernel in enumerate(kernels):
        for on_integers in (False, True)[: 1 + kernel.integers]:
            for values in samples(kernel.scalars, named, on_integers):
                given = zip(kernel.scalars, values, strict=True)
                label = (
                    f"{kernel.formula}, the formula of {kernel.name}" + " on int32" * on_integers
                )
                label += "".join(f", {scalar.name}={value}" for scalar, value in given)
                padded = [*values, *[0] * (MAX_SCALARS - len(values))]
                pairs = (f"{int(x) if abs(x) < 2**63 else 0} {float(x).hex()}" for x in padded)
                yield label, f"{index} {on_integers:d} {' '.join(pairs)}", kernel, on_integers


def trace(folder: Path, kernels: list[Kernel], compiler: Compiler, into: Path) -> list[Program]:
    """Leaves formulas.o in `into`, for the kernel libraries, and its dependencies in formulas.d."""
    formulas, tracer = into / "formulas.o", into / "tracer"
    compiler("-c", _SOURCES / "npu_formulas.cpp", "-o", formulas, "-MD")
    compiler(_SOURCES / "npu_tracer.cpp", formulas, "-o", tracer)
    requests = list(_requests(kernels, thresholds(folder)))
    asked = {label: (kernel, on_integers) for label, _, kernel, on_integers in requests}
    found: dict[tuple[str, bool, object], _Found] = {}
    for label, recording in record(tracer, {label: line for label, line, *_ in requests}):
        kernel, on_integers = asked[label]
        # With no scalars a kernel gets no arguments, so what its choose() passes on is built in.
        rest = len(kernel.inputs) if kernel.scalars else (recording.shape, *recording.constants)
        own = found.setdefault((recording.formula, on_integers, rest), _Found())
        own.recordings.append(recording)
        own.kernels += [kernel] * (kernel not in own.kernels)
    for kernel in kernels:
        if not any(kernel in own.kernels for own in found.values()):
            raise Untraceable(f"{kernel.formula}, the formula of {kernel.name}: it always throws")

    programs: dict[str, Program] = {}
    for (formula, on_integers, _), own in found.items():
        name = identifier(formula) + "_int32" * on_integers
        name += f"_{len(programs)}" * (name in programs)
        with blamed_on(formula):
            programs[name] = Program(name, structured(own.recordings), on_integers, own.kernels)
    return list(programs.values())


def kernel_source(chip: str, program: Program) -> str:
    code = code_for(chip, program.formula, program.on_integers)
    if code.work_bits > _MOST_WORK_BITS:
        held, most = math.ceil(code.work_bits / 32), _MOST_WORK_BITS // 32
        raise Untraceable(f"{program.formula.formula}: it holds {held} values at once, of {most}")
    inputs = len(program.kernels[0].inputs)
    tensors = [f"stream.input({name[2:]})" for name in code.tensors[:-1]]
    tensors += ["stream.result()", "stream.work()"]
    tensors = [tensor + ".ReinterpretCast<int32_t>()" * program.on_integers for tensor in tensors]
    given = [*tensors, "stream.pitch()", "stream.count()", *["arguments"] * code.takes_arguments]
    call = "\n    ".join(wrapped("compute(", given, ");"))
    type_ = "int32_t" if program.on_integers else "float"
    declared = f", engine::Arguments<{type_}> arguments"
    passed = f", engine::arguments_of<{type_}>(call)"
    kernel = f"""\
constexpr int32_t kWorkBits = {max(code.work_bits, 1)};  // for each element of a tile

__global__ __vector__ void {program.name}_kernel(
    GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR d, GM_ADDR e, GM_ADDR out,
    engine::Job job{declared * code.takes_arguments}) {{
  TPipe pipe;
  const npu::UnsaturatedCasts casts;
  engine::NpuStream stream(pipe, job, {inputs}, kWorkBits);
  stream.open(a, b, c, d, e, out);
  while (stream.fetch()) {{
    {call}
    stream.deliver();
  }}
}}

void launch(const engine::NpuCall& call, void* stream) {{
  const engine::Addresses at = engine::addresses_of(call);
  {program.name}_kernel<<<static_cast<uint32_t>(call.job.tiling.cores), 0, stream>>>(
      at.a, at.b, at.c, at.d, at.e, at.out, call.job{passed * code.takes_arguments});
}}

const engine::Program kProgram{{kWorkBits, launch}};"""
    about = "for " + ", ".join(kernel.name for kernel in program.kernels)
    return namespace(program.name, program.formula, about, code.text, kernel)


def _variants(program: Program) -> Iterator[str]:
    for number, variant in enumerate(program.formula.variants):
        bits = sum(1 << i for i, among in enumerate(program.formula.options) if number in among)
        words = [f"{bits >> i & 0xFFFFFFFF:#x}" for i in range(0, MAX_OPTIONS, 32) if bits >> i]
        places = ("." if place is None else chr(ord("0") + place) for place in variant.places)
        text = "".join(places).replace("\\", "\\\\").replace("?", "\\?")
        hashes = f"{variant.recordings[0].shape:#x}u, {checksum(variant):#x}u"
        yield f"    {{{hashes}, &{program.name}::kProgram,\n"
        yield f'     "{text}", {{{", ".join(words)}}}}},\n'


def _choice(index: int, kernel: Kernel, programs: list[Program]) -> str:
    own = {p.on_integers: f"&{p.name}::kProgram" for p in programs if kernel in p.kernels}
    if kernel.scalars:
        body = f"engine::choose_variant({index}, engine::kSignatures[{index}], kVariants, call);"
    elif kernel.integers:
        body = f"call.program = is_integer(call.job.type) ? {own[True]} : {own[False]};"
    else:
        body = f"call.program = {own[False]};"
    return f"void choose_{index}(engine::NpuCall& call) {{  // {kernel.name}\n  {body}\n}}\n"


def library_source(chip: str, name: str, kernels: list[Kernel], programs: list[Program]) -> str:
    with_scalars = [p for p in programs if any(kernel.scalars for kernel in p.kernels)]
    variants = "".join(row for program in with_scalars for row in _variants(program))
    rows = "".join(
        f"      {{omf::engine::kSignatures[{i}], omf::traced_{name}::choose_{i}}},\n"
        for i in range(len(kernels))
    )
    parts = [kernel_source(chip, program) for program in programs]
    parts += [f"const engine::Variant kVariants[] = {{\n{variants}    {{}}}};\n"] * bool(variants)
    parts += [_choice(index, kernel, programs) for index, kernel in enumerate(kernels)]
    body = "\n".join(parts)
    return f"""\
// Traced from the formulas of {name} for {chip}. Edit those, and not this.
#include "omf/elementwise/npu_stream.h"

#include "declared/signatures.h"

namespace omf::traced_{name} {{

using namespace AscendC;

{body}
}}  // namespace omf::traced_{name}

OMF_EXPORT const omf::engine::NpuKernel* omf_kernel(int index) {{
  static const omf::engine::NpuKernel kKernels[] = {{
{rows}  }};
  return index < {len(kernels)} ? &kKernels[index] : nullptr;
}}
"""

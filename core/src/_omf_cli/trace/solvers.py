"""The traced code of a plugin's declared solvers. A task that has none is solved on tiles."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..chips import BUFFER_BYTES
from ..generate_solvers import includes, solvers_of
from ..solver_declaration import MAX_INPUTS, MAX_OUTPUTS, Declaration
from .printer import Code, wrapped
from .program import Untraceable, steps_of
from .recording import Compiler, record
from .source import code_for, namespace
from .structure import Structured, structured
from .tasks import Task, tasks_of

CHIPS = ("dav-3510",)
_MARKS = f"out{MAX_OUTPUTS}"  # the output that marks the problems which need a rare step
_MOST_STEPS = 10_000  # in one task's code, which takes seconds to build and outgrows any cache


@dataclass
class Case:
    task: Task
    order: int
    kernels: list[str] = field(default_factory=list)
    takes_rare_steps: bool = False
    ordinary: Structured | None = None
    whole: Structured | None = None


@dataclass
class Traced:
    cases: list[Case]
    notes: list[str]
    """What stays on tiles, and why."""


def _build_tracer(
    name: str, folder: Path, solvers: list[str], compiler: Compiler, into: Path
) -> str:
    """Gives the compiler's first error, if there is one."""
    (source := into / "tracer.cpp").write_text(
        f"""#include "omf/trace/solver_tracer.h"

#include "declared/names.h"
{includes(folder, "npu_traced") * bool(solvers)}
int main() {{
  return omf::matrix::answer_requests<{", ".join(f"omf::op_{name}::{x}" for x in solvers)}>();
}}
""",
        encoding="utf-8",
    )
    command = compiler.line("-w", "-Wfatal-errors", source, "-o", into / "tracer")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    errors = (line.strip() for line in done.stderr.splitlines() if "error" in line)
    return next(errors, "the compiler failed") if done.returncode else ""


def _structured(tracer: Path, place: int, task: Task, is_whole: bool) -> Structured:
    numbers = [place, int(is_whole), *task.settings, *(x for shape in task.shapes for x in shape)]
    recordings = [found for _, found in record(tracer, {"it": " ".join(map(str, numbers))})]
    if not recordings:
        raise Untraceable("it throws")
    result = structured(recordings)
    steps = [step for step in steps_of(result.block) if step.op != "copy"]
    if len(steps) > _MOST_STEPS:
        raise Untraceable(f"it takes {len(steps)} steps, of at most {_MOST_STEPS}")
    written = {step.target.port.tensor for step in steps if step.target.port}
    if any(
        rows and f"out{i}" not in written for i, (rows, _) in enumerate(task.shapes[MAX_INPUTS:])
    ):
        raise Untraceable("it leaves an output unwritten")
    return result


def trace(
    name: str, folder: Path, declaration: Declaration, compiler: Compiler, into: Path
) -> Traced:
    cases: dict[Task, Case] = {}
    for kernel, order, task in tasks_of(declaration):
        case = cases.setdefault(task, Case(task, order))
        case.kernels.append("aten::" * kernel.is_route + kernel.name)
        case.takes_rare_steps |= order in kernel.traced_rare_steps
    solvers = list(dict.fromkeys(task.solver for task in cases))
    notes: list[str] = []
    if solvers and (first := _build_tracer(name, folder, solvers, compiler, into)):
        for solver in list(solvers):
            alone = solvers == [solver] and not notes
            if error := first if alone else _build_tracer(name, folder, [solver], compiler, into):
                notes.append(f"{solver} stays on tiles: {error}")
                solvers.remove(solver)
        if solvers and (error := _build_tracer(name, folder, solvers, compiler, into)):
            raise Untraceable(f"its solvers together: {error}")

    for task, case in cases.items():
        if task.solver not in solvers:
            continue
        request = into / "tracer", solvers_of(declaration).index(task.solver), task
        try:
            case.ordinary = _structured(*request, is_whole=False)
            if case.takes_rare_steps:
                case.whole = _structured(*request, is_whole=True)
        except Untraceable as error:
            what = "'s rare step" if case.ordinary else ""
            notes.append(f"{case.kernels[0]}{what} stays on tiles at order {case.order}: {error}")
    return Traced([case for case in cases.values() if case.ordinary], notes)


def _argument(tensor: str) -> str:
    kind = tensor.rstrip("0123456789")
    return "at.marks()" if tensor == _MARKS else f"at.{kind}({tensor.removeprefix(kind)})"


def _dispatch(function: str, programs: dict[Code, str]) -> Iterator[str]:
    unused = "[[maybe_unused]] " * (not programs)
    parameters = f"{unused}int32_t program, {unused}const Ports& at"
    yield f"  OMF_INLINE static void {function}({parameters}) {{"
    for number, (code, name) in enumerate(programs.items()):
        given = [*map(_argument, code.tensors), "at.work()", "at.pitch", "at.count"]
        yield f"    if (program == {number}) {{"
        yield from ("      " + line for line in wrapped(f"{name}::compute(", given, ");"))
        yield "    }"
    yield "  }"


def _solver_source(chip: str, name: str, solver: str, cases: list[Case]) -> tuple[str, bool]:
    """Also whether it needs the solver on tiles. Tasks whose code is the same share it."""
    parts: list[str] = []
    ordinary: dict[Code, str] = {}
    whole: dict[Code, str] = {}

    def add(programs: dict[Code, str], case: Case, formula: Structured) -> tuple[int, Code]:
        if (code := code_for(chip, formula)) not in programs:
            programs[code] = f"{solver}_{len(parts)}"
            about = f"for {', '.join(case.kernels)} at order {case.order}"
            about += ", with its rare steps" * (programs is whole)
            parts.append(namespace(programs[code], formula, about, code.text))
        return list(programs).index(code), code

    rows = []
    for case in cases:
        assert case.ordinary
        number, code = add(ordinary, case, case.ordinary)
        again = f"Again::{'kOnTiles' if _MARKS in code.tensors else 'kNever'}, 0, 0"
        if case.whole and _MARKS in code.tensors:
            other, with_rare_steps = add(whole, case, case.whole)
            again = f"Again::kTraced, {other}, {with_rare_steps.work_bits}"
        settings = ", ".join(map(str, case.task.settings))
        shapes = ", ".join(f"{{{rows}, {columns}}}" for rows, columns in case.task.shapes)
        rows.append(f"    {{k{solver}, {{{settings}}},\n     {{{shapes}}},")
        rows.append(f"     {number}, {code.work_bits}, {again}}},  // {', '.join(case.kernels)}")
    uses_tiles = any("kOnTiles" in row for row in rows)
    lines = [
        f"struct {solver}Programs {{",
        f"  using OnTiles = {f'op_{name}::{solver}' if uses_tiles else 'matrix::NoSolver'};",
        *_dispatch("run", ordinary),
        *_dispatch("run_whole", whole),
        "};\n",
        f"constexpr int32_t k{solver} = place_of(matrix::Tag<op_{name}::{solver}>());",
        f"constexpr matrix::TracedCase k{solver}Cases[] = {{",
        *rows,
        "};\n",
    ]
    return "\n".join([*parts, *lines]), uses_tiles


def library_source(chip: str, name: str, folder: Path, traced: Traced) -> str:
    heading = f"// Traced from the solvers of {name} for {chip}. Edit those, and not this.\n"
    heading += "".join(f"// {note}\n" for note in traced.notes)
    by_solver: dict[str, list[Case]] = {}
    for case in traced.cases if chip in CHIPS else []:
        by_solver.setdefault(case.task.solver, []).append(case)
    if not by_solver:
        return f"""{heading}namespace omf::matrix {{
struct Launch;
bool launch_traced(const Launch&, void*) {{ return false; }}
}}
"""
    sources = [_solver_source(chip, name, *item) for item in by_solver.items()]
    on_tiles = '#include "omf/npu/math.h"\n\n#include "omf/functions.h"\n\n' + includes(
        folder, "npu"
    )
    launches = " ||\n         ".join(
        f"launch_among<{x}Programs>(k{x}Cases, {BUFFER_BYTES[chip]}, launch, stream)"
        for x in by_solver
    )
    body = "\n".join(text for text, _ in sources)
    return f"""{heading}#include "omf/matrix/npu_traced.h"

// The plugin's headers may define kernels, which the library has once already.
#define op_{name} op_{name}_again
#include "declared/names.h"
{on_tiles * any(uses_tiles for _, uses_tiles in sources)}
namespace omf::traced_{name} {{

using namespace AscendC;
using matrix::Again, matrix::Ports;

{body}
}}  // namespace omf::traced_{name}

bool omf::matrix::launch_traced(const Launch& launch, void* stream) {{
  using namespace traced_{name};
  return {launches};
}}
"""

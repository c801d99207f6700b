"""Writes what follows from a declaration of matrix kernels: both bindings, and solvers.json."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from .expressions import literal, variable
from .solver_declaration import Declaration, Kernel, Operand
from .tables import NOTICE

_TYPES = {"bool": "bool", "int": "int64_t", "str": "std::string_view", "str?": "OptionalText"}
_TYPES |= {"float?": "std::optional<double>"}


def _constant(name: str) -> str:
    return "k" + "".join(part[:1].upper() + part[1:] for part in name.split("_"))


def solvers_of(declaration: Declaration, device: str = "cpu") -> list[str]:
    kernels = (k for k in declaration.kernels if k.npu or device == "cpu")
    return list(dict.fromkeys(kernel.solver for kernel in kernels))


def _names(name: str, declaration: Declaration) -> str:
    def constants(values: dict[str, int]) -> str:
        return "".join(f"constexpr int {_constant(k)} = {v};\n" for k, v in values.items())

    spaces = {"in": "inputs", "out": "outputs", "setting": "settings"}
    slots = (f"namespace {x} {{\n{constants(declaration.slots(y))}}}\n" for x, y in spaces.items())
    solvers = (
        f"struct {name};\nconstexpr int place_of(matrix::Tag<{name}>) {{ return {place}; }}\n"
        for place, name in enumerate(solvers_of(declaration))
    )
    return f"""{NOTICE}#pragma once

#include "omf/matrix/task.h"

namespace omf::op_{name} {{
{constants(declaration.constants)}
{"".join(slots)}
{"".join(solvers)}}}
"""


def _function(kernel: Kernel) -> str:
    """A route may have the name of a kernel."""
    return f"{'route' if kernel.is_route else 'call'}_{kernel.name}"


def _call(kernel: Kernel, solver_index: int) -> str:
    """The function that checks a call's arguments, and poses it to the solver."""

    def read(x: Operand) -> str:
        view = f"view_of({kernel.cpp(x.shape, True)}, {kernel.cpp(x.transposed)})"
        holds = "Holds::kIntegers" if x.type == "int" else floats
        slot = f"in::{_constant(x.name)}"
        return f"OMF_OR_REFUSE(call.input({slot}, {variable(x.name)}, {view}, {holds}));"

    def write(x: Operand) -> str:
        flags = ", ".join(kernel.cpp(flag) for flag in (x.row_major, x.transposed, x.interleaved))
        form = f"{kernel.cpp(x.shape, False)}.with({flags}, Entries::{_constant(x.type)})"
        if x.padded_rows:
            form += f".padded_to({kernel.cpp(x.padded_rows)})"
        return f"call.output(out::{_constant(x.name)}, {form}, {kernel.outputs.index(x)});"

    def limit(device: str, text: str) -> str:
        reason = literal(f"it needs {text}".replace(":", " "))
        return f"if ({'!' * (device == 'cpu')}Call::kOnNpu && !{kernel.cpp(text)}) return {reason};"

    floats = "Holds::kRealsOrComplex" if kernel.complex == "solver" else "Holds::kReals"
    first = variable(kernel.inputs[0].name)
    settings = [
        f"call.set(setting::{_constant(key)}, {kernel.cpp(text)});"
        for key, text in kernel.settings.items()
    ]
    run = [*settings, f"OMF_OR_REFUSE(call.run(Tag<{kernel.solver}>(), {solver_index}));"]
    lines = [
        *(f"int64_t {variable(size)} = Size::kUnknown;" for size in kernel.sizes),
        f"[[maybe_unused]] const bool float64_ = {first}.scalar_type() == ScalarType::Double;",
        f"call.memory_hint = {literal(kernel.memory_hint and '. ' + kernel.memory_hint)};",
        *(
            f"OMF_OR_REFUSE(match({variable(x.name)}, {kernel.cpp(x.shape, True)}));"
            for x in kernel.inputs
        ),
        *(limit(device, text) for device, texts in kernel.limits.items() for text in texts),
        *map(read, sorted(kernel.inputs, key=lambda x: x is not kernel.matrix)),
        *(write(x) for x in kernel.outputs if not x.own_batch),
        *(
            f"call.cut_{kind}put({kind}::{_constant(x.name)});"
            for kind, operands in (("in", kernel.inputs), ("out", kernel.outputs))
            for x in filter(kernel.is_cut, operands)
        ),
    ]
    if own := [write(x) for x in kernel.outputs if x.own_batch]:
        again = [*run, "call.start_another_run();", read(kernel.matrix)]
        lines += ["if (call.broadcasts_first_input()) {", *(f"  {x}" for x in again), "}", *own]
    lines += run
    if kernel.raises_as:
        index = [x.name for x in kernel.outputs].index("info")
        api = literal(kernel.raises_as)
        lines.append(f"if (check_errors_) OMF_OR_REFUSE(call.check_info({index}, {api}));")
    if kernel.declines_nan:
        lines.append(f"OMF_OR_REFUSE(call.check_for_nan(out::{_constant(kernel.declines_nan)}));")
    parameters = [f"const Tensor& {variable(x.name)}" for x in kernel.inputs]
    parameters += [f"[[maybe_unused]] {_TYPES[x.type]} {variable(x.name)}" for x in kernel.options]
    body = "".join(f"  {line}\n" for line in [*lines, "return nullptr;"])
    return f"\nRefusal {_function(kernel)}(Call& call, {', '.join(parameters)}) {{\n{body}}}\n"


def _binding(name: str, declaration: Declaration, device: str) -> str:
    kernels = [k for k in declaration.kernels if k.npu or device == "cpu"]
    solvers = solvers_of(declaration)
    binds = (
        f'  binder.route<{_function(k)}, {len(k.outputs)}>("{k.name}");\n'
        if k.is_route
        else f'  binder.kernel<{_function(k)}>("{k.name}");\n'
        for k in kernels
    )
    opening = {
        "cpu": "STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, library) {\n  const Binder binder{library};",
        "npu": "TORCH_LIBRARY_IMPL(_omf, PrivateUse1, library) {\n"
        f'  [[maybe_unused]] const Binder binder{{library, "{name}"}};',
    }
    return f"""{NOTICE}#include "omf/matrix/{device}_call.h"

#include "declared/names.h"
#include "tiling/tiling.h"

namespace omf::op_{name} {{
namespace {{

using namespace matrix;
{"".join(_call(kernel, solvers.index(kernel.solver)) for kernel in kernels)}
}}

{opening[device]}
{"".join(binds)}}}

}}
"""


def includes(folder: Path, device: str) -> str:
    """The device's own headers, and then those that all share. The tracer's are npu_traced*.h."""
    found = [path.name for path in sorted(folder.glob("kernel/[!.]*.h"))]
    own = [file for file in found if re.match(rf"{device}(?!_traced[_.])[_.]", file)]
    shared = [file for file in found if not re.match(r"[cn]pu[_.]", file)]
    return "".join(f'#include "kernel/{file}"\n' for file in own + shared)


def _cpu_solvers(name: str, folder: Path, declaration: Declaration) -> str:
    def case(index: int, solver: str) -> str:
        orders = sorted({n for k in declaration.kernels if k.solver == solver for n in k.unroll})
        arguments = f"Tag<op_{name}::{solver}>(), Orders<{', '.join(map(str, orders))}>()"
        return f"  if (task.task.solver == {index}) solve_batch({arguments}, task, begin, end);\n"

    return f"""{NOTICE}#include "omf/cpu/math.h"
#include "omf/functions.h"
#include "omf/matrix/cpu_group.h"

#include "declared/names.h"
{includes(folder, "cpu")}
void omf::matrix::solve_on_cpu(const CpuTask& task, int64_t begin, int64_t end) {{
{"".join(case(*pair) for pair in enumerate(solvers_of(declaration)))}}}
"""


def _npu_solvers(name: str, folder: Path, declaration: Declaration) -> str:
    cases = (
        f"  if (launch.plan.task.solver == {solvers_of(declaration).index(solver)}) {{\n"
        f"    launch_solver(omf::matrix::Tag<omf::op_{name}::{solver}>(), launch, stream);\n  }}\n"
        for solver in solvers_of(declaration, "npu")
    )
    return f"""{NOTICE}#include "omf/npu/device.h"

#include "omf/matrix/npu_group.h"
#include "omf/npu/math.h"

#include "omf/functions.h"

#include "declared/names.h"
{includes(folder, "npu")}
OMF_EXPORT void omf_launch_solver([[maybe_unused]] const omf::matrix::Launch& launch,
                                  [[maybe_unused]] void* stream) {{
{"".join(cases)}}}
"""


def files(name: str, folder: Path, declaration: Declaration) -> dict[str, str]:
    return {
        "names.h": _names(name, declaration),
        "cpu_binding.cpp": _binding(name, declaration, "cpu"),
        "npu_binding.cpp": _binding(name, declaration, "npu"),
        "cpu_solvers.cpp": _cpu_solvers(name, folder, declaration),
        "npu_solvers.asc": _npu_solvers(name, folder, declaration),
        "solvers.json": json.dumps(asdict(declaration), indent=1),
    }

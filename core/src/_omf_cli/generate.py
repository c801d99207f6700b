"""Writes what follows from a plugin's declaration: C++ tables, the aclnn API and kernels.json.

CMake runs `python -m _omf_cli.generate NAME FOLDER INTO`.
"""

import json
import math
import re
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

from . import declaration, generate_solvers
from .declaration import Kernel, Scalar
from .tables import NOTICE

_ACLNN_RULES = """\
// Each function has the two phases of an aclnn call. The tensors have up to 8 dimensions and one
// type: ACL_FLOAT, ACL_FLOAT16 or ACL_BF16. Inputs broadcast to the shape of out. All may be
// strided or empty. out may be an input, but must not overlap one otherwise.
// Returns 0, or 161001 (null argument), 161002 (invalid argument) or 361001 (runtime failure),
// with the reason on stderr. The second phase runs once and frees the executor.
"""


def _literal(value: float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value) if math.isfinite(value) else "-" * (value < 0) + "__builtin_inf()"


def _signatures(kernels: list[Kernel]) -> str:
    def parameter(scalar: Scalar) -> str:
        values = (scalar.type == "int", float(scalar.min), float(scalar.max))
        return f'{{"{scalar.name}", {", ".join(map(_literal, values))}}}'

    def row(k: Kernel) -> str:
        values = (len(k.inputs), k.takes_factor, k.integers, k.grain, len(k.scalars))
        parameters = ", ".join(map(parameter, k.scalars))
        return f'    {{"{k.name}", {", ".join(map(_literal, values))}, {{{parameters}}}}},\n'

    return f"""{NOTICE}#pragma once

#include "omf/elementwise/signature.h"

namespace omf::engine {{
constexpr Signature kSignatures[] = {{
{"".join(map(row, kernels))}}};
}}
"""


def _formula(index: int, kernel: Kernel) -> str:
    scalars = "".join(
        f", static_cast<int>(scalars[{i}].integer)"
        if scalar.type == "int"
        else f", engine::in_lane_type<Run>(scalars[{i}])"
        for i, scalar in enumerate(kernel.scalars)
    )
    return f"""
using DeclaredFormula{index} = {kernel.formula};
struct DeclaredKernel{index} {{
  static constexpr int kIndex = {index};
  static constexpr int kInputs = {len(kernel.inputs)};
  static constexpr bool kIntegers = {_literal(kernel.integers)};
  template <class Run>
  static void start(Run& run, [[maybe_unused]] const engine::Scalar* scalars) {{
    engine::start<DeclaredFormula{index}>(0, run{scalars});
  }}
}};
"""


def _formulas(name: str, folder: Path, kernels: list[Kernel]) -> str:
    # cpu*.h and npu*.h belong to hand-written kernels beside the declared ones.
    found = (path.name for path in sorted(folder.glob("kernel/*.h")))
    headers = [f"kernel/{file}" for file in found if not re.match(r"[cn]pu[_.]|\.", file)]
    includes = "".join(f'#include "{header}"\n' for header in headers)
    listed = ", ".join(f"op_{name}::DeclaredKernel{index}" for index in range(len(kernels)))
    return f"""{NOTICE}#pragma once

#include "omf/elementwise/start.h"

{includes}
namespace omf::op_{name} {{
{"".join(_formula(index, kernel) for index, kernel in enumerate(kernels))}
}}

namespace omf::engine {{
using DeclaredKernels = KernelList<{listed}>;
}}
"""


def _phases(kernel: Kernel, names: list[str]) -> tuple[str, str]:
    types = ["const aclTensor*"] * len(kernel.inputs)
    types += ["int64_t" if scalar.type == "int" else "double" for scalar in kernel.scalars]
    parameters = "".join(f"{type_} {name}, " for type_, name in zip(types, names, strict=True))
    return (
        f"aclnnStatus {kernel.c_api}GetWorkspaceSize(\n"
        f"    {parameters}aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor)",
        f"aclnnStatus {kernel.c_api}(\n"
        "    void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream)",
    )


def _comment(text: str) -> list[str]:
    lines = textwrap.wrap("".join(c if c.isprintable() else " " for c in text), 96)
    # A backslash at the end of a line, or its trigraph, would carry the comment on.
    return [f"// {line}" + "." * line.endswith(("\\", "??/")) for line in lines]


def _aclnn_header(kernels: list[Kernel]) -> str:
    def declare(kernel: Kernel) -> str:
        names = [*kernel.inputs, *(scalar.name for scalar in kernel.scalars)]
        about = kernel.about or f"{kernel.name}({', '.join(names)})"
        ranges = "".join(f", for {s.name} from {s.min} to {s.max}" for s in kernel.scalars)
        lines = _comment(f"out = {about}{ranges}.")
        return "\n".join(["", *lines, *(f"{phase};" for phase in _phases(kernel, names)), ""])

    return f"""{_ACLNN_RULES}#pragma once

#include <acl/acl.h>
#include <aclnn/acl_meta.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {{
#endif
{"".join(declare(kernel) for kernel in kernels if kernel.c_api)}
#ifdef __cplusplus
}}
#endif
#pragma GCC visibility pop
"""


def _aclnn_source(name: str, kernels: list[Kernel]) -> str:
    def define(index: int, kernel: Kernel) -> str:
        inputs = [f"input{i}" for i in range(len(kernel.inputs))]
        scalars = [f"scalar{i}" for i in range(len(kernel.scalars))]
        values = [
            f"{{{given}, 0}}" if scalar.type == "int" else f"{{0, {given}}}"
            for given, scalar in zip(scalars, kernel.scalars, strict=True)
        ]
        label = re.sub(r"(?<=.)([A-Z])", r"_\1", kernel.c_api.removeprefix("aclnn")).lower()
        first, second = _phases(kernel, inputs + scalars)
        return f"""
{first} {{
  return prepare_aclnn(
      {{"{label}", kSignatures[{index}], declared_kernel<Plugin, {index}>, copy_of<Plugin>}},
      {{{", ".join(inputs)}}}, {{{", ".join(values)}}}, out, workspaceSize, executor);
}}

{second} {{
  return execute_aclnn("{label}", workspace, workspaceSize, executor, stream);
}}
"""

    return f"""{NOTICE}#include "omf/aclnn/executor.h"

#include "declared/aclnn_{name}.h"
#include "declared/signatures.h"

using namespace omf::engine;

namespace {{
struct Plugin {{
  static constexpr const char* kName = "{name}";
}};
}}
{"".join(define(index, kernel) for index, kernel in enumerate(kernels) if kernel.c_api)}"""


def _files(name: str, folder: Path, kernels: list[Kernel]) -> dict[str, str]:
    files = {
        "signatures.h": _signatures(kernels),
        "formulas.h": _formulas(name, folder, kernels),
        "kernels.json": json.dumps([asdict(kernel) for kernel in kernels], indent=1),
    }
    if any(kernel.scalars for kernel in kernels):
        files["npu_choice.cpp"] = f'{NOTICE}#include "omf/elementwise/sources/npu_choice.cpp"\n'
    if any(kernel.c_api for kernel in kernels):
        files[f"aclnn_{name}.h"] = _aclnn_header(kernels)
        files["aclnn.cpp"] = _aclnn_source(name, kernels)
    return files


def generate(name: str, folder: Path, into: Path) -> None:
    """Fills `into`/declared. Unchanged files keep their times, so that nothing is built again."""
    found = declaration.read_any(folder)
    if isinstance(found, list):
        files = _files(name, folder, found)
    else:
        files = generate_solvers.files(name, folder, found)
    (declared := into / "declared").mkdir(parents=True, exist_ok=True)
    for path in list(declared.iterdir()):
        if path.read_text(encoding="utf-8") != files.get(path.name):
            path.unlink()
    for file, text in files.items():
        if not (declared / file).exists():
            (declared / file).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    try:
        generate(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except declaration.DeclarationError as error:
        sys.exit(str(error))

"""`omf new`: writes a working plugin, to be edited into a new operator."""

import argparse
import keyword
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

from .checkout import use_core_beside
from .flags import package_folders

_TEMPLATE = Path(__file__).with_name("template")
_CORE = Path(__file__).parents[1] / "ops_multimodal_fusion"
# Every generated line fits the formatters' 100 columns up to 40 characters.
_FORM = re.compile(r"(?=.{1,40}\Z)[a-z][a-z0-9]*(_[a-z0-9]+)*")
_INPUTS = "xyzw"
# For each folder of the template beside `shared`: what its sample is, and what to edit.
_ADVICE = {
    "elementwise": """a sample formula built on the logistic function. Edit:
  kernel/{name}.h: the formula and its derivatives
  binding/kernels.toml: the names of the inputs, and any scalars
  {package}/__init__.py: the function, and the same in torch
  {package}/contract.py: references and error bounds""",
    "matrix": """the square of a matrix as its sample. Edit:
  binding/kernels.toml: the inputs, outputs, options and limits
  kernel/solver.h: the solver
  tiling/tiling.h: the room that it takes
  {package}/__init__.py: the function, the same in torch, and the derivative
  {package}/contract.py and tests/test_{name}.py: references and the error bound""",
    "custom": """a row-wise logsumexp as its sample. Edit:
  kernel/npu.asc: the Ascend C kernel and its launch
  tiling/: the plan that the kernel is given, and the host code that makes it
  binding/npu.cpp: from tensors to a launch
  {package}/: the function, its torch reference, its rules and its benchmark
  tests/test_{name}.py""",
}


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("new", help="write a working plugin for a new operator")
    parser.add_argument("name", metavar="NAME", help="the operator's name, such as logaddexp")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--inputs",
        metavar="N",
        help=f"how many tensors an elementwise one takes, from 1 to {len(_INPUTS)} (default: 1)",
    )
    kind.add_argument(
        "--matrix", action="store_true", help="a solver for batches of small matrices"
    )
    kind.add_argument(
        "--custom",
        action="store_true",
        help="not elementwise: with a hand-written Ascend C kernel, tiling and binding",
    )
    parser.add_argument(
        "--dir",
        type=Path,
        help="the folder in which to create NAME/ (default: ops at the monorepo's root, else .)",
    )
    parser.set_defaults(handler=_new)


def _is_monorepo(folder: Path) -> bool:
    return (folder / "ops").is_dir() and (folder / "core/src/_omf_cli").is_dir()


def _exported(package: Path) -> list[str]:
    """A plugin's `__all__`, read as text because importing it would import torch."""
    source = (package / "__init__.py").read_text("utf-8", "replace")
    return re.findall(r"\w+", "".join(re.findall(r"__all__ = \[(.*?)\]", source, re.DOTALL)))


def _taken(name: str, parent: Path) -> Iterator[tuple[str, Iterable[str]]]:
    """Each thing that a name must not be, with the names that are."""
    yield "a Python keyword", keyword.kwlist
    modules = (path.relative_to(_CORE).parts[0] for path in _CORE.rglob("*.py"))
    attributes = ["override", *(module.removesuffix(".py") for module in modules)]
    yield "an attribute or submodule of ops_multimodal_fusion", attributes
    yield "an attribute of torch.ops.ops_multimodal_fusion", ["name"]
    yield "one that the plugin's own package needs", ["contract", "omf_plugin", "torch"]
    yield f"one that pip would take for ops-multimodal-fusion-{name}, which exists", ["all", "sim"]
    for plugin, package in package_folders().items():
        exported = _exported(package) if (package / "__init__.py").exists() else []
        yield f"that of an installed operator (plugin '{plugin}')", [plugin, *exported]
    for module in parent.glob("*/src/ops_multimodal_fusion_*/__init__.py"):
        plugin = module.parent.name.removeprefix("ops_multimodal_fusion_")
        yield f"that of an operator in {module.parents[2]}", [plugin, *_exported(module.parent)]


def _fill(text: str, name: str, kind: str, inputs: str) -> str:
    """Expands each @FIELD@, @PRODUCT f(#)@, and the lines between @FOR ...@ and @END@."""

    def each(form: str, between: str = ", ") -> str:
        return between.join(form.replace("#", x) for x in inputs)

    def put(text: str, fields: dict[str, Any]) -> str:
        return re.sub(r"@([A-Z_]+)@", lambda found: str(fields.get(found[1], found[0])), text)

    def repeat(block: re.Match[str]) -> str:
        return "".join(put(block[2], fields) for fields in loops[block[1]])

    product = each("logistic(#)", " * ")
    loops = {
        "INPUTS": [{"X": x, "SLOPE": product.replace(f"({x})", f"_slope({x})")} for x in inputs],
        "PAIRS": [
            {"X": x, "Y": y, "RATIO": f"torch.tanh(-{x} / 2)" if x == y else f"torch.sigmoid(-{y})"}
            for x, y in combinations_with_replacement(inputs, 2)
        ],
    }
    point = (-9, 0.5, 2, -1)[: len(inputs)]
    value = math.prod(1 / (1 + math.exp(-x)) for x in point)
    parameters = f"{each('#: Tensor')}, out: Tensor | None = None"
    if len(f"def {name}({parameters}) -> Tensor:") > 100:
        parameters = f"\n    {parameters}\n"
    about = "The logistic function of each element, 1 / (1 + exp(-x))"
    if len(inputs) > 1:
        about = f"{each('s(#)', ' ')}, for the logistic function s. The inputs broadcast"

    text = re.sub(r"^@FOR (\w+)@\n(.*?)^@END@\n", repeat, text, flags=re.DOTALL | re.MULTILINE)
    text = re.sub(r"@PRODUCT (.*?)@", lambda found: each(found[1], " * "), text)
    fields = {
        "NAME": name,
        "DASHED": name.replace("_", "-"),
        "CAMEL": name.title().replace("_", ""),
        "HOOK_MODULE": "._plugin" if kind == "custom" else "",
        "ABOUT": about,
        "COUNT": len(inputs),
        "INPUTS": each("#"),
        "QUOTED": each('"#"'),
        "LANES": each("const V& #"),
        "TENSORS": each("#: Tensor"),
        "PARAMETERS": parameters,
        "KNOWN": f"{point if len(point) > 1 else point[0]}: {value:.8g}",
        "CPU_BOUND": 4 * len(inputs),
        "NPU_BOUND": 8 * len(inputs),
    }
    return put(text, fields)


def _write(folder: Path, name: str, kind: str, inputs: str) -> None:
    folder.mkdir(parents=True)
    try:
        for part in (_TEMPLATE / "shared", _TEMPLATE / kind):
            for source in part.rglob("*.in"):
                path = str(source.relative_to(part).with_suffix(""))
                target = folder / path.replace("@NAME@", name)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(_fill(source.read_text("utf-8"), name, kind, inputs), "utf-8")
    except BaseException:
        shutil.rmtree(folder)  # half a plugin would block the next try
        raise


def _new(arguments: argparse.Namespace) -> int:
    name = arguments.name
    parent = arguments.dir or Path("ops" if _is_monorepo(Path()) else ".")
    parent = Path(os.path.expanduser(parent))
    if not _FORM.fullmatch(name):
        sys.exit(
            "omf new: a name has 1 to 40 lower-case ASCII letters and digits, starts with a letter "
            f"and may have single underscores inside; got {name!r}."
        )
    inputs = {str(count): _INPUTS[:count] for count in range(1, len(_INPUTS) + 1)}
    count = "1" if arguments.inputs is None else arguments.inputs
    if count not in inputs:
        sys.exit(f"omf new: --inputs takes a number from 1 to {len(_INPUTS)}; got {count!r}.")
    folder = parent / name
    if os.path.lexists(folder):
        sys.exit(f"omf new: nothing is overwritten, and {folder} exists; got {name!r}.")
    for rule, names in _taken(name, parent):
        if name in names:
            sys.exit(f"omf new: the name must not be {rule}; got {name!r}.")
    kind = "custom" if arguments.custom else "matrix" if arguments.matrix else "elementwise"
    try:
        _write(folder, name, kind, inputs[count])
    except OSError as error:
        sys.exit(f"omf new: cannot write {folder}: {error.strerror}.")

    place = parent.resolve()
    if place.name == "ops" and _is_monorepo(place.parent):
        use_core_beside(folder)
        build = f"make test OP={name}"
    else:
        build = f"pip install --no-build-isolation {shlex.quote(str(place / name))}"
    advice = _ADVICE[kind].format(name=name, package=f"src/ops_multimodal_fusion_{name}")
    print(f"Wrote {folder}, with {advice}\n  README.md\nThen run: {build}")
    return 0

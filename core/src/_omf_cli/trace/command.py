"""`omf trace`, which prints a plugin's generated Ascend C, and the same step of its build."""

import argparse
import gc
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import declaration, generate
from ..chips import CHIPS
from . import elementwise, solvers
from .program import Untraceable
from .recording import Compiler


def sources(
    name: str, folder: Path, generated: Path, chips: Sequence[str], compiler: Sequence[str]
) -> dict[str, str]:
    """For each chip. `generated` holds what generate.py wrote, and gains the folder `traced`."""
    kernels = declaration.read_any(folder)
    (into := generated / "traced").mkdir(exist_ok=True)
    tool = Compiler(compiler, (folder, generated))
    if not isinstance(kernels, list):
        traced = solvers.trace(name, folder, kernels, tool, into)
        for note in traced.notes:
            print(f"note: {note}", file=sys.stderr)
        return {chip: solvers.library_source(chip, name, folder, traced) for chip in chips}
    programs = elementwise.trace(folder, kernels, tool, into)
    for formula in (program.formula for program in programs if program.formula.note):
        print(f"warning: {formula.formula}: {formula.note}", file=sys.stderr)
    return {chip: elementwise.library_source(chip, name, kernels, programs) for chip in chips}


def host_compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    about = "print the Ascend C that a plugin's formulas or solvers become"
    parser = commands.add_parser("trace", help=about, description=about)
    parser.add_argument("folder", type=Path, help="the plugin's, such as ops/ndtri")
    parser.add_argument("--arch", choices=CHIPS, default=CHIPS[0], help="default: %(default)s")
    parser.set_defaults(handler=_print)


def _print(arguments: argparse.Namespace) -> int:
    folder = arguments.folder.resolve()
    if not (folder / declaration.PATH).is_file():
        sys.exit(f"omf trace: {arguments.folder} has no {declaration.PATH}")
    packages = [path.name for path in folder.glob("src/ops_multimodal_fusion_*") if path.is_dir()]
    name = packages[0].removeprefix("ops_multimodal_fusion_") if packages else folder.name
    with tempfile.TemporaryDirectory() as scratch:
        try:
            generate.generate(name, folder, Path(scratch))
            found = sources(name, folder, Path(scratch), [arguments.arch], host_compiler())
        except (declaration.DeclarationError, Untraceable) as error:
            sys.exit(f"omf trace: {error}")
    print(found[arguments.arch], end="")
    return 0


def _build(name: str, folder: str, generated: str, chips: str, *compiler: str) -> None:
    """Unchanged files keep their times, so that nothing is built again."""
    try:
        found = sources(name, Path(folder), Path(generated), chips.split(","), compiler)
    except Untraceable as error:
        sys.exit(f"{name}: cannot trace {error}")
    for chip, text in found.items():
        path = Path(generated, "traced", f"{chip}.asc")
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    gc.disable()  # a trace is millions of small objects, and next to none are in cycles
    _build(*sys.argv[1:])

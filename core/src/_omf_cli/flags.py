"""`omf flags`: how to compile a C or C++ program against an operator's aclnn API."""

import argparse
import os
import shlex
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("flags", help="print compiler and linker flags for the aclnn API")
    parser.add_argument("operator", metavar="OP")
    parser.set_defaults(handler=_print_flags)


def package_folders() -> dict[str, Path]:
    """Where each installed plugin lives, found without importing it."""
    specs = {
        entry.name: find_spec(entry.module.partition(".")[0])
        for entry in entry_points(group="ops_multimodal_fusion")
    }
    return {name: Path(spec.origin).parent for name, spec in specs.items() if spec and spec.origin}


def _print_flags(arguments: argparse.Namespace) -> int:
    name, folders = arguments.operator, package_folders()
    offered = sorted(n for n, f in folders.items() if (f / f"lib/libomf_aclnn_{n}.so").exists())
    if name not in offered:
        state = "has no aclnn library" if name in folders else "is not installed"
        sys.exit(
            f"omf flags: '{name}' {state}. Only builds with CANN have one. "
            f"Installed with one: {', '.join(offered) or 'none'}."
        )
    if not (cann := os.environ.get("ASCEND_HOME_PATH")):
        sys.exit("omf flags: ASCEND_HOME_PATH is not set; source CANN's set_env.sh first.")
    lib = folders[name] / "lib"
    flags = [f"-I{folders[name]}/include", f"-I{cann}/include", f"-L{lib}", f"-L{cann}/lib64"]
    # --no-as-needed lets the flags stand before the source file too.
    flags += [f"-Wl,-rpath,{lib}", "-Wl,--no-as-needed"]
    print(shlex.join([*flags, f"-lomf_aclnn_{name}", "-lascendcl", "-lnnopbase"]))
    return 0

"""Writes the aclnn APIs of the given operators as a custom operator package of the vendor's."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from _omf_cli import build
from _omf_cli.declaration import has_c_api

HERE = Path(__file__).resolve().parent
MARKER = "ops_multimodal_fusion.json"


def _files(package: Path) -> list[str]:
    found = (path for path in package.rglob("*") if not path.is_dir() and path.name != MARKER)
    return sorted(str(path.relative_to(package)) for path in found)


def _refuse_to_overwrite(package: Path) -> None:
    """Only files that an earlier run listed as its own may be replaced."""
    marker = package / MARKER
    ours = json.loads(marker.read_text())["files"] if marker.exists() else []
    if foreign := [name for name in _files(package) if name not in ours]:
        sys.exit(
            f"make opp: {package} holds files that it did not write, such as {foreign[0]}. "
            "Nothing was changed. Choose another folder with OPP=dir."
        )


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools opp", description=__doc__)
    parser.add_argument("plugins", nargs="+")
    parser.add_argument("--into", type=Path, required=True)
    arguments = parser.parse_args(argv)
    package = (arguments.into / "vendors/custom_math").resolve()
    names = [n for n in arguments.plugins if has_c_api(HERE.parents[1] / "ops" / n)]
    if not names:
        sys.exit(f"make opp: none of {', '.join(arguments.plugins)} has an aclnn API.")
    _refuse_to_overwrite(package)
    if not (chips := build.chips()):
        sys.exit("make opp: this needs CANN and a chip. Source CANN's set_env.sh; see NPU_ARCH.")

    package.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=package.parent) as scratch:
        binary, staged = Path(scratch, "build"), Path(scratch, "package")
        options = [f"-DNAMES={';'.join(names)}", f"-DPython_EXECUTABLE={sys.executable}"]
        for step in (
            ["-S", HERE, "-B", binary, "-DCMAKE_BUILD_TYPE=Release", *options],
            ["--build", binary, "--parallel", str(os.cpu_count())],
            ["--install", binary, "--prefix", staged],
        ):
            if subprocess.run(["cmake", *map(str, step)], check=False).returncode:  # type: ignore[call-overload]
                sys.exit("make opp: the build failed. Nothing was changed.")
        record = {"operators": names, "chips": chips, "compiler": build.compiler()}
        (staged / MARKER).write_text(json.dumps(record | {"files": _files(staged)}, indent=2))
        if package.exists():
            shutil.move(package, Path(scratch, "previous"))
        staged.rename(package)
    print(
        f"Wrote {', '.join(names)} for {', '.join(chips)}. Use: source {package}/bin/set_env.bash"
    )

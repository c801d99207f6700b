"""Compiles each kernel source again, for the log of the synchronisation that bisheng inserts."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from .kernels import cmake, configure


def kernel_commands(scratch: Path) -> list[tuple[str, list[str], str]]:
    """The source, command and folder of each Ascend C compilation in a configured build."""
    return [
        (entry["file"], shlex.split(entry["command"]), entry["directory"])
        for entry in json.loads((scratch / "compile_commands.json").read_text())
        if entry["file"].endswith(".asc")
    ]


def main(folder: Path, plugins: list[str]) -> bool:
    folder.mkdir()
    failed = False
    for plugin in plugins:
        with tempfile.TemporaryDirectory() as scratch:
            if not configure(plugin, Path(scratch)):
                failed = True
                print(f"- {plugin}: CMake fails")
                continue
            for source, command, where in kernel_commands(Path(scratch)):
                if not Path(source).exists():  # tracing writes it
                    cmake("--build", scratch, "--target", source)
                chip = next(word[11:] for word in command if word.startswith("--npu-arch="))
                name = Path(source).stem.replace(chip, "traced")
                log = folder / f"{plugin}-{name}-{chip}.log"
                logging = [*command, "-g", f"--cce-auto-sync-log={log}"]
                if subprocess.run(logging, cwd=where, stdout=sys.stderr, check=False).returncode:
                    failed, outcome = True, "it does not compile"
                elif log.exists():
                    outcome = f"{len(log.read_bytes().splitlines())} lines"
                else:
                    outcome = "the compiler wrote no log"
                print(f"- {log.name}: {outcome}")
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))

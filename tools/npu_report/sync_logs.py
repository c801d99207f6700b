"""Compiles each kernel source again, for the log of the synchronisation that bisheng inserts."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

OPS = Path(__file__).resolve().parents[2] / "ops"


def kernel_commands(plugin: str, scratch: Path) -> list[tuple[str, list[str], str]]:
    """The source, command and folder of each Ascend C compilation in the plugin's build."""
    # For makefiles, CMake exports only the commands of its own languages.
    options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    options += [f"-DPython_EXECUTABLE={sys.executable}", "-S", str(OPS / plugin), f"-B{scratch}"]
    subprocess.run(["cmake", *options], stdout=sys.stderr, check=True)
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
            for source, command, where in kernel_commands(plugin, Path(scratch)):
                chip = next(word[11:] for word in command if word.startswith("--npu-arch="))
                log = folder / f"{plugin}-{Path(source).stem}-{chip}.log"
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

"""Builds one operator's kernel library for one chip, with no device, and prints its sizes."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from _omf_cli import build

HERE = Path(__file__).resolve().parent


def cmake(*arguments: str | Path) -> bool:
    return subprocess.run(["cmake", *arguments], stdout=sys.stderr, check=False).returncode == 0


def configure(plugin: str, scratch: Path) -> bool:
    # For makefiles, CMake exports only the commands of its own languages.
    options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    options += [f"-DPython_EXECUTABLE={sys.executable}", f"-DNAME={plugin}"]
    return cmake(*options, "-S", HERE, "-B", scratch)


def sizes(library: Path) -> str:
    """The vendor does not document which section holds the device code, so the log gets all."""
    table = subprocess.check_output(["size", "-A", library], text=True)
    print(table, file=sys.stderr)
    sections = {name: int(size) for name, size in re.findall(r"^(\S+) +(\d+) +\d+$", table, re.M)}
    largest = sorted(sections, key=sections.__getitem__, reverse=True)[:4]
    listed = ", ".join(f"`{name}` {sections[name]:,}" for name in largest)
    return f"{library.stat().st_size:,} bytes. Its largest sections: {listed}."


def main(plugin: str, chip: str) -> str | None:
    if chip not in build.written_for(HERE.parents[1] / "ops" / plugin):
        print("Its kernels are not written for this chip.")
        return None
    os.environ["NPU_ARCH"] = chip  # or the build would ask the runtime
    with tempfile.TemporaryDirectory() as scratch:
        # Ninja goes on after a source that fails, so that one report has every message.
        if not (configure(plugin, Path(scratch)) and cmake("--build", scratch, "-v", "--", "-k0")):
            return f"{plugin} does not build for {chip}."
        print(sizes(Path(scratch, "kernels", chip, f"libomf_{plugin}_kernels.so")))
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

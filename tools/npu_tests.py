"""Runs the NPU tests in the active environment, on whatever device torch_npu finds."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OMF = [sys.executable, "-m", "_omf_cli"]
PYTEST = [
    "-m",
    "pytest",
    "-q",
    "-p",
    "no:cacheprovider",
    "-p",
    "ops_multimodal_fusion.testing.gate",
]


def run(*command: str | Path, **environment: str) -> None:
    print("+", shlex.join(map(str, command)), flush=True)
    if status := subprocess.run(command, env=os.environ | environment, check=False).returncode:
        sys.exit(status)


def run_our_tests(plugins: list[str], without_slow: bool) -> None:
    folders = [ROOT / "ops" / name / "tests" for name in plugins]
    pytest = [sys.executable, *PYTEST, "--must-launch", ",".join(plugins)]
    pytest += ["-m", "npu and not simulator" + " and not slow" * without_slow]
    run(*pytest, ROOT / "tests", ROOT / "core/tests", *folders)
    # torch_npu cuts tensors from large blocks, which would hide an overrun.
    run(*pytest, "-k", "boundar", *folders, PYTORCH_NO_NPU_MEMORY_CACHING="1")


def run_suites(folder: Path, plugins: list[str]) -> None:
    """The vendor's suites: test_[*_]<plugin>.py, and test_aclnn_<plugin>.cpp."""
    suites = list(folder.glob("test_*.py"))
    scripts = {name: path for name in plugins for path in suites if path.stem.endswith(f"_{name}")}
    programs = {name: path for name in plugins for path in folder.glob(f"test_aclnn_{name}.cpp")}
    if not scripts and not programs:
        sys.exit(f"{folder} holds no test_*<name>.py or test_aclnn_<name>.cpp for {plugins}")
    if scripts:  # their expected values come from torch on the CPU, so only the NPU is routed
        launch = ["--must-launch", ",".join(scripts)]
        run(*OMF, "run", "--device", "npu", *PYTEST, *launch, *scripts.values())
    for name, source in programs.items():
        flags = shlex.split(subprocess.check_output([*OMF, "flags", name], text=True))
        with tempfile.TemporaryDirectory() as scratch:
            run("c++", "-O1", source, *flags, "-o", Path(scratch, name))
            run(Path(scratch, name))


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools npu-tests", description=__doc__)
    parser.add_argument("plugins", nargs="+")
    parser.add_argument("--suites", default="", help="a folder with the vendor's test suites")
    parser.add_argument("--without-slow", action="store_true", help="leave out tests marked slow")
    arguments = parser.parse_args(argv)
    run_our_tests(arguments.plugins, arguments.without_slow)
    if arguments.suites:
        run_suites(Path(arguments.suites), arguments.plugins)

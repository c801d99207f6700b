"""Environments outside the checkout, for the tests that build or install a plugin."""

import os
import re
import subprocess
import sys
import venv
from importlib.metadata import distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BUILD = ["--quiet", "--no-build-isolation", "--no-deps"]
# The tests of a plugin that depend on what its author wrote. The others test core again.
QUICK = (
    "bit_patterns or drawn or test_float64 or edges or gradcheck or each_pair or other_devices"
    " or thrice or npu_kernel_runs or needs_nothing"
)


class Environment:
    """Has core from its wheel, and links to the packages of this one that `borrows` accepts."""

    def __init__(self, folder, core_wheel, borrows):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin/python"
        (site,) = folder.glob("lib/python*/site-packages")
        for package in distributions():
            if borrows(package.name):
                for top in {file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}:
                    if not os.path.lexists(site / top):
                        (site / top).symlink_to(package.locate_file(top))
        self.install(core_wheel)

    def run(self, program, *arguments, cwd=None, **variables):
        # ninja is a program beside this interpreter, not a package to link.
        path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        done = subprocess.run(
            [self.folder / "bin" / program, *arguments],
            cwd=cwd or self.folder,
            env=os.environ | {"PATH": path} | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, project, device="cpu", chips=None, **definitions):
        """Without optimisation, which halves the time."""
        definitions |= {"CMAKE_CXX_FLAGS_RELEASE": "-O0", "OMF_WERROR": "ON"}
        if device == "npu":  # the same test on the CPU compiles every instruction set
            definitions["OMF_FOR_THIS_CPU"] = "ON"
        options = [f"-Ccmake.define.{name}={value}" for name, value in definitions.items()]
        chip = (chips or os.environ["OMF_SIM_ARCH"]) if device == "npu" else "none"
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        self.run(*pip, "install", *BUILD, *options, project, NPU_ARCH=chip)

    def run_quick_tests(self, plugin, marks):
        self.run("python", "-m", "pytest", "-q", "-m", marks, "-k", QUICK, cwd=plugin)


def _is_third_party(name):
    return not re.match("ops.multimodal.fusion(?!.sim$)", name)


@pytest.fixture(scope="session")
def _core_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("core")
    pip = [sys.executable, "-m", "pip", "wheel", *BUILD, "--wheel-dir", folder]
    subprocess.run([*pip, ROOT / "core"], check=True)
    (wheel,) = folder.iterdir()
    return wheel


@pytest.fixture
def make_environment(tmp_path, _core_wheel):
    return lambda borrows=_is_third_party: Environment(tmp_path / "venv", _core_wheel, borrows)

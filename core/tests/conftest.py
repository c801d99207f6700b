import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from _omf_cli.chips import CHIPS
from _omf_cli.declaration import read
from _omf_cli.generate import generate
from _omf_cli.trace.command import sources
from _omf_cli.trace.recording import INCLUDE


@pytest.fixture
def python(tmp_path):
    """Runs Python in a new process that also sees what the test has put in tmp_path."""

    def run(*arguments, **environment):
        done = subprocess.run(
            [sys.executable, *arguments],
            env=os.environ | {"PYTHONPATH": str(tmp_path)} | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def install(tmp_path):
    """Lays out a one-module plugin in tmp_path, as pip would."""

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[ops_multimodal_fusion]\n{name} = {name}\n")

    return write


class TracedPlugin:
    """A plugin named `sample`, with these formulas and this declaration."""

    def __init__(self, folder, formulas, declaration):
        self.folder, self.generated = folder / "sample", folder / "generated"
        header = f'#include "omf/functions.h"\n{formulas}\n'
        for name, text in {"kernel/sample.h": header, "binding/kernels.toml": declaration}.items():
            (self.folder / name).parent.mkdir(parents=True)
            (self.folder / name).write_text(text)
        self.names = [kernel.name for kernel in read(self.folder)]

    @functools.cached_property
    def sources(self):
        generate("sample", self.folder, self.generated)
        return sources("sample", self.folder, self.generated, CHIPS, ["c++"])

    @functools.cache  # noqa: B019
    def program(self, chip):
        (source := self.generated / f"{chip}.asc").write_text(self.sources[chip])
        command = ["bisheng", f"--npu-arch={chip}", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}"]
        command += [f"-I{self.generated}", f'-DTRACED="{source}"']
        command += [Path(__file__).with_name("traced_probe.asc"), "-o", self.generated / chip]
        subprocess.run([*command, *self._choice], check=True)
        return self.generated / chip

    @functools.cached_property
    def _choice(self):
        source, built = self.generated / "declared/npu_choice.cpp", self.generated / "choice.o"
        if not source.exists():
            return []
        subprocess.run(["c++", "-std=c++20", f"-I{INCLUDE}", "-c", source, "-o", built], check=True)
        return [built, self.generated / "traced/formulas.o"]

    def run(self, chip, name, *inputs, n=0, real=0.0, perturb=False):
        """On the simulator, with no synchronisation from the compiler."""
        command = [self.program(chip), *map(str, (self.names.index(name), n, real))]
        options = {"ARCH": chip, "PERTURB": str(int(perturb)), "AUTO_SYNC": "off"}
        environment = os.environ | {f"OMF_SIM_{key}": value for key, value in options.items()}
        data = np.array(inputs, np.float32).tobytes()
        done = subprocess.run(command, input=data, capture_output=True, env=environment)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return np.frombuffer(done.stdout, np.float32)


@pytest.fixture(scope="session")
def traced_plugin(tmp_path_factory):
    """Makes a TracedPlugin, once for each text."""
    return functools.cache(lambda *texts: TracedPlugin(tmp_path_factory.mktemp("traced"), *texts))

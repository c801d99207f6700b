import os
import subprocess
import sys

import pytest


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

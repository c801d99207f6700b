"""`python -m tools` reaches each command, and imports no other."""

import subprocess
import sys
from pathlib import Path

import pytest

from tools.__main__ import COMMANDS, main

ROOT = Path(__file__).parents[1]


def python(*words):
    return subprocess.run([sys.executable, *words], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_own_help(name, monkeypatch, capsys):
    if COMMANDS[name][0].endswith(".sh"):  # which takes the place of its process
        done = python("-m", "tools", name, "--help")
        status, text = done.returncode, done.stdout
    else:
        monkeypatch.setattr(sys, "argv", ["tools", name, "--help"])
        with pytest.raises(SystemExit) as ended:
            main()
        status, text = ended.value.code, capsys.readouterr().out
    assert status == 0
    assert text.lower().startswith(f"usage: tools {name} ")


@pytest.mark.parametrize("name", ["opp", "npu-tests", "npu-report"])
def test_it_starts_without_torch(name):
    done = python("-X", "importtime", "-m", "tools", name, "--help")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "argparse" in imported
    assert "torch" not in imported

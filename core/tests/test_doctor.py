import os
import subprocess
import sys

import pytest

from ops_multimodal_fusion._host import registry

pytestmark = pytest.mark.slow

WRONG = """
import torch
from ops_multimodal_fusion.plugin import *

class NoLibrary(Native):
    def _load(self): pass

@hookimpl
def omf_plugin():
    wrong = lambda device: (torch.ones(1), [2.0])
    return Plugin(api=1, native=NoLibrary(__file__), operators=[], self_test=wrong)
"""


def doctor(**environment):
    command = [sys.executable, "-m", "_omf_cli", "doctor"]
    kept = {name: value for name, value in (os.environ | environment).items() if value}
    done = subprocess.run(command, env=kept, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_a_healthy_machine(device):
    status, report = doctor()
    assert status == 0, report
    lines = [line for line in report.splitlines() if "right answers" in line and device in line]
    assert len(lines) == len(registry.loaded)


def test_broken_plugins_are_named_with_their_cause(install, tmp_path):
    install("wrong", WRONG)
    install("damaged", WRONG.replace("NoLibrary(__file__)", "Native(__file__)"))
    (tmp_path / "lib").mkdir()
    for name in ("avx2", "baseline", "neon"):
        (tmp_path / f"lib/libcpu_{name}.so").write_bytes(b"not a library" * 100)
    status, report = doctor(PYTHONPATH=str(tmp_path))
    assert status == 1
    assert "PROBLEM: damaged is installed but did not load" in report
    assert "invalid ELF header. Reinstall its wheel." in report
    assert "PROBLEM on cpu: AssertionError" in report
    assert "right answers on cpu" in report


@pytest.mark.npu
@pytest.mark.simulator
def test_torch_npu_without_cann():
    status, report = doctor(ASCEND_HOME_PATH="", LD_LIBRARY_PATH="", PYTHONPATH="", OMF_SIM_ARCH="")
    assert status == 1
    assert "`import torch` fails" in report
    assert "torch_npu needs CANN: source" in report
    assert "right answers on cpu" in report

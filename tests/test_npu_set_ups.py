"""Deliberately wrong set-ups around a working NPU, and what each must lead to."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from _omf_cli import build
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._engine import callable_plugins
from ops_multimodal_fusion.testing.checks import count_npu_launches

pytestmark = [pytest.mark.npu, pytest.mark.simulator]
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (None, "built without CANN"),
        ({"torch_npu": "2.10.0"}, r"built for torch_npu 2\.10\.0.*the installed 2\.13"),
        ({"chips": ["dav-1"]}, r"has kernels for dav-1, not Ascend9.*NPU_ARCH=dav-"),
    ],
)
@pytest.mark.parametrize("name", callable_plugins())
def test_a_wheel_for_another_machine_says_why_and_still_answers(name, change, reason, monkeypatch):
    native = registry.loaded[name].plugin.native
    if native._is_for_another_chip:
        pytest.skip("it is written for another chip")
    assert native._npu_problem is None
    case = contract_of(name).BENCHMARKS[0]
    inputs = [x[:20] for x in case.inputs(torch.float32)]
    monkeypatch.setitem(vars(native), "_npu_build", change and native._npu_build | change)
    monkeypatch.delitem(vars(native), "_npu_problem")
    monkeypatch.setattr(native, "_warned", set())

    def check():
        got, expected = case.ours(*(x.npu() for x in inputs)), case.ours(*inputs)
        if isinstance(got, tuple):
            got, expected = got[1], expected[1]
        torch.testing.assert_close(got.cpu(), expected)

    with pytest.warns(RuntimeWarning, match=reason):
        assert count_npu_launches(check) == 0


def test_the_chip_present_is_the_default(monkeypatch):
    monkeypatch.delenv("NPU_ARCH", raising=False)
    assert build.chips() == [os.environ["OMF_SIM_ARCH"]]


def test_simulator_builds_stay_out_of_dist():
    done = subprocess.run(["make", "-C", ROOT, "wheels"], capture_output=True, text=True)
    assert done.returncode != 0
    assert "this CANN is the simulator" in done.stderr


@pytest.mark.parametrize(
    ("body", "environment", "message"),
    [
        ("pytest.skip('NPU device not found')", {}, "skipped for want of a device"),
        ("assert True", {}, "launched no NPU kernel"),
        ("assert True", {"ASCEND_RT_VISIBLE_DEVICES": "99"}, "torch finds no NPU"),
    ],
)
def test_a_hollow_pass_fails(tmp_path, body, environment, message):
    (tmp_path / "test_it.py").write_text(f"import pytest\ndef test_it(): {body}\n")
    gate = ["-p", "ops_multimodal_fusion.testing.gate", "--must-launch", min(registry.loaded)]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *gate],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert message in done.stdout + done.stderr

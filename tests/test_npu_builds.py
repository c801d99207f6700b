"""What our NPU builds tell the compiler, and plan with."""

import os
import subprocess
from pathlib import Path

import pytest

import ops_multimodal_fusion
from tools.npu_report.kernels import configure
from tools.npu_report.sync_logs import kernel_commands

pytestmark = [pytest.mark.npu, pytest.mark.simulator]


def test_tiling_plans_with_the_documented_buffer(tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include "omf/npu/chip.h"
        int main() {
          aclrtSetDevice(0);
          const omf::npu::Device device = omf::npu::query_device(0);
          std::cout << device.cores << ' ' << device.buffer_bytes;
        }
    """)
    cann, core = os.environ["ASCEND_HOME_PATH"], Path(ops_multimodal_fusion.__file__).parent
    flags = [f"-I{core}/include", f"-I{cann}/include", f"-L{cann}/lib64", "-lascendcl"]
    subprocess.run(["c++", "main.cpp", *flags], cwd=tmp_path, check=True)
    for chip, expected in [("dav-3510", f"64 {248 * 1024}"), ("dav-2201", f"48 {184 * 1024}")]:
        command = ["omf-sim", "--arch", chip, "--", tmp_path / "a.out"]
        assert subprocess.check_output(command, text=True) == expected


def test_kernels_get_long_jumps_and_on_the_950_fusion_unless_traced(tmp_path, monkeypatch):
    monkeypatch.setenv("NPU_ARCH", "dav-3510,dav-2201")
    assert configure("cholesky", tmp_path)  # it has both kinds of source
    fused = set()
    for source, words, _ in kernel_commands(tmp_path):
        command = " ".join(words)
        assert " -Xaicore-start -mllvm -cce-aicore-jump-expand=true -Xaicore-end " in command
        choices = [word.partition("=")[2] for word in words if "simd-vf-fusion" in word]
        fused.add(("--npu-arch=dav-3510" in words, "/traced/" in source, *choices))
    assert fused == {(True, False, "true"), (True, True, "false"), (False, False), (False, True)}

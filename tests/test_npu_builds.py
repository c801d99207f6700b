"""What our NPU builds tell the compiler, and plan with."""

import os
import subprocess
from pathlib import Path

import pytest

import ops_multimodal_fusion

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

"""`make opp`: the vendor's package layout, used from a program with no Python."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from _omf_cli.declaration import has_c_api
from _omf_cli.flags import package_folders

ROOT = Path(__file__).parents[1]
PROGRAM = r"""
#include <cstdio>
#include "aclnn_ndtri.h"
int main() {
  float value = 0.975f;
  int64_t one = 1;
  uint64_t workspace = 0;
  void* memory = nullptr;
  aclrtStream stream = nullptr;
  aclOpExecutor* executor = nullptr;
  if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream) ||
      aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_HUGE_FIRST) ||
      aclrtMemcpy(memory, 4, &value, 4, ACL_MEMCPY_HOST_TO_DEVICE)) return 1;
  aclTensor* x = aclCreateTensor(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, memory);
  if (aclnnNdtriGetWorkspaceSize(x, x, &workspace, &executor) ||
      aclnnNdtri(nullptr, workspace, executor, stream) || aclrtSynchronizeStream(stream) ||
      aclrtMemcpy(&value, 4, memory, 4, ACL_MEMCPY_DEVICE_TO_HOST)) return 2;
  std::printf("%.4f", value);
}
"""


def make_opp(folder, operators):
    command = ["make", "-C", ROOT, "opp", f"OP={operators}", f"OPP={folder}"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.skipif("ndtri" not in package_folders(), reason="the program calls ndtri")
def test_a_moved_package_works_and_a_rebuild_replaces_it(tmp_path):
    package = tmp_path / "my opp/vendors/custom_math"
    others = [path.parent for path in sorted(ROOT.glob("ops/*/pyproject.toml"))]
    others.remove(ROOT / "ops/ndtri")
    with_api, without = (next(f.name for f in others if has_c_api(f) == b) for b in (True, False))
    assert make_opp(package.parents[1], with_api).returncode == 0
    assert make_opp(package.parents[1], f"ndtri {without}").returncode == 0
    assert [path.name for path in package.glob("op_api/include/*")] == ["aclnn_ndtri.h"]
    shutil.move(package, tmp_path / "moved")

    (tmp_path / "main.cpp").write_text(PROGRAM)
    cann = os.environ["ASCEND_HOME_PATH"]
    flags = ["-Imoved/op_api/include", "-Lmoved/op_api/lib", f"-I{cann}/include", f"-L{cann}/lib64"]
    flags += ["-lcust_opapi", "-lascendcl", "-lnnopbase"]
    subprocess.run(["c++", "main.cpp", *flags], cwd=tmp_path, check=True)
    script = "source moved/bin/set_env.bash && ./a.out"
    assert subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True) == "1.9600"


def test_someone_elses_package_is_left_alone(tmp_path):
    theirs = tmp_path / "vendors/custom_math/op_api/lib/libcust_opapi.so"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    done = make_opp(tmp_path, "ndtri")
    assert done.returncode != 0
    assert "did not write, such as op_api/lib/libcust_opapi.so" in done.stderr
    assert theirs.read_text() == "theirs"

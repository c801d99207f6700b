"""Core and one operator's wheel, alone in a new environment outside the checkout."""

import sys
from pathlib import Path

import pytest

from _omf_cli.flags import package_folders

ROOT = Path(__file__).parents[1]
THIRD_PARTY = ["torch", "pluggy", "wrapt", "typing_extensions", "numpy"]
PROGRAM = """
import sys, torch, ops_multimodal_fusion as omf
assert omf.__file__.startswith(sys.prefix)
assert abs(omf.ndtri(torch.tensor(0.975, dtype=torch.float64)) - 1.959963984540054) < 1e-14
names = [n for n in torch._C._dispatch_get_all_op_names() if "ops_multimodal_fusion::" in n]
print(omf.__all__, [name for name in names if "ndtri" not in name])
"""


@pytest.mark.skipif("ndtri" not in package_folders(), reason="this run is for other operators")
@pytest.mark.slow
def test_ndtri_alone(make_environment, tmp_path):
    environment = make_environment(lambda name: name in THIRD_PARTY)
    compiled = f"-Ccmake.define.OMF_CPU_LIBRARIES={package_folders()['ndtri'] / 'lib'}"
    build = ["--no-build-isolation", "--no-deps", compiled, "--wheel-dir", tmp_path / "wheel"]
    environment.run(sys.executable, "-m", "pip", "wheel", *build, ROOT / "ops/ndtri")
    environment.install(*(tmp_path / "wheel").iterdir())
    assert (
        environment.run("python", "-c", PROGRAM).strip() == "['ndtri', 'ndtri_exp', 'override'] []"
    )

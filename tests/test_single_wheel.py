"""Core and one operator's wheel, alone in a new environment outside the checkout."""

import os
import subprocess
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest

from _omf_cli.flags import package_folders

ROOT = Path(__file__).parents[1]
THIRD_PARTY = ["torch", "pluggy", "typing_extensions", "numpy"]
PROGRAM = """
import sys, torch, ops_multimodal_fusion as omf
assert omf.__file__.startswith(sys.prefix)
assert abs(omf.ndtri(torch.tensor(0.975, dtype=torch.float64)) - 1.959963984540054) < 1e-14
names = [n for n in torch._C._dispatch_get_all_op_names() if "ops_multimodal_fusion::" in n]
print(omf.__all__, [name for name in names if "ndtri" not in name])
"""


@pytest.mark.skipif("ndtri" not in package_folders(), reason="this run is for other operators")
def test_ndtri_alone(tmp_path):
    wheels, environment = tmp_path / "wheels", tmp_path / "environment"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    build = ["wheel", "--no-build-isolation", "--no-deps", "--wheel-dir", wheels]
    subprocess.run([*pip, *build, ROOT / "core", ROOT / "ops/ndtri"], check=True)

    venv.create(environment)
    (site,) = environment.glob("lib/python*/site-packages")
    for name in THIRD_PARTY:  # linked, which saves a minute
        package = distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            os.symlink(package.locate_file(top), site / top)
    python = environment / "bin/python"
    subprocess.run(
        [*pip, "--python", python, "install", "--no-deps", *wheels.iterdir()], check=True
    )

    output = subprocess.check_output([python, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert output.strip() == "['ndtri', 'override'] []"

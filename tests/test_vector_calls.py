"""Each function's mean vector calls per full float32 tile, from the simulator's report."""

import json
import os
import subprocess

import pytest

from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing import contract_of

pytestmark = [pytest.mark.npu, pytest.mark.simulator]

PROGRAM = """
import sys, torch
from ops_multimodal_fusion.testing import contract_of
for name in sys.argv[1:]:
    contract = contract_of(name)
    for function in contract.FUNCTIONS:
        if function.vector_calls:
            function.ours(*function.inputs(1 << 20, torch.float32, "npu")).cpu()
"""


def test_no_function_exceeds_its_budget(tmp_path):
    names, report = list(package_folders()), tmp_path / "report.json"
    simulator = ["omf-sim", "--arch", os.environ["OMF_SIM_ARCH"], "--report", report]
    subprocess.run([*simulator, "--", "python", "-c", PROGRAM, *names], check=True)
    kernels = json.loads(report.read_text())["kernels"]
    for name in names:
        for function in contract_of(name).FUNCTIONS:
            if function.vector_calls:
                formula, budget = function.vector_calls
                (kernel,) = [kernels[key] for key in kernels if formula in key]
                assert 0 < kernel["vector_calls_per_tile"] <= budget, function.name

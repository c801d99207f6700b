"""Each function's mean vector calls per full tile of ordinary input, as the simulator counts them.

One value can send a whole tile down a rare branch, so a contract's `draw` must not avoid any range
that users' tensors have.
"""

import ctypes
import json

import pytest
import torch

from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing import contract_of

pytestmark = [pytest.mark.npu, pytest.mark.simulator]

BUDGETED = [
    function
    for name in sorted(package_folders())
    for function in contract_of(name).FUNCTIONS
    if function.vector_calls
]


def last_launch():
    read = ctypes.CDLL("libomf_sim_model.so").omf_sim_last_launch
    read.restype = ctypes.c_char_p
    torch.npu.synchronize()
    ((kernel, counters),) = json.loads(read()).items()
    return kernel, counters


# Rounding to a half type puts values on the very ends of a range, such as 0 and 1.
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("function", BUDGETED, ids=lambda function: function.name)
def test_no_function_exceeds_its_budget(function, dtype):
    formula, budget = function.vector_calls
    function.ours(*function.inputs(1 << 18, dtype, "npu"))
    kernel, counters = last_launch()
    assert formula in kernel
    casts = 0 if dtype is torch.float32 else function.arity
    assert 0 < counters["vector_calls_per_tile"] <= budget + casts

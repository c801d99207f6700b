"""What the simulator counts of each function's generated code on dav-3510.

One value can send a whole tile down a rare branch, so a contract's `draw` must not avoid any range
that users' tensors have.
"""

import pytest
import torch

from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._engine import declared_kernel
from ops_multimodal_fusion.testing.traced import last_launch

pytestmark = [pytest.mark.npu, pytest.mark.simulator]

FUNCTIONS = [f for name in sorted(package_folders()) for f in contract_of(name).FUNCTIONS]
BUDGETED = [function for function in FUNCTIONS if function.npu_cycles]


# Rounding to a half type puts values on the very ends of a range, such as 0 and 1.
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("function", BUDGETED, ids=lambda function: function.name)
def test_no_function_exceeds_its_budget(function, dtype):
    function.ours(*function.inputs(1 << 20, dtype, "npu"))
    _, counters = last_launch()
    floor = counters["memory_floor_cycles"] * 4 / dtype.itemsize  # that of float32
    casts = 0 if dtype is torch.float32 else 0.1
    assert 0 < counters["estimated_cycles"] <= (function.npu_cycles + casts) * floor


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_every_branch_keeps_within_the_vendors_limits(function):
    patterns = torch.randint(-(2**31), 2**31, (function.arity, 4096), dtype=torch.int32)
    ordinary = torch.stack(function.inputs(4096, torch.float32, "cpu"))
    kernel = declared_kernel(lambda: function.ours(*ordinary[:, :1]))
    if kernel and kernel._unrounded is not None:  # a degree, which is the length of a loop
        patterns[kernel._unrounded] = ordinary[kernel._unrounded].view(torch.int32)
    function.ours(*torch.stack([patterns.view(torch.float32), ordinary], -1).flatten(1).npu())
    _, counters = last_launch()
    assert 0 < counters["peak_data_registers"] <= 32
    assert counters["peak_mask_registers"] <= 8
    assert counters["peak_chain"] <= 64
